"""Grid search."""

from itertools import islice, product
from typing import Any

import numpy as np
from pydantic import Field

from evoflock.search.space import Array, Named, Values
from evoflock.search.strategy import Context, Strategy, StrategySettings


class GridSettings(StrategySettings):
    steps: int = Field(5, ge=2, le=10_000)


class Grid(Strategy):
    Settings = GridSettings
    several_objectives = True
    ahead = 1

    def __init__(self, context: Context, settings: GridSettings) -> None:
        super().__init__(context, settings)
        space = self.space
        self._points: Any = (
            space.points(settings.steps)
            if isinstance(space, Named)
            else product(*np.linspace(space.low, space.high, settings.steps).T)
        )
        self._next = list(islice(self._points, settings.population))

    def ask(self, round: int) -> Values:
        points, self._next = self._next, list(islice(self._points, self.settings.population))
        if not self._next:
            self.finished = "exhausted: every point of the grid was evaluated"
        return points if isinstance(self.space, Named) else np.array(points)

    def tell(self, round: int, values: Values, losses: Array) -> None:
        """It learns nothing."""
