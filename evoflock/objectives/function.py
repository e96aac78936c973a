"""A plain or batched Python function as an objective."""

import errno
import inspect
import math
import sys
import traceback
from collections.abc import Callable, Generator
from contextlib import nullcontext, suppress
from pathlib import Path
from shutil import disk_usage
from typing import Any

import numpy as np

from evoflock.objectives.attempts import StartOver, attempting
from evoflock.objectives.descent import descend
from evoflock.objectives.isolation import Generators, copying_output, own_generators
from evoflock.objectives.scores import read_many, read_one
from evoflock.objectives.trial import Pruned, Trial
from evoflock.search.errors import is_full_disk, printable
from evoflock.search.objective import FAILED, Batch, Detail, Objective, Results, Score
from evoflock.search.pruning import Cutoffs
from evoflock.search.seeds import derive_seed
from evoflock.search.space import Array, Space, Values
from evoflock.search.usercode import exit_as_error

NO_ROOM = 2**16
"""Free bytes."""


def trial_parameter(function: Callable[..., Any]) -> inspect.Parameter | None:
    """Where a function takes the trial: by that name, or as a second argument that has no default."""
    try:
        later = list(inspect.signature(function).parameters.values())[1:]
    except (TypeError, ValueError):
        return None
    needed = [p for p in later[:1] if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD]
    return next(iter([p for p in later if p.name == "trial"] or needed), None)


def _is_pruning(error: BaseException) -> bool:
    optuna = sys.modules.get("optuna")
    return isinstance(error, Pruned) or bool(optuna and isinstance(error, optuna.TrialPruned))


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

    def _seed(self, generators: Generators, number: int) -> int:
        # An odd multiplier gives each trial a seed of its own, far more quickly than a seed sequence.
        seed = (self.first_seed + number * 0x9E3779B1) % 2**31
        generators.seed(seed)
        return seed

    def _actual(self, values: Values) -> Any:
        return values.copy() if isinstance(values, np.ndarray) else list(map(self.space.actual, values))

    def _call(self, point: Any, trial: Trial | None) -> tuple[list[float], dict[str, Any]]:
        point = self.space.actual(point)
        if trial is None:
            return read_one(self.function(point), self.scores)
        returned = self.function(point, **{self.keyword: trial}) if self.keyword else self.function(point, trial)
        return read_one(returned, self.scores)

    def _scores(self, values: Values, trial: Trial | None) -> Array:
        if self.batched:
            return read_many(self.function(self._actual(values)), self.scores, len(values))[0]
        return np.array([self._call(point, trial)[0] for point in values])

    def _traceback(self, error: BaseException) -> str:
        return traceback.format_exc()

    def _failed(self, error: BaseException) -> Results:
        """A full disk is no fault of the candidate, and stops the run."""
        if is_full_disk(error):
            raise error
        if self.has_folders and self.folders.parent.is_dir() and disk_usage(self.folders.parent).free < NO_ROOM:
            raise OSError(errno.ENOSPC, f"a trial failed with {type(error).__name__}") from error
        detail = Detail(
            error=printable(f"{type(error).__name__}: {error}"), traceback=printable(self._traceback(error))
        )
        return Results(np.full((1, len(self.scores)), np.nan), np.ones(1), [detail])

    def _one(self, generators: Generators, batch: Batch, row: int) -> Results:
        number, values = int(batch.trials[row]), batch.values[row : row + 1]
        seed = self._seed(generators, number)
        if not self.has_folders:
            return self._outcome(values, batch.descend, None)
        with attempting(self.folders, number) as attempt:
            cutoffs = Cutoffs() if batch.descend else batch.cutoffs
            trial = Trial(number, seed, self.device, attempt, cutoffs, self.scores[0].maximize)
            with suppress(StartOver), copying_output(attempt.output_file) if self.copies_output else nullcontext():
                results = self._outcome(values, batch.descend, trial)
                # A failure straight after loading a checkpoint may be that of a half-written one.
                if not attempt.resumed or results.statuses()[0] != FAILED:
                    return results.noted(attempt.note) if attempt.note else results
            attempt.discard()
        return self._one(generators, batch, row)

    def _outcome(self, values: Values, descending: bool, trial: Trial | None) -> Results:
        pruned = False
        try:
            if descending:
                return descend(lambda points: self._scores(points, trial), self.space, self.scores[0], values)
            scores, metrics = self._call(values[0], trial)
        # A script's main() often ends with sys.exit, which must not end the search.
        except (Exception, SystemExit) as error:
            if not _is_pruning(error):
                return self._failed(error)
            pruned, scores, metrics = (
                True,
                [math.nan] * len(self.scores),
                error.metrics if isinstance(error, Pruned) else {},
            )
        detail = Detail(metrics=metrics) if metrics else Detail()
        if trial:
            trial.catch_up()
            scores = [trial.best] if pruned and len(scores) == 1 else scores
            pruned |= trial.pruned and math.isfinite(scores[0])
            detail |= Detail(curve=trial.curve) if trial.curve else Detail()
        if pruned:
            detail["pruned"] = True
        elif not all(map(math.isfinite, scores)):
            detail["error"] = "Its score was not a finite number."
        return Results(np.array([scores]), np.ones(1), [detail] if detail else None)

    def _many(self, generators: Generators, batch: Batch) -> Results:
        """A batch that raises is halved, until the points that cause it fail alone."""
        self._seed(generators, int(batch.trials[0]))
        try:
            returned = self.function(self._actual(batch.values))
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
        return Results.join([self._many(generators, half) for half in halves], [half.values for half in halves])

    def one_by_one(self, batch: Batch) -> Generator[Results, None, None]:
        with own_generators(self.device) as generators, exit_as_error():
            for row in range(len(batch)):
                yield self._one(generators, batch, row)

    def evaluate(self, batch: Batch) -> Results:
        if self.batched and not batch.descend:
            with own_generators(self.device) as generators, exit_as_error():
                return self._many(generators, batch)
        return Results.join(list(self.one_by_one(batch)), [batch.values[row : row + 1] for row in range(len(batch))])
