"""Runs many workflows as one."""

from collections.abc import Iterable
from typing import Any, Self, TypeVar

from evoflock.search.executor import Done, Task, Workflow

T = TypeVar("T")


class Router:
    """Collects the tasks of its workflows, and resumes each with its own. On exit it closes those unfinished."""

    def __init__(self) -> None:
        self._owners: dict[Task, Workflow[Any]] = {}
        self._fresh: list[Task] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for workflow in self._owners.values():
            workflow.close()

    def __len__(self) -> int:
        """How many tasks have not ended."""
        return len(self._owners)

    def _advance(self, workflow: Workflow[Any], done: Any) -> None:
        try:
            tasks = workflow.send(done)
        except StopIteration:
            return
        self._owners.update(dict.fromkeys(tasks, workflow))
        self._fresh += tasks

    def start(self, workflow: Workflow[Any]) -> None:
        self._advance(workflow, None)

    def deliver(self, done: Done) -> None:
        self._advance(self._owners.pop(done.task), done)

    def take(self) -> list[Task]:
        """The tasks that have come up since the last call."""
        fresh, self._fresh = self._fresh, []
        return fresh

    def step(self) -> Workflow[None]:
        """Inside a workflow: wait for one task to end."""
        self.deliver((yield self.take()))


def keeping(workflow: Workflow[T], values: dict[int, T], at: int) -> Workflow[None]:
    values[at] = yield from workflow


def together(workflows: Iterable[Workflow[T]]) -> Workflow[list[T]]:
    """Run workflows side by side, and give their values in order."""
    values: dict[int, T] = {}
    with Router() as router:
        for at, workflow in enumerate(workflows):
            router.start(keeping(workflow, values, at))
        while router:
            yield from router.step()
    return [values[at] for at in sorted(values)]
