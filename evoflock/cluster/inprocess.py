"""Running a task, and the executor that does so in the driver's own process."""

import time
import traceback
from collections import deque
from contextlib import nullcontext

from evoflock.cluster.threads import limited
from evoflock.search.errors import is_full_disk
from evoflock.search.executor import LISTENER, Done, Fault, Task
from evoflock.search.objective import Objective


def fault_of(error: BaseException) -> Fault:
    # Torch has a class for a full GPU, but only words for a full machine.
    full = type(error).__name__ == "OutOfMemoryError" or "DefaultCPUAllocator" in str(error)
    message = f"{type(error).__name__}: {error}"
    if is_full_disk(error):
        return Fault("disk", str(error))
    return Fault("memory" if full or isinstance(error, MemoryError) else "error", message, traceback.format_exc())


def attempt(task: Task, worker: str, threads: int | None) -> Done:
    """Without `threads`, the task has those of its process."""
    if task.listener:
        LISTENER.set(task.listener)
    with limited(threads) if threads else nullcontext():
        began = time.perf_counter()
        try:
            return Done(task, task(), worker=worker, seconds=time.perf_counter() - began)
        except Exception as error:
            return Done(task, fault=fault_of(error), worker=worker, seconds=time.perf_counter() - began)


class InProcess:
    """It cannot stop a task that hangs, nor outlive one that crashes."""

    workers = 1

    def __init__(self, threads: int | None = 1) -> None:
        self._threads = threads
        self._tasks: deque[Task] = deque()

    @property
    def room(self) -> int:
        return 1 - len(self._tasks)

    def submit(self, task: Task) -> None:
        self._tasks.append(task)

    def wait(self) -> list[Done]:
        return [attempt(self._tasks.popleft(), "driver", self._threads)] if self._tasks else []

    def release(self, objective: Objective) -> None:
        pass

    def close(self) -> None:
        pass
