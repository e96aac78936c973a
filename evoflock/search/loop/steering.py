"""Ends a search before its budget: at a score, for lack of progress, or when a listener says so."""

import math
from collections.abc import Callable, Collection

import numpy as np

from evoflock.search.loop.tally import Tally
from evoflock.search.results import COMPLETE, Batch, Results, Score

Listener = Callable[[Batch, Results, bool], None]
"""Is given one candidate at a time, and whether it is news."""


class Steering:
    def __init__(self, score: Score, stop_score: float | None = None, patience: int | None = None) -> None:
        self._stop_score, self._patience = stop_score, patience
        self._goal = -math.inf if stop_score is None else score.as_loss(stop_score)
        self._lowest, self._stale, self._looked_at = math.inf, 0, 0
        self._earlier: set[int] = set()
        self._inherited: Collection[int] = ()
        self.listener: Listener | None = None
        self.reason: str | None = None
        """Set it to end the search."""

    @property
    def is_needed(self) -> bool:
        return bool(self.listener or self._patience or self._stop_score is not None)

    def go_on_from(self, counted: Collection[int], inherited: Collection[int]) -> None:
        """Trials that an earlier start counted are counted again, but are no news and are never cut off."""
        self._earlier, self._inherited = {*counted, *inherited}, inherited

    def _judge(self, loss: float, evaluations: int) -> None:
        self._stale = 0 if loss < self._lowest else self._stale + evaluations
        self._lowest = min(self._lowest, loss)
        if self._earlier or self.reason:
            return
        if self._lowest <= self._goal:
            self.reason = f"stopped: the score reached {self._stop_score:g}"
        elif self._patience and self._stale >= self._patience:
            self.reason = f"stopped: {self._patience} evaluations in a row brought no progress"

    def take(self, batch: Batch, results: Results) -> int:
        """Go through results in the order in which they count. Gives how many of them come before the end."""
        for row, trial in enumerate(batch.trials.tolist()):
            is_news = trial not in self._earlier
            self._earlier.discard(trial)
            loss = results.losses[row, 0] if results.statuses[row] == COMPLETE else math.inf
            self._judge(loss, int(trial not in self._inherited))
            if self.listener:
                self.listener(batch.take([row]), results.take([row]), is_news)
            if self.reason:
                return row + 1
        return len(batch)

    def look(self, tally: Tally) -> None:
        """For islands, which hand in whole generations: the listener is given the best candidate so far."""
        leaders = tally.leaders
        if len(leaders) and (new := tally.evaluations - self._looked_at) > 0:
            self._looked_at = tally.evaluations
            self._judge(leaders.losses[0], new)
            if self.listener:
                best = Results(leaders.losses[:1, None], np.zeros(1))
                self.listener(Batch(leaders.trials[:1], leaders.values[:1]), best, True)
