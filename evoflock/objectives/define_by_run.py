"""An Optuna objective, which draws its parameters as it runs.

The trial and its study stay on the driver. The function gets stand-ins, which pass every call on to them.
"""

import gc
import io
import math
import pickle
import traceback
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
import optuna

from evoflock.objectives.function import Function, Outcome
from evoflock.objectives.trial import Pruned, Trial
from evoflock.search.errors import RunError
from evoflock.search.executor import LISTENER
from evoflock.search.results import Batch, Detail, Results, Score
from evoflock.search.space.named import Named
from evoflock.search.space.parameters import Int

KINDS: dict[str, type] = {"trial": optuna.Trial, "study": optuna.Study, "storage": optuna.storages.InMemoryStorage}
SNAPSHOT = "a copy of itself"
"""The name of a request that is for no attribute."""


class Request(NamedTuple):
    """For an attribute of one of the `KINDS`, or with `arguments` for the value of a method."""

    trial: int
    kind: str
    name: str
    arguments: tuple[tuple[Any, ...], dict[str, Any]] | None = None


class Reply(NamedTuple):
    value: Any = None
    error: Exception | None = None
    kind: str | None = None
    """The value is one of the `KINDS`, for which there is a stand-in."""


class Ended(NamedTuple):
    """A trial's last message."""

    trial: int
    returned: Any = None
    pruned: bool = False
    error: BaseException | None = None
    caught: bool = True
    traceback: str = ""


class Line(NamedTuple):
    """From a running trial to the driver. Unlike `consult`, it serves the trial's threads too."""

    trial: int
    ask: Callable[[Any], Any]


_lines: list[Line] = []
"""Of the trials that are running in this process: an objective may run a study of its own."""


def _same(value: Any) -> Any:
    return value


class StandIn:
    def __init__(self, kind: str, line: Line | None = None) -> None:
        """Without a `line` it uses that of the trial that is running."""
        self.__kind, self.__line = kind, line

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """For `isinstance`."""
        return KINDS[self.__kind]

    def __copy__(self) -> "StandIn":
        return self

    def __deepcopy__(self, memo: Any) -> "StandIn":
        return self

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A pickle holds a copy of the study, or of the trial as it stands."""
        return _same, (self.__fetch(SNAPSHOT),)

    def __fetch(self, name: str, arguments: Any = None) -> Any:
        line = self.__line or _lines[0]
        reply: Reply = line.ask(Request(line.trial, self.__kind, name, arguments))
        if reply.error:
            raise reply.error
        return StandIn(reply.kind, line) if reply.kind else reply.value

    def __getattr__(self, name: str) -> Any:
        if name == "suggest_categorical":
            # The driver gives the place, since on a worker its choices are not these very objects.
            return lambda name, choices: list(choices)[self.__fetch("suggest_categorical", ((name, choices), {}))]
        if callable(getattr(self.__class__, name, None)):
            return lambda *positional, **named: self.__fetch(name, (positional, named))
        return self.__fetch(name)


class _WithoutTheStudy(cloudpickle.Pickler):  # type: ignore[misc]
    """A function that reaches its study as a global would otherwise work on a copy."""

    def __init__(self, file: io.BytesIO, study: optuna.Study | None) -> None:
        super().__init__(file)
        self.study = study

    def reducer_override(self, value: Any) -> Any:
        if value is self.study:
            return StandIn, ("study",)
        # cloudpickle knows only plain modules, and `optuna.integration` is of a class of its own.
        if isinstance(value, ModuleType) and type(value) is not ModuleType:
            return import_module, (value.__name__,)
        return super().reducer_override(value)


def _fit_to_travel(error: BaseException, text: str) -> BaseException:
    try:
        copy: BaseException = pickle.loads(cloudpickle.dumps(error))
    except Exception:
        copy = RunError(f"{type(error).__name__}: {error}")
    copy.add_note(f"In the worker:\n{text}")
    return copy


class DefineByRun(Function):
    """A candidate is only a trial's number. How the trial came out is told to the task's listener."""

    def __init__(
        self,
        function: Callable[[optuna.Trial], Any],
        study: optuna.Study,
        seed: int,
        device: str,
        catch: tuple[type[Exception], ...],
        collects_garbage: bool,
    ) -> None:
        super().__init__(function, Named({"trial": Int(0, 2**53)}), (Score("score"),), seed, device)
        self.takes_trial, self.catch, self.collects_garbage = False, catch, collects_garbage
        self.study: optuna.Study | None = study
        """None on a worker."""

    def __getstate__(self) -> bytes:
        _WithoutTheStudy(file := io.BytesIO(), self.study).dump(vars(self) | {"study": None})
        return file.getvalue()

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))

    def evaluate(self, batch: Batch) -> Results:
        return super().evaluate(replace(batch, trials=np.array([point["trial"] for point in batch.values])))

    def _ended(self, line: Line) -> Ended:
        try:
            return Ended(line.trial, self.function(StandIn("trial", line)))
        except (optuna.TrialPruned, Pruned):
            return Ended(line.trial, pruned=True)
        except (Exception, SystemExit) as error:
            text, caught = traceback.format_exc(), isinstance(error, self.catch)
            return Ended(line.trial, None, False, error if self.study else _fit_to_travel(error, text), caught, text)

    def _outcome(self, batch: Batch, row: int, trial: Trial | None) -> Outcome:
        _lines.append(line := Line(int(batch.trials[row]), LISTENER.get()))
        try:
            line.ask(self._ended(line))
        finally:
            _lines.remove(line)
        if self.collects_garbage:
            gc.collect()
        return Outcome([math.nan], Detail(pruned=True))
