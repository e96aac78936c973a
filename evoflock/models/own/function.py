"""A plain or batched Python function as an objective."""

import inspect
import math
import traceback
from collections.abc import Callable, Generator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from evoflock.models.own.descent import descend
from evoflock.models.own.returned import read_many, read_one
from evoflock.models.own.surroundings import copying_output, own_generators, seed_generators, trial_folder
from evoflock.models.own.trial import Pruned, Trial
from evoflock.search.objective import Batch, Detail, Objective, Results, Score
from evoflock.search.pruning import Cutoffs
from evoflock.search.seeds import derive_seed
from evoflock.search.space import Array, Space, Values


def trial_parameter(function: Callable[..., Any]) -> inspect.Parameter | None:
    """Where a function takes the trial: by that name, or as a second argument that has no default."""
    try:
        later = list(inspect.signature(function).parameters.values())[1:]
    except (TypeError, ValueError):
        return None
    needed = [p for p in later[:1] if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD]
    return next(iter([p for p in later if p.name == "trial"] or needed), None)


def _private(point: Any) -> Any:
    """A copy, so that a function which changes its argument cannot change the search."""
    if isinstance(point, dict):
        return {name: _private(value) for name, value in point.items()}
    if isinstance(point, list):
        return [_private(part) for part in point]
    return point.copy() if isinstance(point, np.ndarray) else point


class Function(Objective):
    """It takes a dict, or an array for a vector space. A batched one takes a list of dicts, or a 2-D array."""

    copies_output = True

    def __init__(
        self,
        function: Callable[..., Any],
        space: Space,
        scores: tuple[Score, ...],
        batched: bool = False,
        seed: int = 0,
        device: str = "cpu",
    ) -> None:
        self.function, self.space, self.scores, self.batched = function, space, scores, batched
        self.first_seed, self.device = derive_seed(seed, "trials"), device
        parameter = trial_parameter(function)
        self.keyword = parameter.name if parameter and parameter.kind != parameter.POSITIONAL_ONLY else None
        self.cheap, self.has_folders = batched, parameter is not None

    def files(self) -> list[Path]:
        code = getattr(inspect.unwrap(getattr(self.function, "func", self.function)), "__code__", None)
        return [Path(code.co_filename).absolute()] if code and Path(code.co_filename).is_file() else []

    def cut(self, batch: Batch) -> list[Array] | None:
        return [np.arange(len(batch))] if self.batched and not batch.descend else None

    def _seeded(self, number: int) -> int:
        # An odd multiplier gives each trial a seed of its own, far more quickly than a seed sequence.
        seed = (self.first_seed + number * 0x9E3779B1) % 2**31
        seed_generators(seed, self.device)
        return seed

    def _call(self, point: Any, trial: Trial | None) -> tuple[list[float], dict[str, Any]]:
        point = _private(point)
        if trial is None:
            return read_one(self.function(point), self.scores)
        returned = self.function(point, **{self.keyword: trial}) if self.keyword else self.function(point, trial)
        return read_one(returned, self.scores)

    def _scores(self, values: Values, trial: Trial | None) -> Array:
        if self.batched:
            return read_many(self.function(_private(values)), self.scores, len(values))[0]
        return np.array([self._call(point, trial)[0] for point in values])

    def _failed(self, error: BaseException) -> Results:
        detail = Detail(error=f"{type(error).__name__}: {error}", traceback=traceback.format_exc())
        return Results(np.full((1, len(self.scores)), np.nan), np.ones(1), [detail])

    def _one(self, batch: Batch, row: int) -> Results:
        number, values = int(batch.trials[row]), batch.values[row : row + 1]
        seed = self._seeded(number)
        if not self.has_folders:
            return self._attempt(values, batch.descend, None)
        with trial_folder(self.folders, number) as folder:
            cutoffs = Cutoffs() if batch.descend else batch.cutoffs
            trial = Trial(number, seed, self.device, folder, cutoffs, self.scores[0].maximize)
            with copying_output(trial) if self.copies_output else nullcontext():
                return self._attempt(values, batch.descend, trial)

    def _attempt(self, values: Values, descending: bool, trial: Trial | None) -> Results:
        try:
            if descending:
                return descend(lambda points: self._scores(points, trial), self.space, self.scores[0], values)
            scores, metrics = self._call(values[0], trial)
        except Pruned as error:
            if trial is None or len(self.scores) > 1:
                return self._failed(error)
            scores, metrics, trial.pruned = [trial.best], {}, True
        # A script's main() often ends with sys.exit, which must not end the search.
        except (Exception, SystemExit) as error:
            return self._failed(error)
        detail = Detail(metrics=metrics) if metrics else Detail()
        if trial and trial.curve:
            detail |= {"curve": trial.curve, "pruned": trial.pruned}
        if not all(map(math.isfinite, scores)):
            detail["error"] = "Its score was not a finite number."
        return Results(np.array([scores]), np.ones(1), [detail] if detail else None)

    def _many(self, batch: Batch) -> Results:
        """A batch that raises is halved, until the points that cause it fail alone."""
        self._seeded(int(batch.trials[0]))
        try:
            returned = self.function(_private(batch.values))
        except (Exception, SystemExit) as error:
            if len(batch) == 1:
                return self._failed(error)
        else:
            try:
                scores, metrics = read_many(returned, self.scores, len(batch))
            except TypeError as error:
                return self._failed(error).take([0] * len(batch))
            details = [Detail(metrics=each) for each in metrics] if metrics else None
            return Results(scores, np.ones(len(batch)), details)
        halves = [batch.take(rows) for rows in np.array_split(np.arange(len(batch)), 2)]
        return Results.join([self._many(half) for half in halves], [half.values for half in halves])

    def one_by_one(self, batch: Batch) -> Generator[Results, None, None]:
        with own_generators():
            for row in range(len(batch)):
                yield self._one(batch, row)

    def evaluate(self, batch: Batch) -> Results:
        if self.batched and not batch.descend:
            with own_generators():
                return self._many(batch)
        return Results.join(list(self.one_by_one(batch)), [batch.values[row : row + 1] for row in range(len(batch))])
