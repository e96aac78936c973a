"""Running a task, and the executor that does so in the driver's own process."""

import time
import traceback
from collections import deque
from contextlib import nullcontext

from evoflock.cluster import gpus
from evoflock.cluster.threads import limited
from evoflock.search.errors import RunError, is_full_disk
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
            value, fault = task(), None
        except Exception as error:
            value, fault = None, fault_of(error)
        # The task may have taken the error for a candidate's failure, and failed every later one too.
        if trouble := gpus.poisoning():
            value, fault = None, Fault("device", trouble)
        return Done(task, value, fault, worker, time.perf_counter() - began)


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
        if not self._tasks:
            return []
        done = attempt(self._tasks.popleft(), "driver", self._threads)
        if done.fault and done.fault.kind == "device":
            raise RunError(f"{done.fault.message}. This process cannot use the GPU again: resume with --workers 2.")
        return [done]

    def release(self, objective: Objective) -> None:
        pass

    def close(self) -> None:
        pass
