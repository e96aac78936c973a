"""Population-based training (Jaderberg and others, 2017), with all members in step."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

from evoflock.search.errors import InputError, suggest
from evoflock.search.results import Results
from evoflock.search.space.base import Params, Values
from evoflock.search.space.parameters import Choice, Float
from evoflock.search.stints import STRANDED, Stint
from evoflock.search.strategy import Context, StrategySettings
from evoflock.strategies.cube import mirrored
from evoflock.strategies.stints.base import InStints, Paused

INTERVALS = 25
SMALLEST_STEP, LARGEST_STEP = 0.03, 0.2
"""Of a change, as a share of the range. A factor such as 1.2 would need dozens of intervals to cross a log range."""


class PBTSettings(StrategySettings):
    population: int = Field(12, ge=2, le=1000)
    steps: int = Field(ge=1, le=10**9)
    interval: int | None = Field(None, ge=1)
    replaced: float = Field(0.25, gt=0, le=0.5)
    resample: float = Field(0.15, ge=0, le=1)
    mutate: list[str]

    @property
    def stride(self) -> int:
        return self.interval or math.ceil(self.steps / INTERVALS)

    @property
    def planned(self) -> int:
        return self.population * math.ceil(self.steps / self.stride)


class PBT(InStints):
    Settings = PBTSettings

    def __init__(self, context: Context, settings: PBTSettings) -> None:
        super().__init__(context, settings)
        self._members: list[Paused] = []

    @classmethod
    def defaults(cls, space: Any, given: dict[str, Any]) -> dict[str, Any]:
        """A whole number or a choice often sets a shape, which a checkpoint could not follow."""
        super().defaults(space, given)
        for name in given["mutate"] if isinstance(given.get("mutate"), list | tuple) else ():
            if name not in space.free:
                raise InputError(
                    f'strategy.mutate: "{name}" is no parameter that varies. {suggest(str(name), space.free)}'
                )
        return {"mutate": [name for name, each in space.free.items() if isinstance(each, Float)]}

    def _explored(self, params: Params, random: np.random.Generator) -> Params:
        drawn = dict(params)
        for name in self.settings.mutate:
            parameter, share = self.space.free[name], random.random()
            if name in params and not isinstance(parameter, Choice) and random.random() >= self.settings.resample:
                step = random.choice([-1, 1]) * random.uniform(SMALLEST_STEP, LARGEST_STEP)
                share = float(mirrored(np.array(parameter.encode(params[name]) + step)))
            drawn[name] = parameter.decode(np.array([share]))[0]
        return self.space.with_starts([{}], [drawn])[0]  # type: ignore[no-any-return]

    def next_stints(self, round: int) -> list[tuple[Params, Stint]]:
        settings, random = self.settings, self.random(round)
        since, until = round * settings.stride, min(settings.steps, (round + 1) * settings.stride)
        is_last = until == settings.steps
        if not round:
            # A Latin hypercube.
            order, within = random.random((2, settings.population, self.space.size))
            drawn = self.space.decode((order.argsort(axis=0) + within) / settings.population)
            return [(params, Stint(since, until, is_last)) for params in self.with_starts(drawn)]
        count = math.ceil(settings.replaced * settings.population)
        kept, best = self._members[: settings.population - count], self._members[:count]
        copied = [best[at % len(best)] for at in range(settings.population - len(kept))]
        members = [*kept, *(each._replace(params=self._explored(each.params, random)) for each in copied)]
        return [(each.params, Stint(since, until, is_last, each.trial)) for each in members]

    def learn(self, stints: Sequence[Stint], values: Values, results: Results, paused: Sequence[Paused | None]) -> None:
        self.release([member.trial for member in self._members])
        self._members = sorted(filter(None, paused))
        if not self._members:
            self.finished = "budget" if stints[0].is_last and results.eligible.any() else STRANDED
