"""A Python function as an objective."""

import errno
import inspect
import math
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from shutil import disk_usage
from typing import Any

import numpy as np

from evoflock.objectives.attempts import StartOver, attempting
from evoflock.objectives.descent import descend
from evoflock.objectives.isolation import Generators, copying_output, own_generators
from evoflock.objectives.reference import exit_as_error
from evoflock.objectives.scores import read_one
from evoflock.objectives.trial import Pruned, Trial
from evoflock.search.errors import is_full_disk
from evoflock.search.objective import Objective
from evoflock.search.pruning import Cutoffs
from evoflock.search.results import FAILED, Batch, Detail, Results, Score
from evoflock.search.seeds import derive_seed
from evoflock.search.space.base import Array, Space, Values

NO_ROOM = 2**16
"""Free bytes."""
LONGEST_BUNDLE_S = 0.5
"""A bundle of candidates that proves slower hands back what it has."""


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
    """It takes a dict, or an array for a vector space."""

    copies_output = True

    def __init__(
        self, function: Callable[..., Any], space: Space, scores: tuple[Score, ...], seed: int = 0, device: str = "cpu"
    ) -> None:
        self.function, self.space, self.scores = function, space, scores
        self.first_seed, self.device = derive_seed(seed, "trials"), device
        parameter = trial_parameter(function)
        self.takes_trial = parameter is not None
        self.keyword = parameter.name if parameter and parameter.kind != parameter.POSITIONAL_ONLY else None

    def files(self) -> list[Path]:
        code = getattr(inspect.unwrap(getattr(self.function, "func", self.function)), "__code__", None)
        return [Path(code.co_filename).absolute()] if code and Path(code.co_filename).is_file() else []

    def _seed(self, generators: Generators, number: int) -> int:
        # An odd multiplier gives each trial a seed of its own, far more quickly than a seed sequence.
        seed = (self.first_seed + number * 0x9E3779B1) % 2**31
        generators.seed(seed)
        return seed

    def _call(self, point: Any, trial: Trial | None) -> tuple[list[float], dict[str, Any]]:
        if trial is None:
            return read_one(self.function(point), self.scores)
        answer = self.function(point, **{self.keyword: trial}) if self.keyword else self.function(point, trial)
        return read_one(answer, self.scores)

    def _score_table(self, values: Values, trial: Trial | None) -> Array:
        return np.array([self._call(point, trial)[0] for point in self.space.actual(values)])

    def _traceback(self, error: BaseException) -> str:
        return traceback.format_exc()

    def _failed(self, error: BaseException, folders: Path | None) -> Results:
        """A full disk is no fault of the candidate, and stops the run."""
        if is_full_disk(error):
            raise error
        if self.takes_trial and folders and folders.parent.is_dir() and disk_usage(folders.parent).free < NO_ROOM:
            raise OSError(errno.ENOSPC, f"a trial failed with {type(error).__name__}") from error
        return Results.failure(self.scores, 1.0, f"{type(error).__name__}: {error}", self._traceback(error))

    def _attempted(self, generators: Generators, candidate: Batch) -> Results:
        number = int(candidate.trials[0])
        seed = self._seed(generators, number)
        if not self.takes_trial:
            return self._outcome(candidate, None)
        assert candidate.folders
        with attempting(candidate.folders, number) as attempt:
            cutoffs = Cutoffs() if candidate.descend else candidate.cutoffs
            trial = Trial(number, seed, self.device, attempt, cutoffs, self.scores[0])
            with suppress(StartOver), copying_output(attempt.output_file) if self.copies_output else nullcontext():
                results = self._outcome(candidate, trial)
                # A failure straight after loading a checkpoint may be that of a half-written one.
                if not attempt.resumed or results.statuses[0] != FAILED:
                    return results.noted(attempt.note) if attempt.note else results
            attempt.discard()
        return self._attempted(generators, candidate)

    def _outcome(self, candidate: Batch, trial: Trial | None) -> Results:
        pruned = False
        try:
            if candidate.descend:
                return descend(partial(self._score_table, trial=trial), self.space, self.scores[0], candidate.values)
            scores, metrics = self._call(self.space.actual(candidate.values)[0], trial)
        # A script's main() often ends with sys.exit, which must not end the search.
        except (Exception, SystemExit) as error:
            if not _is_pruning(error):
                return self._failed(error, candidate.folders)
            pruned, scores = True, [math.nan] * len(self.scores)
            metrics = error.metrics if isinstance(error, Pruned) else {}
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
        return Results.of(self.scores, np.array([scores]), np.ones(1), [detail] if detail else None)

    def evaluate(self, batch: Batch) -> Results:
        parts, began = [], time.monotonic()
        with own_generators(self.device) as generators, exit_as_error():
            for row in range(len(batch)):
                parts.append(self._attempted(generators, batch.take([row])))
                if time.monotonic() - began > LONGEST_BUNDLE_S:
                    break
        return Results.join(parts, [batch.values[row : row + 1] for row in range(len(parts))])
