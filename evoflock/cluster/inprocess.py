"""The executor that runs tasks in the driver's own process."""

import time
import traceback

from evoflock.search.executor import Done, Fault, Task
from evoflock.search.objective import Objective


def attempt(task: Task, worker: str) -> Done:
    began = time.perf_counter()
    try:
        return Done(task, task(), worker=worker, seconds=time.perf_counter() - began)
    except Exception as error:
        fault = Fault("error", f"{type(error).__name__}: {error}", traceback.format_exc())
        return Done(task, fault=fault, worker=worker, seconds=time.perf_counter() - began)


class InProcess:
    workers = 1

    def __init__(self) -> None:
        self._tasks: list[Task] = []

    @property
    def room(self) -> int:
        return 1 - len(self._tasks)

    def submit(self, task: Task) -> None:
        self._tasks.append(task)

    def wait(self) -> list[Done]:
        return [attempt(self._tasks.pop(0), "driver")] if self._tasks else []

    def release(self, objective: Objective) -> None:
        pass

    def close(self) -> None:
        pass
