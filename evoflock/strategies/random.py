"""Random search."""

from typing import Any

import numpy as np

from evoflock.search.results import Results
from evoflock.search.space.base import Array, Space, Values
from evoflock.search.strategy import Population


class Random(Population):
    saved = ()
    several_objectives = True
    ahead = 1

    @classmethod
    def defaults(cls, space: Space, given: dict[str, Any]) -> dict[str, Any]:
        return {"population": space.customs.draws}

    def ask(self, round: int) -> Values:
        return self.space.decode(self.uniform(self.random(round), self.settings.population))

    def tell(self, round: int, values: Values, results: Results) -> None:
        """It learns nothing."""

    def emigrants(self, count: int) -> tuple[Array, Array]:
        return np.empty((0, self.space.size)), np.empty(0)

    def immigrate(self, genes: Array, losses: Array) -> None:
        """It keeps no individuals."""
