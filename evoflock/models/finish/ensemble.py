"""A saved model, as users call it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd

from evoflock.models.data.dataset import Reading
from evoflock.models.data.table.encoder import TableEncoder
from evoflock.models.members.blend import Blend
from evoflock.search.errors import InputError
from evoflock.search.store.folder import write_new_folder

if TYPE_CHECKING:
    from evoflock.models.export.module import TableModule


class Ensemble(Blend):
    def _reading(
        self,
        source: Any,
        horizon: int | None = None,
        accept: str | Sequence[str] = (),
        absent: Literal["zero", "missing"] | None = None,
        **options: Any,
    ) -> Reading:
        if absent not in (None, "zero", "missing"):
            raise InputError(f'data.absent is "zero" or "missing", but it is {absent!r}.')
        accepted = [accept] if isinstance(accept, str) else accept
        return Reading(source, options, accepted, horizon, absent, [target.name for target in self.task.targets])

    def _deciding_at(self, threshold: float | None) -> Self:
        if threshold is None:
            return self
        return replace(self, thresholds=[target.threshold for target in self.task.deciding_at(threshold).targets])

    def _table_reader(self, what: str) -> TableEncoder:
        if not isinstance(self.reader, TableEncoder):
            raise InputError(f"Only a model of a table can be {what}, but this one is {self.model.name}.")
        return self.reader

    def _read_and_predict(
        self, source: Any, horizon: int | None = None, threshold: float | None = None, **options: Any
    ) -> tuple[pd.DataFrame, pd.Index]:
        """The whole table of output, and which of its columns are predictions."""
        deciding = self._deciding_at(threshold)
        rows = self.reader.read(self._reading(source, horizon, **options), self.outputs)
        predictions = deciding.tabulate(rows.raw)
        return rows.beside(predictions), predictions.columns

    def table(self, source: Any, horizon: int | None = None, **options: Any) -> pd.DataFrame:
        """What `evoflock predict` writes.

        `threshold` replaces the saved one, and `accept` names columns that may be unlike those of the training. Other
        `options` say how to read a file, as in the `[data]` table.
        """
        return self._read_and_predict(source, horizon, **options)[0]

    def tabulate(self, raw: Any) -> pd.DataFrame:
        """Unless the data has its own form: `prediction`, and `p_<class>` for each class.

        With several targets the columns are `prediction_<target>` and `p_<target>_<class>`.
        """
        outputs = self.outputs(raw)
        if (own := self.reader.table(raw, outputs)) is not None:
            return own
        columns: dict[str, Any] = {}
        for (target, part), threshold in zip(self.task.parts(outputs), self.thresholds, strict=True):
            suffix = f"_{target.name}" if len(self.task.targets) > 1 else ""
            if not target.classes:
                columns[f"prediction{suffix}"] = part
                continue
            columns[f"prediction{suffix}"] = np.array(target.classes)[target.decide(part, threshold)]
            each = part.T if part.ndim > 1 else [1 - part, part]
            ordered = sorted(zip(target.classes, each, strict=True), key=lambda pair: pair[0])
            columns |= {f"p{suffix}_{label}": probability for label, probability in ordered}
        return pd.DataFrame(columns, index=raw.index)

    def predict(self, source: Any, horizon: int | None = None, **options: Any) -> pd.Series | pd.DataFrame:
        """The class or number for each row of a DataFrame or file; a column a target if there are several.

        For a series, a forecast for each step, or for `horizon` steps past the end. For visits, each patient's risks.
        """
        table, columns = self._read_and_predict(source, horizon, **options)
        predictions = table[columns].filter(regex="^prediction(_|$)")
        return predictions.squeeze(axis="columns") if predictions.shape[1] else table[columns]

    def predict_proba(self, source: Any, **options: Any) -> pd.DataFrame:
        """A column `p_<class>` for each class, in sorted order."""
        if self.task.kind == "regression":
            raise InputError("A regression model has no probabilities. Call predict.")
        table, columns = self._read_and_predict(source, **options)
        return table[columns].filter(regex="^p_")

    def evaluate(
        self, source: Any, by: str | None = None, threshold: float | None = None, **options: Any
    ) -> pd.DataFrame:
        """Scores on rows with their outcomes: each metric for all rows, and for each value of the column `by`."""
        from evoflock.models.data.table.labelled import read_labelled
        from evoflock.models.finish.evaluation import evaluation

        deciding, reading = self._deciding_at(threshold), self._reading(source, **options)
        return evaluation(deciding, read_labelled(self._table_reader("evaluated"), self.task, reading, by))

    def _raw(self, source: Any, **options: Any) -> Any:
        return self.reader.read(self._reading(source, **options), self.outputs).raw

    def to_torch(self) -> "TableModule":
        """The whole model as a `torch.nn.Module`, with its preprocessing: `module(module.rows(frame))`."""
        from evoflock.models.export.module import TableModule

        self._table_reader("exported")
        return TableModule(self, self._raw)

    def save(self, folder: str | Path) -> None:
        """Into a new folder, which `ef.load_model` and the commands open."""
        write_new_folder(Path(folder).expanduser(), self.files())
