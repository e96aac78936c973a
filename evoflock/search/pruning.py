"""Successive halving. A task carries the cutoffs known when it was asked, or asks the driver as it runs."""

import math
from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from evoflock.search.executor import consult

MIN_RIVALS = 6
"""Cutoffs hold for whole rounds, so they need more evidence than a live answer does."""


def _cutoff(ordered: Sequence[float], factor: int) -> float:
    """The highest of these sorted losses that is among the best one in `factor`."""
    return ordered[(len(ordered) - 1) // factor]


@dataclass(frozen=True)
class Cutoffs:
    """The rungs are the steps `after`, `after * factor`, ... With none given, nothing is pruned."""

    after: float = math.inf
    factor: int = 2
    known: Mapping[float, float] | None = field(default_factory=dict)
    """By rung: how low a learning curve must have been by then. None to ask the task's listener."""
    last_step: float = 0
    """At which every complete trial has ended so far, or 0."""
    complete: int = 0

    def surely_more_after(self, step: float) -> bool:
        return step < self.last_step and self.complete >= 2 * MIN_RIVALS

    def rungs(self, since: float, step: float) -> Iterator[float]:
        rung = self.after
        while rung <= step:
            if rung > since:
                yield rung
            rung *= self.factor

    def prunes(self, since: float, step: float, best: float) -> bool:
        """Whether to stop a candidate that has gone from step `since` to `step`, and whose lowest loss is `best`."""
        return any(
            best > (consult((rung, best)) if self.known is None else self.known.get(rung, math.inf))
            for rung in self.rungs(since, step)
        )

    def among(self, since: float, step: float, rivals: Sequence[float]) -> "Cutoffs":
        """For candidates that run in step, with these lowest losses: they fill in the rungs that have no cutoff yet."""
        if self.known is None or len(rivals) < MIN_RIVALS:
            return self
        own = {rung: _cutoff(sorted(rivals), self.factor) for rung in self.rungs(since, step)}
        return replace(self, known={**own, **self.known}) if own else self


class Pruner:
    """At each rung only the best one in `factor` goes on."""

    def __init__(self, after: int, factor: int) -> None:
        self.live = Cutoffs(after, factor, None)
        self._reached: dict[float, list[float]] = defaultdict(list)
        self._last_steps: Counter[float] = Counter()

    def _cutoff(self, rung: float) -> float:
        return _cutoff(self._reached[rung], self.live.factor)

    def report(self, message: tuple[float, float]) -> float:
        """Take in a candidate's lowest loss at a rung, and give that rung's cutoff."""
        rung, best = message
        insort(self._reached[rung], best)
        return self._cutoff(rung)

    def add(self, curve: Sequence[Sequence[float]]) -> None:
        since, best = 0.0, math.inf
        for step, value in curve:
            best = min(best, value)
            for rung in self.live.rungs(since, step):
                self.report((rung, best))
            since = max(since, step)

    def add_last_step(self, step: float) -> None:
        self._last_steps[step] += 1

    def cutoffs(self) -> Cutoffs:
        known = {rung: self._cutoff(rung) for rung, values in self._reached.items() if len(values) >= MIN_RIVALS}
        last_step = next(iter(self._last_steps)) if len(self._last_steps) == 1 else 0
        return Cutoffs(self.live.after, self.live.factor, known, last_step, self._last_steps.total())
