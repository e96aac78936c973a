"""`ef.create_study`, and the study that it returns."""

import inspect
import math
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import optuna
from optuna.pruners import BasePruner
from optuna.samplers import BaseSampler
from optuna.storages import BaseStorage
from optuna.trial import FrozenTrial, TrialState, create_trial

from evoflock.api.assembly.sizing import FILLED_ANYWAY, TASKS_A_WORKER
from evoflock.api.results.run import Run
from evoflock.api.running.launch import interruptible, new_folder
from evoflock.api.spec import Spec
from evoflock.api.study.call import MARK, Call, Callback, Mark, Shared, lookahead
from evoflock.api.study.folder import StudyFolder
from evoflock.api.study.generators import Reseeder, own_seed
from evoflock.api.study.log import logger, progress_bar
from evoflock.api.study.script import Script
from evoflock.api.study.stored import Stored
from evoflock.cluster.capacity import Capacity
from evoflock.cluster.open import job_count, open_executor, open_jobs
from evoflock.cluster.settings import ClusterSettings
from evoflock.objectives.define_by_run import DefineByRun
from evoflock.search.errors import InputError
from evoflock.search.executor import Executor
from evoflock.search.store.folder import RunFolder
from evoflock.strategies.samplers.auto_sampler import AutoSampler

if TYPE_CHECKING:
    from optuna.study.study import ObjectiveFuncType

SHARED = "Another process writes to this study, so its trials cannot be repeated. Optuna's own loop runs the rest."
SEED, SIZED = "evoflock:seed", "evoflock:ahead"
_one_teller = threading.Lock()


def _check_call(func: Any, n_trials: Any, timeout: Any, catch: Sequence[Any], callbacks: Sequence[Any]) -> None:
    if not callable(func):
        raise InputError(f"The objective is a function of a trial, but it is {func!r:.200}.")
    try:
        inspect.signature(func, follow_wrapped=False).bind(None)
    except TypeError as error:
        raise InputError(f"The objective must take a trial and nothing else: {error}.") from None
    except ValueError:
        pass
    for name, limit in (("n_trials", n_trials), ("timeout", timeout)):
        if limit is not None and not (isinstance(limit, Real) and float(limit) >= 0):
            raise InputError(f"{name} is a number from 0, or None, but it is {limit!r}.")
    if not all(isinstance(kind, type) and issubclass(kind, BaseException) for kind in catch):
        raise InputError(f"catch takes classes of exceptions, but it is {catch!r:.200}.")
    if not all(map(callable, callbacks)):
        raise InputError(f"callbacks is a list of functions of a study and a trial, but it is {callbacks!r:.200}.")


class Study(optuna.Study):
    """An Optuna study whose `optimize` runs on evoflock's workers, and keeps a run folder."""

    def __init__(self, plain: optuna.Study, stored: Stored, spec: Spec, ahead: int | None) -> None:
        super().__init__(plain.study_name, stored.storage, plain.sampler, plain.pruner)
        self.__stored, self.__spec, self.__ahead = stored, spec, ahead
        self.__folder: StudyFolder | None = None
        self.__call: Call | None = None
        self.__reseeder: Reseeder | None = None
        self.__script = Script()

    def __getstate__(self) -> dict[Any, Any]:
        """A copy gets a folder of its own."""
        return super().__getstate__() | {"_Study__folder": None, "_Study__call": None, "_Study__script": Script()}

    @property
    def run(self) -> Run:
        """The study's run folder, brought up to date."""
        folder = self._folder()
        with folder.open():
            folder.catch_up(self.get_trials(deepcopy=False))
        folder.conclude()
        return Run(folder.folder)

    def _use_folder(self, path: str | Path) -> StudyFolder:
        self.__folder = folder = StudyFolder(path, self, self.__spec)
        weakref.finalize(self, folder.conclude_at_exit)
        return folder

    def _folder(self) -> StudyFolder:
        """That of a killed call, if the storage has all its trials, or else a new one."""
        if self.__folder:
            return self.__folder
        if (mark := self._mark()) and (earlier := RunFolder(mark["folder"])).holds_run() and not earlier.owner():
            folder = self._use_folder(earlier.path)
            if max(folder.numbers, default=-1) < len(self.get_trials(deepcopy=False)):
                return folder
        return self._use_folder(new_folder())

    def _mark(self) -> Mark | None:
        mark: Mark | None = self.__stored.system_attrs().get(MARK)
        return mark

    def _begin(
        self, out: str | Path | None, load_if_exists: bool, seed: int | None, sampler: BaseSampler | None
    ) -> None:
        """Without a `seed` it keeps that of an earlier start, or else the sampler's, or else draws one."""
        if out is not None:
            self._load(StudyFolder(out, self, self.__spec), load_if_exists)
        known = (seed, self.__stored.system_attrs().get(SEED), own_seed(sampler))
        seed = next((each for each in known if each is not None), None)
        self.__spec = self.__spec.model_copy(update={"seed": int(np.random.randint(2**31)) if seed is None else seed})
        self.__stored.set_system_attr(SEED, self.__spec.seed)
        self.sampler, self.__script = sampler or AutoSampler(self.__spec.seed), Script(self._mark())
        if out is not None:
            self._use_folder(out)

    def _load(self, folder: StudyFolder, load_if_exists: bool) -> None:
        held, (user, system) = len(self.get_trials(deepcopy=False)), folder.attributes()
        if folder.numbers and not (load_if_exists or system.get(MARK)):
            raise InputError(f"{folder.folder.path} already holds a study. Pass load_if_exists=True, or another out.")
        if held:
            if max(folder.numbers, default=-1) >= held:
                raise InputError(f"{folder.folder.path} holds trials that the storage lacks. Choose another out.")
            return
        trials = folder.waiting() | {trial.number: trial for trial in folder.trials()}
        for number in range(max(trials, default=-1) + 1):
            # One that was asked by hand and never told keeps its place.
            super().add_trial(trials.get(number) or create_trial(state=TrialState.FAIL))
        for key, value in user.items():
            super().set_user_attr(key, value)
        for key, value in system.items():
            self.__stored.set_system_attr(key, value)

    def _reseeder(self) -> Reseeder:
        if self.__reseeder is None or self.__reseeder.sampler is not self.sampler:
            self.__reseeder = Reseeder(self.sampler, self.__spec.seed)
        return self.__reseeder

    def _ahead(self, workers: Callable[[], int]) -> int | None:
        """On a cluster the first call sizes it, and the study keeps it."""
        if self.__ahead is not None or not lookahead(self.sampler, 0):
            return self.__ahead
        if self.__spec.address and SIZED not in self.__stored.system_attrs() and not self._mark():
            count = workers()
            self.__stored.set_system_attr(SIZED, math.ceil(TASKS_A_WORKER * count) if count > FILLED_ANYWAY else None)
        return self.__stored.system_attrs().get(SIZED)

    def _executor(self, n_jobs: int, objective: DefineByRun) -> Executor:
        spec, cluster = self.__spec, ClusterSettings.parse(self.__spec.cluster, "cluster")
        if not spec.address:
            return open_jobs(n_jobs, spec.cluster.get("cpus_per_trial"))
        workers: Any = n_jobs if n_jobs > 1 else "auto"
        return open_executor(workers, spec.address, objective.device, cluster, objective.files(), logger.info)

    def optimize(
        self,
        func: "ObjectiveFuncType",
        n_trials: int | None = None,
        timeout: float | None = None,
        n_jobs: int = 1,
        catch: Iterable[type[Exception]] | type[Exception] = (),
        callbacks: Iterable[Callback] | None = None,
        gc_after_trial: bool = False,
        show_progress_bar: bool = False,
    ) -> None:
        """As Optuna's, but `n_jobs` are processes, and their number does not change the trials."""
        catch = tuple(catch) if isinstance(catch, Iterable) else (catch,)
        callbacks = list(callbacks) if isinstance(callbacks, Iterable) else [callbacks] if callbacks else []
        _check_call(func, n_trials, timeout, catch, callbacks)
        jobs, spec = job_count(n_jobs), self.__spec
        if self.__call:
            raise RuntimeError("`optimize` cannot be called from inside an objective or a callback of the same study.")
        count = None if n_trials is None or n_trials == float("inf") else int(n_trials)
        script, folder, mark = self.__script, self._folder(), self._mark()
        killed = mark if mark and (folder.numbers or Path(mark["folder"]) == folder.folder.path) else None
        capacity = Capacity(spec.address, ClusterSettings.parse(spec.cluster, "cluster"))
        objective = DefineByRun(func, self, spec.seed, capacity.device(spec.device), catch, gc_after_trial)
        history = script.call(count), script.has_caught_up
        if killed and script.is_catching_up:
            logger.info("This call had ended before the study was killed.")
            return
        limits = self._ahead(lambda: capacity.workers(jobs if jobs > 1 else "auto", objective.device)), count, timeout
        call = Call(self, self.__stored, folder, objective, self._reseeder, *limits, callbacks, *history)
        logger.info("Run folder: %s", folder.folder.path)
        if jobs > (at_once := call.lookahead(len(folder.numbers)) + 1) and call.ahead is None:
            logger.warning(
                "Only %d trials run at once at first. For %d, give create_study ahead=%d.", at_once, jobs, jobs - 1
            )
        try:
            with ExitStack() as stack:
                for manager in (interruptible(), folder.open()):
                    stack.enter_context(manager)
                if show_progress_bar:
                    callbacks.append(stack.enter_context(progress_bar(count)))
                self._run(call, partial(self._executor, n_jobs, objective), killed, n_jobs)
        except Exception as error:
            folder.conclude(f"{type(error).__name__}: {error}")
            raise
        folder.conclude(at_once=False)

    def _run(self, call: Call, executor: Callable[[], Executor], killed: Mark | None, n_jobs: int) -> None:
        self.__call = call
        try:
            if (mark := self._mark()) and not killed and RunFolder(mark["folder"]).owner():
                raise Shared
            call.run(executor, killed)
            return
        except Shared:
            logger.warning(SHARED)
        finally:
            self.__call = None
        self.sampler.reseed_rng()
        objective = call.objective
        super().optimize(
            objective.function, call.trials_left, call.seconds_left, n_jobs, objective.catch, call.callbacks
        )
        call.folder.catch_up(self.get_trials(deepcopy=False))

    def stop(self) -> None:
        if self.__call:
            self.__call.stopped = True
        else:
            super().stop()

    def add_trial(self, trial: FrozenTrial) -> None:
        if self.__call and self.__call.postponed is not None:
            self.__call.postponed.append(partial(self.add_trial, trial))
            return
        super().add_trial(trial)
        if self.__call:
            self.__call.changed = True

    def enqueue_trial(
        self, params: dict[str, Any], user_attrs: dict[str, Any] | None = None, skip_if_exists: bool = False
    ) -> None:
        # A script that is run again after a kill has enqueued these already.
        again = self.__call is None and self.__script.is_catching_up
        super().enqueue_trial(params, user_attrs, skip_if_exists or again)

    def tell(
        self,
        trial: optuna.Trial | int,
        values: float | Sequence[float] | None = None,
        state: TrialState | None = None,
        skip_if_finished: bool = False,
    ) -> FrozenTrial:
        finished = super().tell(trial, values, state, skip_if_finished)
        with _one_teller, (folder := self._folder()).open():
            folder.catch_up([finished])
        return finished


def create_study(
    *,
    storage: str | BaseStorage | None = None,
    sampler: BaseSampler | None = None,
    pruner: BasePruner | None = None,
    study_name: str | None = None,
    direction: Any = None,
    load_if_exists: bool = False,
    directions: Sequence[Any] | None = None,
    seed: int | None = None,
    out: str | Path | None = None,
    ahead: int | None = None,
    address: str | None = None,
    device: str = "auto",
    cluster: Mapping[str, Any] | None = None,
) -> Study:
    """As `optuna.create_study`, with evoflock's optimiser unless a `sampler` is given.

    One `seed` gives one study. `out` is the run folder, by default a new one under runs/.
    `ahead` trials are asked before an earlier one is told, which lets one more than that run at once.
    `address`, `device` and `cluster` put the trials on a Ray cluster.
    """
    seed = int(seed) if isinstance(seed, np.integer) else seed
    spec = Spec.parse(
        {"seed": 0 if seed is None else seed, "address": address, "device": device, "cluster": dict(cluster or {})}
    )
    ClusterSettings.parse(spec.cluster, "cluster")
    if not address:
        spec = spec.model_copy(update={"device": "cpu"})
    if ahead is not None and not (isinstance(ahead, int) and ahead >= 0):
        raise InputError(f"ahead is a whole number from 0, but it is {ahead!r}.")
    for name, given, kind in (("sampler", sampler, BaseSampler), ("pruner", pruner, BasePruner)):
        if given is not None and not isinstance(given, kind):
            raise InputError(f"The {name} is an instance of Optuna's {kind.__name__}, but it is {given!r:.200}.")
    storage = optuna.storages.get_storage(storage)
    plain = optuna.create_study(
        storage=storage,
        sampler=sampler,
        pruner=pruner,
        study_name=study_name,
        direction=direction,
        directions=directions,
        load_if_exists=load_if_exists,
    )
    study = Study(plain, Stored(storage, plain.study_name, study_name is not None), spec, ahead)
    study._begin(out, load_if_exists, None if seed is None else spec.seed, sampler)
    return study
