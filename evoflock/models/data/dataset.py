"""What the searches and the finish need of any kind of data."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from evoflock.models.data import splitting
from evoflock.models.task import Task
from evoflock.search.errors import InputError
from evoflock.search.seeds import stream
from evoflock.search.settings import Settings
from evoflock.search.space import Array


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


RowWeights: TypeAlias = Callable[[Array, Array], Array | None]
"""The class weights of some rows, given the training rows."""
Baseline: TypeAlias = Callable[[list[Split], RowWeights], Forecast]


@dataclass
class Encoder(ABC):
    """Preprocessing fitted on one training fold. Its fields are saved: arrays and JSON values only."""

    target_centre: Array
    target_spread: Array

    @abstractmethod
    def read(self, source: Any, **options: Any) -> Any:
        """Raw rows to predict, from a file or DataFrame. Their `index` labels the predictions."""

    @abstractmethod
    def inputs(self, raw: Any) -> Array:
        """What the network is fed, with the row first."""

    def constants(self) -> Array | None:
        """What this fold's networks use but do not train, such as a vector for each code."""
        return None

    def table(self, raw: Any, outputs: Array) -> pd.DataFrame | None:
        """The table of predictions, where it is not the usual one."""
        return None

    def forecast(self, source: Any, predict: Callable[[Any], Array], horizon: int, **options: Any) -> pd.DataFrame:
        """The table of predictions for steps past the end. `predict` takes raw rows."""
        raise InputError("A horizon is for a model of a series, such as cnn-lstm.")

    def scale(self, targets: Array) -> Array:
        return np.asarray((targets - self.target_centre) / self.target_spread)

    def unscale(self, predictions: Array) -> Array:
        return np.asarray(predictions * self.target_spread + self.target_centre)


class Dataset(ABC):
    """Numbered examples. The test rows are set aside on reading, and only the finish sees them."""

    settings: Settings
    """The `[data]` table, with what was inferred filled in."""
    task: Task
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

    @abstractmethod
    def baselines(self) -> dict[str, Baseline]:
        """Plain models to set beside the network."""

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
