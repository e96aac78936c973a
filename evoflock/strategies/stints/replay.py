"""Trains once more along the schedule that a run found."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field

from evoflock.search.results import Results
from evoflock.search.settings import Settings
from evoflock.search.space.base import Params, Values
from evoflock.search.stints import STRANDED, Stint
from evoflock.search.strategy import Context, StrategySettings
from evoflock.strategies.stints.base import InStints, Paused


class Period(Settings):
    until: int = Field(ge=1)
    params: dict[str, Any]
    trial: int | None = Field(None, ge=0)
    """With the same seed, it then draws what that trial drew."""


class ReplaySettings(StrategySettings):
    schedule: list[Period] = Field(min_length=1)

    @property
    def planned(self) -> int:
        return len(self.schedule)


class Replay(InStints):
    Settings = ReplaySettings

    def __init__(self, context: Context, settings: ReplaySettings) -> None:
        super().__init__(context, settings)
        starts = self.space.starting_points([period.params for period in settings.schedule])
        self._points = self.space.with_starts([{}] * len(starts), starts)

    def next_stints(self, round: int) -> list[tuple[Params, Stint]]:
        schedule = self.settings.schedule
        since, parent = (schedule[round - 1].until, round - 1) if round else (0, None)
        stint = Stint(since, schedule[round].until, round + 1 == len(schedule), parent, schedule[round].trial)
        return [(self._points[round], stint)]

    def learn(self, stints: Sequence[Stint], values: Values, results: Results, paused: Sequence[Paused | None]) -> None:
        self.release([stint.parent for stint in stints if stint.parent is not None])
        if not paused[0]:
            self.finished = "budget" if stints[0].is_last and results.eligible.any() else STRANDED
