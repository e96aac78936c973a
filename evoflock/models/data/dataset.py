"""What the searches and the finish need of any kind of data."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from evoflock.models.data import splitting
from evoflock.models.data.new_rows import NewRows
from evoflock.models.stack.network import Columns
from evoflock.models.task import PredictionTask
from evoflock.search.errors import InputError
from evoflock.search.seeds import stream
from evoflock.search.settings import Settings
from evoflock.search.space.base import Array


class Split(NamedTuple):
    train: Array
    valid: Array


@dataclass(frozen=True)
class Forecast:
    """A model's out-of-fold predictions, which set its thresholds, and its predictions for the test rows."""

    valid_truth: Array
    valid: Array
    test: Array
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Reading:
    """What a user asks a saved model to predict."""

    source: Any
    """A file or a DataFrame."""
    options: dict[str, Any] = field(default_factory=dict)
    """Keys of `ReadSettings`."""
    accept: Sequence[str] = ()
    """Columns that may be unlike those of the training."""
    horizon: int | None = None
    absent: Literal["zero", "missing"] | None = None
    targets: Sequence[str] = ()

    def refuse_horizon(self) -> None:
        if self.horizon is not None:
            raise InputError("A horizon is for a model of a series, such as cnn-lstm.")


def validated(splits: Sequence[Split]) -> Array:
    """The validation rows of one fold after another."""
    return np.concatenate([split.valid for split in splits])


class Anchors(NamedTuple):
    """For each row: what is expected of it anyway, and the unit in which a network corrects that."""

    expected: Array
    unit: Array


@dataclass
class Encoder(ABC):
    """Preprocessing fitted on one training fold. Its fields are saved: arrays and JSON values only."""

    target_centre: Array
    target_spread: Array

    @abstractmethod
    def read(self, reading: Reading, predict: Callable[[Any], Array]) -> NewRows:
        """Rows to predict. `predict` takes raw rows, for forecasts that rest on earlier ones."""

    @abstractmethod
    def inputs(self, raw: Any) -> Array:
        """What the network is fed, with the row first."""

    def constants(self) -> Array | None:
        """What this fold's networks use but do not train, such as a vector for each code."""
        return None

    def input_kinds(self) -> Columns:
        """What kinds of input a network may embed."""
        return Columns()

    def table(self, raw: Any, outputs: Array) -> pd.DataFrame | None:
        """The columns of predictions, where they are not the usual ones."""
        return None

    def anchors(self, raw: Any) -> Anchors | None:
        return None

    def scale(self, targets: Array, anchors: Anchors | None = None) -> Array:
        left = (targets - anchors.expected) / anchors.unit if anchors else targets
        return np.asarray((left - self.target_centre) / self.target_spread)

    def unscale(self, predictions: Array, anchors: Anchors | None = None) -> Array:
        left = predictions * self.target_spread + self.target_centre
        return np.asarray(anchors.expected + left * anchors.unit if anchors else left)


class Dataset(ABC):
    """Numbered examples. The test rows are set aside on reading, and only the finish sees them."""

    settings: Settings
    """The `[data]` table, with what was inferred filled in."""
    task: PredictionTask
    truth: Array
    development: Array
    test: Array
    groups: Array | None = None
    """A number for each row. Rows of one number stay on one side of every split."""
    notes: list[str]
    """How the data was read, in sentences for the user."""
    summary: dict[str, Any]
    """The same as figures, for result.json."""
    fingerprint: str
    """Changes when the contents do, so that a resume can refuse other data."""
    evidence_share: float = 1.0
    """How much a row's targets say, as a share of what independent ones would."""
    other_readings: Sequence[dict[str, Any]] = ()
    """For each thing that was judged from the values, keys of `[data]` that would decide it the other way."""

    @classmethod
    @abstractmethod
    def read(cls, table: Mapping[str, Any], sample: str, seed: int) -> Self:
        """From a `[data]` table, whose paths may be DataFrames. Without data it reads the named sample."""

    @abstractmethod
    def raw(self, rows: Array) -> Any:
        """What an encoder's `inputs` takes."""

    @abstractmethod
    def encoder(self, rows: Array, encoding: Hashable) -> Encoder:
        """Preprocessing fitted on these rows alone."""

    def row_labels(self, rows: Array) -> pd.DataFrame:
        """Columns that say which rows these are."""
        return pd.DataFrame({"row": self.raw(rows).index})

    def listed(self, reader: Encoder, rows: Array) -> tuple[Any, pd.DataFrame, Array]:
        """These rows as a table of predictions lists them: raw, their labels and their truth."""
        return self.raw(rows), self.row_labels(rows), self.truth[rows]

    def knowing_its_errors(self, encoder: Encoder, rows: Array, predicted: Array) -> Encoder:
        """With what it needs to give intervals, from the out-of-fold predictions for these rows."""
        return encoder

    def for_saving(self, encoder: Encoder) -> Encoder:
        """With what it needs to tell whether new rows are like the development rows."""
        return encoder

    def check_metric(self) -> None:
        """Ask what the task's metric needs to know."""
        return

    def emphasis(self, rows: Array) -> Array | None:
        """Weights for these training rows, apart from class weights."""
        return None

    def swapped(self, rows: Array, donors: Array) -> Iterator[tuple[str, Any]]:
        """For each feature, its name and `raw(rows)` with that feature taken from `donors`. Rows may repeat."""
        raw, other = self.raw(rows), self.raw(donors)
        for name in raw.columns if isinstance(raw, pd.DataFrame) else ():
            yield name, raw.assign(**{name: other[name].array})

    def _dealt(self, rows: Array, key: tuple[int | str, ...]) -> Array:
        groups = None if self.groups is None else self.groups[rows]
        return splitting.deal(splitting.strata(self.task, self.truth[rows]), groups, stream(*key))

    def hold_out(self, rows: Array, share: float, key: tuple[int | str, ...]) -> Split:
        """Set about `share` of the rows aside."""
        aside = splitting.every_nth(self._dealt(rows, key), share)
        if aside.all() or not aside.any():
            raise InputError(
                f"Too few rows or groups: a share of {share} of these {len(rows)} rows cannot be set aside."
            )
        return Split(rows[~aside], rows[aside])

    def splits(self, rows: Array, folds: int, key: tuple[int | str, ...]) -> list[Split]:
        places = self._dealt(rows, key)
        if places.max() + 1 < folds:
            unit = "rows" if self.groups is None else "groups"
            raise InputError(
                f"Too few {unit}: {folds} folds cannot be made of {places.max() + 1}. Lower training.folds."
            )
        return [Split(rows[places % folds != fold], rows[places % folds == fold]) for fold in range(folds)]

    def fresh_splits(self, folds: int, key: tuple[int | str, ...]) -> list[Split]:
        """Of the development rows, and other than those of the search."""
        return self.splits(self.development, folds, key)

    def final_split(self) -> Split | None:
        """What a chosen network is trained on once more, where its fold models would not do."""
        return None

    @staticmethod
    def one_thread() -> AbstractContextManager[Any]:
        """Keeps NumPy's and scikit-learn's results apart from the machine's number of cores."""
        return threadpool_limits(1)  # type: ignore[no-any-return]


def fingerprint(*frames: pd.DataFrame) -> str:
    digest = hashlib.sha256()
    for frame in frames:
        digest.update(repr(list(frame.columns)).encode())
        digest.update(pd.util.hash_pandas_object(frame, index=False).to_numpy().tobytes())
    return digest.hexdigest()
