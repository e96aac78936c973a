"""Grid search."""

from pydantic import Field

from evoflock.search.results import Results
from evoflock.search.space.base import Values
from evoflock.search.strategy import Context, Strategy, StrategySettings


class GridSettings(StrategySettings):
    steps: int = Field(5, ge=2, le=10_000)


class GridSearch(Strategy):
    Settings = GridSettings
    several_objectives = True
    ahead = 1

    def __init__(self, context: Context, settings: GridSettings) -> None:
        super().__init__(context, settings)
        self._rounds = self.space.grid(settings.steps, settings.population)
        self._next = next(self._rounds)

    def ask(self, round: int) -> Values:
        points, self._next = self._next, next(self._rounds, [])
        if not len(self._next):
            self.finished = "exhausted: every point of the grid was evaluated"
        return points

    def tell(self, round: int, values: Values, results: Results) -> None:
        """It learns nothing."""
