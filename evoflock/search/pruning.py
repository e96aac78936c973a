"""Successive halving without messages: a task carries the cutoffs known when it was asked."""

from bisect import insort
from collections import defaultdict
from collections.abc import Sequence

MIN_RIVALS = 6


class Pruner:
    """At steps `after`, `after * factor`, ... only the best one in `factor` goes on."""

    def __init__(self, after: int, factor: int) -> None:
        self.after, self.factor = after, factor
        self._reached: dict[int, list[float]] = defaultdict(list)

    def add(self, curve: Sequence[Sequence[float]]) -> None:
        rung, best = self.after, float("inf")
        for step, value in curve:
            best = min(best, value)
            while step >= rung:
                insort(self._reached[rung], best)
                rung *= self.factor

    def cutoffs(self) -> dict[int, float]:
        return {
            rung: values[(len(values) - 1) // self.factor]
            for rung, values in self._reached.items()
            if len(values) >= MIN_RIVALS
        }
