"""Feeds an executor with the tasks of one job, or of many at once."""

import time
from collections import deque
from collections.abc import Iterable
from contextlib import ExitStack, closing
from typing import Any, TypeVar

from evoflock.search.executor import Done, Executor, Fault, Job, Task

T = TypeVar("T")


def drive(executor: Executor, jobs: Iterable[Job[T]]) -> list[T]:
    """Run jobs to their end and give their values. A job starts when those before it leave room."""
    waiting = iter(jobs)
    started: list[Job[T]] = []
    values: dict[Job[T], T] = {}
    owners: dict[Task, Job[T]] = {}
    queue: deque[Task] = deque()

    def advance(job: Job[T], done: Any) -> None:
        try:
            tasks = job.send(done)
        except StopIteration as end:
            values[job] = end.value
        else:
            owners.update(dict.fromkeys(tasks, job))
            queue.extend(tasks)

    with ExitStack() as cleanup:
        while True:
            while executor.room > 0 or not owners:
                if queue:
                    task = queue.popleft()
                    if task.start_by is not None and time.monotonic() > task.start_by:
                        advance(owners.pop(task), Done(task, fault=Fault("expired", "The time was up.")))
                    else:
                        executor.submit(task)
                elif (job := next(waiting, None)) is not None:
                    started.append(cleanup.enter_context(closing(job)))
                    advance(job, None)
                else:
                    break
            if not owners:
                return [values[job] for job in started]
            for done in executor.wait():
                advance(owners.pop(done.task), done)
