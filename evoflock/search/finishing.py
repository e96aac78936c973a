"""How a run ends, where that may differ without changing its scores."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

from evoflock.search.executor import Job, Task, gather


@dataclass(frozen=True)
class Finishing:
    report: bool = True
    """Write report.html, and compute what only it shows."""
    shared: dict[Hashable, Any] = field(default_factory=dict)
    """Baselines by all that decides them. Runs that are given one dict compute each of them once."""

    def gather(self, common: Mapping[Hashable, Task], own: list[Task]) -> Job[tuple[list[Any], list[Any]]]:
        """The values of both kinds of task. A `common` one is run only if no run has finished it before."""
        missing = [key for key in common if key not in self.shared]
        values = yield from gather([*(common[key] for key in missing), *own])
        self.shared.update(zip(missing, values, strict=False))
        return [self.shared[key] for key in common], values[len(missing) :]
