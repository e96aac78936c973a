"""A saved model: the fold models of the winner, each with its own preprocessing."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import torch
from safetensors import numpy as safetensors

from evoflock.models import MODELS
from evoflock.models.class_weights import Calibration, calibrated
from evoflock.models.data.dataset import Encoder, Reading
from evoflock.models.networks.model import Model
from evoflock.models.stack.feed import stacked, widen
from evoflock.models.stack.network import Frame
from evoflock.models.stack.runtime import computing
from evoflock.models.task import PredictionTask, Target, Thresholds
from evoflock.search.errors import InputError
from evoflock.search.space.base import Array, Params
from evoflock.search.store.folder import FORMAT

DESCRIPTION, TENSORS = "model.json", "weights.safetensors"
TILE = 256
"""Rows pass in tiles of one size, so that a row's prediction does not depend on how many come with it."""


class Ensemble:
    """It predicts on the CPU, wherever it was trained."""

    def __init__(
        self,
        model: Model,
        params: Params,
        encoders: Sequence[Encoder],
        inputs: Sequence[int],
        thresholds: Thresholds,
        calibration: Calibration | None = None,
    ) -> None:
        self.model, self.task, self.params = model, model.task, params
        self.encoders, self.thresholds = list(encoders), list(thresholds)
        self.calibration = calibration
        constants = stacked([encoder.constants() for encoder in encoders])
        columns = max(encoder.input_kinds() for encoder in encoders)
        with torch.inference_mode(False):
            given = None if constants is None else torch.tensor(constants)
            frame = Frame(tuple(inputs), self.task.outputs, len(encoders), 1, torch.device("cpu"), given, columns)
            self.stack = model.stack([model.design(params).architecture], frame)
            self.stack.named(0)

    def outputs(self, raw: Any) -> Array:
        """The mean of the fold models' predictions, one column an output."""
        inputs = [widen(encoder.inputs(raw), self.stack.frame.inputs[-1]) for encoder in self.encoders]
        rows = len(inputs[0])
        predicted = np.empty((len(inputs), rows, self.task.outputs))
        with computing(self.stack.autograd):
            for start in range(0, rows, TILE):
                at = np.minimum(np.arange(start, start + TILE), rows - 1)
                tile = torch.tensor(np.stack([fold[at] for fold in inputs]))
                outputs = self.model.head.predict(self.stack.forward(tile, training=False))
                predicted[:, start : start + TILE] = outputs.mT[:, : rows - start].numpy()
        folds = [self.task.normalised(e.unscale(fold)) for e, fold in zip(self.encoders, predicted, strict=True)]
        return np.asarray(np.mean([calibrated(self.task, fold, self.calibration) for fold in folds], axis=0))

    def _read_and_predict(
        self,
        source: Any,
        horizon: int | None = None,
        accept: str | Sequence[str] = (),
        absent: Literal["zero", "missing"] | None = None,
        **options: Any,
    ) -> tuple[pd.DataFrame, pd.Index]:
        """The whole table of output, and which of its columns are predictions."""
        if absent not in (None, "zero", "missing"):
            raise InputError(f'data.absent is "zero" or "missing", but it is {absent!r}.')
        accepted = [accept] if isinstance(accept, str) else accept
        reading = Reading(source, options, accepted, horizon, absent, [target.name for target in self.task.targets])
        rows = self.encoders[0].read(reading, self.outputs)
        predictions = self.tabulate(rows.raw)
        return rows.beside(predictions), predictions.columns

    def table(self, source: Any, horizon: int | None = None, **options: Any) -> pd.DataFrame:
        """What `evoflock predict` writes.

        `accept` names columns that may be unlike those of the training. Other `options` say how to read a file, as
        in the `[data]` table.
        """
        return self._read_and_predict(source, horizon, **options)[0]

    def tabulate(self, raw: Any) -> pd.DataFrame:
        """Unless the data has its own form: `prediction`, and `p_<class>` for each class.

        With several targets the columns are `prediction_<target>` and `p_<target>_<class>`.
        """
        outputs = self.outputs(raw)
        if (own := self.encoders[0].table(raw, outputs)) is not None:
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

    def files(self) -> dict[str, bytes]:
        tensors: dict[str, Array] = {}
        encoders = []
        for fold, encoder in enumerate(self.encoders):
            arrays = {name: value for name, value in vars(encoder).items() if isinstance(value, np.ndarray)}
            encoders.append({name: value for name, value in vars(encoder).items() if name not in arrays})
            tensors |= {f"{fold}.encoder.{name}": value for name, value in arrays.items()}
            tensors |= {
                f"{fold}.network.{name}": value.detach().numpy() for name, value in self.stack.named(fold).items()
            }
        description = {
            "format": FORMAT,
            "model": self.model.name,
            "preset": "paper" if self.model.paper else None,
            "params": self.params,
            "targets": [vars(target) for target in self.task.targets],
            "metric": self.task.metric,
            "thresholds": self.thresholds,
            "calibration": self.calibration,
            "inputs": self.stack.frame.inputs,
            "encoders": encoders,
        }
        return {
            DESCRIPTION: json.dumps(description, indent=1, ensure_ascii=False).encode(),
            TENSORS: safetensors.save({name: np.ascontiguousarray(value) for name, value in tensors.items()}),
        }

    @classmethod
    def load(cls, folder: Path, kind: type[Model] | None = None) -> "Ensemble":
        """Reads JSON and safetensors only, so nothing in the folder is executed. `kind` is a user's own model."""
        saved = json.loads((folder / DESCRIPTION).read_bytes())
        if saved["format"] > FORMAT:
            raise InputError(
                f"{folder} was saved in format {saved['format']}, by a newer evoflock. Upgrade to load it."
            )
        tensors = safetensors.load((folder / TENSORS).read_bytes())

        def under(prefix: str) -> dict[str, Array]:
            return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}

        task = PredictionTask([Target(**target) for target in saved["targets"]], saved["metric"])
        model = (kind or MODELS.load(saved["model"]))(task, saved["preset"])
        encoders = [model.Encoder(**plain, **under(f"{fold}.encoder.")) for fold, plain in enumerate(saved["encoders"])]
        ensemble = cls(model, saved["params"], encoders, saved["inputs"], saved["thresholds"], saved.get("calibration"))
        for fold in range(len(encoders)):
            for name, view in ensemble.stack.named(fold).items():
                found = tensors.get(f"{fold}.network.{name}")
                if found is None or found.shape != (view.shape or (1,)):
                    held = "no such tensor" if found is None else f"one of shape {found.shape}"
                    raise InputError(
                        f'The network needs "{name}" with shape {tuple(view.shape)}, but {folder} holds {held}. '
                        "Was it trained with other code?"
                    )
                view.detach().copy_(torch.tensor(found).view(view.shape))
        return ensemble
