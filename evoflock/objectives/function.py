"""A Python function as an objective."""

import inspect
import math
import sys
import time
import traceback
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from evoflock.objectives import archive
from evoflock.objectives.attempts import Attempt, StartOver, attempting
from evoflock.objectives.descent import Descent
from evoflock.objectives.isolation import Generators, generators_put_back, own_generators
from evoflock.objectives.output import copying_output
from evoflock.objectives.reference import exit_as_error
from evoflock.objectives.scores import read_one
from evoflock.objectives.trial import Pruned, Trial
from evoflock.search.errors import InputError, is_full_disk, printable
from evoflock.search.objective import Objective
from evoflock.search.pruning import Cutoffs
from evoflock.search.results import Batch, Detail, Results, Score
from evoflock.search.seeds import derive_seed
from evoflock.search.space.base import Array, Space, Values, join
from evoflock.search.stints import Stint
from evoflock.search.store.folder import check_room

LONGEST_BUNDLE_S = 0.5
"""A bundle of candidates that proves slower hands back what it has."""
NOT_FINITE = "Its score was not a finite number."
NO_CHECKPOINT = "The trial was paused with nothing in trial.dir. Save a checkpoint there before each report."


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


class Outcome(NamedTuple):
    """Of one candidate."""

    scores: list[float]
    detail: Detail
    calls: int = 1
    moved_to: Values = None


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

    def in_a_row(self) -> AbstractContextManager[Any]:
        return generators_put_back()

    def _seed(self, generators: Generators, number: int) -> int:
        # An odd multiplier gives each trial a seed of its own, far more quickly than a seed sequence.
        seed = (self.first_seed + number * 0x9E3779B1) % 2**31
        generators.seed(seed)
        return seed

    def _call(self, point: Any, trial: Trial | None) -> tuple[list[float], Detail]:
        if trial is None:
            return read_one(self.function(point), self.scores)
        answer = self.function(point, **{self.keyword: trial}) if self.keyword else self.function(point, trial)
        return read_one(answer, self.scores)

    def _score_table(self, values: Values, trial: Trial | None) -> tuple[Array, list[Detail] | None]:
        rows, details = zip(*(self._call(point, trial) for point in self.space.actual(values)), strict=True)
        return np.array(rows), list(details)

    def _traceback(self, error: BaseException) -> str:
        return traceback.format_exc()

    def _ended_by(self, error: BaseException, folders: Path | None) -> Outcome:
        """If the run's own disk is full, that is no fault of the candidate, and stops the run."""
        nothing = [math.nan] * len(self.scores)
        if _is_pruning(error):
            metrics = error.metrics if isinstance(error, Pruned) else {}
            return Outcome(nothing, Detail(pruned=True) | (Detail(metrics=metrics) if metrics else Detail()))
        if folders and (self.takes_trial or is_full_disk(error)):
            check_room(folders.parent)
        message = printable(f"{type(error).__name__}: {error}")
        return Outcome(nothing, Detail(error=message, traceback=printable(self._traceback(error))))

    def _attempted(self, generators: Generators, batch: Batch, row: int) -> Outcome:
        number = int(batch.trials[row])
        seed = self._seed(generators, batch.seeded_as(row))
        if batch.stints:
            return self._stint(batch, row, seed, batch.stints[row])
        if not self.takes_trial:
            return self._outcome(batch, row, None)
        assert batch.folders
        with attempting(batch.folders, number) as attempt:
            cutoffs = Cutoffs() if batch.descend else batch.cutoffs
            trial = Trial(number, seed, self.device, attempt, cutoffs, self.scores[0])
            with suppress(StartOver), copying_output(attempt.output_file) if self.copies_output else nullcontext():
                outcome = self._outcome(batch, row, trial)
                # A failure straight after loading a checkpoint may be that of a half-written one.
                if not (attempt.resumed and "error" in outcome.detail):
                    outcome.detail.update(Detail(note=attempt.note) if attempt.note else Detail())
                    return outcome
            attempt.discard()
        return self._attempted(generators, batch, row)

    def check_stints(self, changing: Collection[str]) -> None:
        if not self.takes_trial:
            raise InputError(
                "This strategy pauses trainings, so the function must take a trial, keep its checkpoint in trial.dir, "
                "and call trial.report(step, value) after saving it."
            )

    def unpack(self, checkpoint: bytes, folder: Path) -> None:
        archive.unpack(checkpoint, folder)

    def _stint(self, batch: Batch, row: int, seed: int, stint: Stint) -> Outcome:
        """In a folder of its own, which becomes a checkpoint only if the stint ends well."""
        with TemporaryDirectory(prefix="evoflock-trial-", ignore_cleanup_errors=True) as scratch:
            attempt = Attempt(folder := Path(scratch), None)
            if stint.checkpoint:
                archive.unpack(stint.checkpoint.read(), folder)
            trial = Trial(int(batch.trials[row]), seed, self.device, attempt, Cutoffs(), self.scores[0], stint)
            with copying_output(attempt.output_file) if self.copies_output else nullcontext():
                scores, detail, *_ = self._outcome(batch, row, trial)
            steps = max(1, int(trial.curve[-1][0]) - stint.since) if trial.curve else 1
            if "error" in detail:
                return Outcome(scores, detail, steps)
            if detail.pop("pruned", False):
                if not trial.has_paused:
                    return Outcome([math.nan], detail | Detail(pruned=True), steps)
                scores = [trial.latest]
            can_go_on = not stint.is_last and trial.has_paused
            if can_go_on and not archive.holds_checkpoint(folder):
                return Outcome([math.nan], Detail(error=NO_CHECKPOINT), steps)
            if not math.isfinite(scores[0]):
                return Outcome(scores, detail | Detail(error=NOT_FINITE), steps)
            return Outcome(scores, detail | Detail(checkpoint=archive.packed(folder), pruned=can_go_on), steps)

    def _outcome(self, batch: Batch, row: int, trial: Trial | None) -> Outcome:
        point = batch.values[row : row + 1]
        try:
            if batch.descend:
                descent = Descent(partial(self._score_table, trial=trial), self.space, self.scores[0], point)
                descent.run()
                return Outcome([descent.score], descent.detail, descent.calls, descent.best)
            scores, detail = self._call(self.space.actual(point)[0], trial)
            if trial:
                trial.check_order(ended=True)
        # A script's main() often ends with sys.exit, which must not end the search.
        except (Exception, SystemExit) as error:
            scores, detail, *_ = self._ended_by(error, batch.folders)
        if trial and "error" not in detail:
            trial.catch_up()
            scores = [trial.best] if "pruned" in detail and len(scores) == 1 else scores
            detail |= Detail(curve=trial.curve) if trial.curve else Detail()
            detail |= Detail(pruned=True) if trial.pruned and math.isfinite(scores[0]) else Detail()
        if "pruned" not in detail and not all(map(math.isfinite, scores)):
            detail.setdefault("error", NOT_FINITE)
        return Outcome(scores, detail)

    def _results(self, batch: Batch, outcomes: list[Outcome]) -> Results:
        scores, details, calls, moved = zip(*outcomes, strict=True)
        improved = None
        if any(point is not None for point in moved):
            improved = join([batch.values[at : at + 1] if point is None else point for at, point in enumerate(moved)])
        kept = list(details) if any(details) else None
        return Results.of(self.scores, np.array(scores), np.array(calls, np.float64), kept, improved)

    def evaluate(self, batch: Batch) -> Results:
        outcomes, began = [], time.monotonic()
        with own_generators(self.device) as generators, exit_as_error():
            for row in range(len(batch)):
                outcomes.append(self._attempted(generators, batch, row))
                if time.monotonic() - began > LONGEST_BUNDLE_S:
                    break
        return self._results(batch, outcomes)
