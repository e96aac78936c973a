"""Feeds an executor with the tasks of one workflow, or of many at once."""

import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import TypeVar

from evoflock.search.executor import EXPIRED, Done, Executor, Task, Vacancy, Workflow
from evoflock.search.loop.router import Router, keeping

T = TypeVar("T")

IDLE_AFTER_S, IDLE_BELOW = 3.0, 0.6


class _Occupancy:
    """Calls `idle` once, with the workers and the share of them in use, if a search leaves many without a task."""

    def __init__(self, idle: Callable[[int, float], None] | None) -> None:
        self.idle = idle
        self.waited = self.used = 0.0

    def add(self, seconds: float, tasks: int, workers: int) -> None:
        if self.idle and workers > 1:
            self.waited += seconds
            self.used += seconds * min(1, tasks / workers)
            if self.waited > IDLE_AFTER_S and self.used < IDLE_BELOW * self.waited:
                self.idle(workers, self.used / self.waited)
                self.idle = None


def drive(
    executor: Executor, workflows: Iterable[Workflow[T]], idle: Callable[[int, float], None] | None = None
) -> list[T]:
    """Run workflows to their end and give their values. A workflow starts when those before it leave room."""
    values: dict[int, T] = {}
    waiting = (keeping(workflow, values, at) for at, workflow in enumerate(workflows))
    queue: deque[Task] = deque()
    occupancy, followers = _Occupancy(idle), 0.0
    with Router() as router:
        while True:
            while executor.room > 0 or not router:
                queue.extend(router.take())
                if not queue:
                    if (workflow := next(waiting, None)) is None:
                        break
                    router.start(workflow)
                elif isinstance(queue[0], Vacancy):
                    if len(router) - len(queue) >= max(1, executor.workers):
                        break
                    router.deliver(Done(queue.popleft()))
                elif (task := queue.popleft()).has_expired:
                    router.deliver(Done(task, fault=EXPIRED))
                else:
                    executor.submit(task)
                    followers = task.followers
            if not router:
                return [values[at] for at in sorted(values)]
            began, workers = time.monotonic(), executor.workers
            ended = executor.wait()
            # At the end of a search idle workers are no one's fault.
            if followers >= 1:
                occupancy.add(time.monotonic() - began, len(router), workers)
            for done in ended:
                router.deliver(done)
