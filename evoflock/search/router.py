"""Runs many jobs as one."""

from collections.abc import Iterable
from typing import Any, Self, TypeVar

from evoflock.search.executor import Done, Job, Task

T = TypeVar("T")


class Router:
    """Collects the tasks of its jobs, and resumes each job with its own. On exit it closes those unfinished."""

    def __init__(self) -> None:
        self._owners: dict[Task, Job[Any]] = {}
        self._fresh: list[Task] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for job in self._owners.values():
            job.close()

    def __len__(self) -> int:
        """How many tasks have not ended."""
        return len(self._owners)

    def _advance(self, job: Job[Any], done: Any) -> None:
        try:
            tasks = job.send(done)
        except StopIteration:
            return
        self._owners.update(dict.fromkeys(tasks, job))
        self._fresh += tasks

    def start(self, job: Job[Any]) -> None:
        self._advance(job, None)

    def deliver(self, done: Done) -> None:
        self._advance(self._owners.pop(done.task), done)

    def take(self) -> list[Task]:
        """The tasks that have come up since the last call."""
        fresh, self._fresh = self._fresh, []
        return fresh

    def step(self) -> Job[None]:
        """Inside a job: wait for one task to end."""
        self.deliver((yield self.take()))


def keeping(job: Job[T], values: dict[int, T], at: int) -> Job[None]:
    values[at] = yield from job


def together(jobs: Iterable[Job[T]]) -> Job[list[T]]:
    """Run jobs side by side, and give their values in order."""
    values: dict[int, T] = {}
    with Router() as router:
        for at, job in enumerate(jobs):
            router.start(keeping(job, values, at))
        while router:
            yield from router.step()
    return [values[at] for at in sorted(values)]
