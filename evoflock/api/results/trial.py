"""One finished trial, as users' code sees it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class FinishedTrial:
    number: int
    status: str
    """One of complete, pruned, infeasible and failed."""
    params: Any
    """A dict, or an array for a vector space."""
    scores: Mapping[str, float]
    """By name. NaN where there is none."""
    metrics: Mapping[str, Any]
    """What else the function returned."""
    reports: Sequence[tuple[float, float]]
    """Pairs of step and value. Those of a model are its validation loss."""
    error: str | None

    @property
    def score(self) -> float:
        """The first, if there are several."""
        return next(iter(self.scores.values()))
