"""The third protocol: an executor runs pure tasks on workers."""

import time
from collections.abc import Callable, Generator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias, TypeVar

from evoflock.search.errors import RunError

T = TypeVar("T")

LISTENER: ContextVar[Callable[[Any], Any]] = ContextVar("listener")
"""While a task runs: its `listener`, or on a worker a function that calls it and waits for the answer."""


@dataclass(frozen=True, eq=False)
class Task:
    """The call `function(objective, *args)`. It is pure, so a lost task is simply run again."""

    objective: Any
    """Workers keep it, with its data, from one task to the next."""
    function: Callable[..., Any]
    args: tuple[Any, ...] = ()
    timeout_s: float | None = None
    start_by: float | None = None
    """On the driver's `time.monotonic` clock. A task that is still queued then has expired."""
    followers: float = 0
    """About how many tasks of this size the workflow has still to run."""
    listener: Callable[[Any], Any] | None = None
    """Answers the running task's messages, on the driver. A task that has one is not pure."""
    is_wanted: Callable[[], bool] | None = None
    """Asked on the driver. A task that is no longer wanted when its turn comes has expired."""

    @property
    def has_expired(self) -> bool:
        is_late = self.start_by is not None and time.monotonic() > self.start_by
        return is_late or bool(self.is_wanted and not self.is_wanted())

    def __call__(self) -> Any:
        return self.function(self.objective, *self.args)


@dataclass(frozen=True, eq=False)
class Vacancy(Task):
    """Stands for a task that is not yet decided. It is never run, and ends as soon as a worker is free."""

    function: Callable[..., Any] = id


def consult(message: Any) -> Any:
    """From inside a task: the answer of its listener."""
    return LISTENER.get()(message)


class Fault(NamedTuple):
    """Why a task has no value. A lost worker is no fault: the executor runs that task again."""

    kind: Literal["error", "crash", "timeout", "memory", "disk", "device", "expired"]
    message: str
    traceback: str = ""


EXPIRED = Fault("expired", "The time was up.")
DEATHS_TO_BLAME = 2
"""A task is taken to have crashed when this many workers on living nodes have died under it."""


def crashed(deaths: int, last: Fault | None = None) -> Fault:
    """`last` is the fault of the device, if that is what ended the worker."""
    return Fault("crash", f"Its worker died, {deaths} times in a row." + (f" {last.message}" if last else ""))


def timed_out(seconds: float) -> Fault:
    return Fault("timeout", f"It was stopped after trial_timeout, {seconds:g} s.")


@dataclass(frozen=True)
class Done:
    task: Task
    value: Any = None
    fault: Fault | None = None
    worker: str = ""
    seconds: float = 0.0

    def result(self) -> Any:
        """The value of a task that the run cannot do without."""
        if self.fault:
            raise RunError(f"{self.fault.message}\n{self.fault.traceback}".strip())
        return self.value


class Executor(Protocol):
    @property
    def workers(self) -> int:
        """How many tasks can run at once, at present."""

    @property
    def room(self) -> int:
        """How many more tasks it wants now."""

    def submit(self, task: Task) -> None: ...

    def wait(self) -> list[Done]:
        """Block until a task has ended or there is more room."""

    def release(self, objective: Any) -> None:
        """No more tasks of this objective will come."""

    def close(self) -> None:
        """Stop every process that this executor started."""


Workflow: TypeAlias = Generator[Sequence[Task], Done, T]
"""Work on the driver. It yields the tasks that can start now, and is resumed with one that has ended."""


def gather(tasks: Sequence[Task]) -> Workflow[list[Any]]:
    """Run tasks side by side, and give their values in order."""
    values: dict[Task, Any] = {}
    while len(values) < len(tasks):
        done = yield () if values else tasks
        values[done.task] = done.result()
    return [values[task] for task in tasks]
