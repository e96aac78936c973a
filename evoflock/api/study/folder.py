"""A study's run folder. Its journal holds every finished trial, from which the study can be made again."""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState

from evoflock.api.running.ending import report_or_warn, search_summary, write_result, write_trials
from evoflock.api.spec import IN_MEMORY, Spec
from evoflock.api.study.frozen import detail_of, for_the_spec, from_plain, to_plain
from evoflock.search.errors import InputError
from evoflock.search.leaders import Leaders
from evoflock.search.loop.tally import Tally
from evoflock.search.results import Batch, Detail, Results
from evoflock.search.space.forms import form_of, value_of
from evoflock.search.store.folder import SPEC, RunFolder
from evoflock.search.store.records import Begin, Early, End, Scored, StudyState, stored
from evoflock.strategies.samplers.auto_sampler import AutoSampler, results_of, scores_of

PAUSE_BETWEEN_REPORTS = 10
"""Times what the last one took. A loop of short calls then spends little on them."""


class StudyFolder:
    def __init__(self, path: str | Path, study: optuna.Study, spec: Spec) -> None:
        self.folder, self.scores = RunFolder(path), scores_of(study)
        self.journal = self.folder.journal
        sampler = "surrogate" if isinstance(study.sampler, AutoSampler) else type(study.sampler).__name__
        directions = {score.name: "maximize" if score.maximize else "minimize" for score in self.scores}
        settings = {"objective": IN_MEMORY, "direction": directions, "strategy": {"name": sampler}}
        self._spec = spec.model_copy(update=settings)
        self._check()
        self.numbers = {record.trials[0] for record in self.journal.read(Scored)}
        """Of the trials that it holds."""
        self._distributions: dict[str, BaseDistribution] = {}
        self._is_open = self._is_due = False
        self._next_report, self._seconds = 0.0, 0.0
        self.stopped: str | None = None

    def _check(self) -> None:
        if not self.folder.holds_run():
            self.folder.check_free()
        elif not self.folder.header().identity.get("study"):
            raise InputError(f"{self.folder.path} holds a run that is no study. Choose another out.")
        elif self.folder.header().scores != self.scores:
            raise InputError(f"The study in {self.folder.path} has other directions. Give the same, or another out.")

    def trials(self) -> list[FrozenTrial]:
        plain = (record.results["details"][0]["optuna"] for record in self.journal.read(Scored))
        return sorted(map(from_plain, plain), key=lambda trial: trial.number)

    def attributes(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The user's and the system's."""
        last = self._last_state()
        return value_of(last.user), value_of(last.system)

    def waiting(self) -> dict[int, FrozenTrial]:
        """The trials that were enqueued when the last stretch began."""
        return {trial.number: trial for trial in map(from_plain, self._last_state().waiting)}

    def _last_state(self) -> StudyState:
        *_, last = StudyState({}, {}, []), *self.journal.read(StudyState)
        return last

    def early(self, stretch: str) -> dict[int, FrozenTrial]:
        """The trials of this stretch that ended before an earlier one had."""
        trials = (from_plain(record.trial) for record in self.journal.read(Early) if record.stretch == stretch)
        return {trial.number: trial for trial in trials}

    @contextmanager
    def open(self) -> Iterator[None]:
        if self._is_open:
            yield
            return
        began = time.monotonic()
        with self.folder.owned():
            if not self.folder.holds_run():
                identity = {"study": True, "seed": self._spec.seed, "strategy.name": self._spec.strategy["name"]}
                self.folder.begin(self._spec.to_toml(), scores=self.scores, parameters=[], identity=identity)
            elif not self._is_due:
                self.journal.append(Begin())
            self._is_open = self._is_due = True
            try:
                yield
            except KeyboardInterrupt:
                # The run stays interrupted, and is not concluded at exit.
                self._is_due = False
                write_trials(self.folder)
                raise
            finally:
                self._is_open = False
                self._seconds += time.monotonic() - began

    def keep(self, trial: FrozenTrial, worker: str = "", failure: Detail | None = None) -> None:
        results = results_of([trial], self.scores)
        detail = results.each_detail()[0] | detail_of(trial, self.scores[0]) | (failure or {})
        params = {name: form_of(value) for name, value in trial.params.items()}
        fields = stored(replace(results, details=[detail], improved=[params]), self.scores)
        seconds = trial.duration.total_seconds() if trial.duration else 0.0
        ended = trial.datetime_complete.timestamp() if trial.datetime_complete else time.time()
        self.journal.append(Scored(None, [trial.number], fields, seconds, worker or "driver", ended))
        self.numbers.add(trial.number)
        self._distributions |= trial.distributions

    def keep_early(self, stretch: str, trial: FrozenTrial) -> None:
        self.journal.append(Early(stretch, to_plain(trial)))

    def keep_state(self, study: optuna.Study, system_attrs: Mapping[str, Any]) -> None:
        waiting = [to_plain(trial) for trial in study.get_trials(deepcopy=False, states=(TrialState.WAITING,))]
        self.journal.append(StudyState(form_of(study.user_attrs), form_of(dict(system_attrs)), waiting))

    def catch_up(self, trials: Iterable[FrozenTrial]) -> None:
        """With trials that were added, told by hand, or in the storage before."""
        for trial in trials:
            self._distributions |= trial.distributions
            if trial.state.is_finished() and trial.number not in self.numbers:
                self.keep(trial)

    def _tally(self) -> Tally:
        tally = Tally(Leaders(self.scores[0]), stopped=self.stopped)
        if records := sorted(self.journal.read(Scored), key=lambda record: record.trials):
            parts = [record.restore(self.scores)[1] for record in records]
            results = Results.join(parts, [part.improved for part in parts])
            tally.add(Batch(np.array([record.trials[0] for record in records]), results.improved), results)
        return tally

    def conclude(self, error: str | None = None, at_once: bool = True) -> None:
        """Write the files that are derived from the journal, if they are out of date."""
        began = time.monotonic()
        if self._is_open or not self._is_due or not self.journal.path.exists():
            return
        if not at_once and began < self._next_report:
            return
        with self.folder.owned():
            space = {name: for_the_spec(each) for name, each in self._distributions.items()}
            self.folder.write(SPEC, self._spec.model_copy(update={"space": space}).to_toml())
            write_trials(self.folder)
            summary = search_summary(self._tally(), dict)
            write_result(self.folder, summary, self.scores, {"search": self._seconds})
            self.journal.append(End(error))
            report_or_warn(self.folder)
        self._is_due = False
        self._next_report = (now := time.monotonic()) + PAUSE_BETWEEN_REPORTS * (now - began)

    def conclude_at_exit(self) -> None:
        with suppress(InputError, OSError):
            self.conclude()
