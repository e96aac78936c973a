"""The calls of `optimize` that a script makes. Run again after a kill, it passes over those that had ended."""

from itertools import groupby
from typing import Any

from evoflock.api.study.call import Mark


class Script:
    def __init__(self, killed: Mark | None = None) -> None:
        self._made: list[int | None] = []
        self._expected: list[int | None] = []
        if killed:
            ended = [n_trials for n_trials, times in killed["earlier_calls"] for _ in range(times)]
            self._expected = [*ended, killed["n_trials"]]

    @property
    def is_catching_up(self) -> bool:
        """Whether it has so far only repeated calls that came before the killed one."""
        return len(self._made) < len(self._expected) and self._made == self._expected[: len(self._made)]

    @property
    def has_caught_up(self) -> bool:
        """Whether its latest call is the killed one."""
        return self._made == self._expected

    def call(self, n_trials: int | None) -> list[list[Any]]:
        """Gives the earlier calls, as a mark holds them."""
        earlier = [[each, len(list(run))] for each, run in groupby(self._made)]
        self._made.append(n_trials)
        return earlier
