"""Gives the turns: a descent, a search along each gene if that can work, and then CMA-ES and descents with restarts."""

import math
from itertools import count
from typing import Any

import numpy as np
from pydantic import Field
from threadpoolctl import ThreadpoolController

from evoflock.search.results import Results
from evoflock.search.space.base import Values
from evoflock.search.strategy import Context, Strategy, StrategySettings
from evoflock.strategies.portfolio import Search
from evoflock.strategies.portfolio.coordinates import along_each_gene, is_separable
from evoflock.strategies.portfolio.gaussian import Gaussian
from evoflock.strategies.portfolio.modelled_cma import evolve
from evoflock.strategies.portfolio.quasi_newton import descend

FIRST_DESCENT, LATER_DESCENTS = 0.15, 0.1
"""Shares of the evaluations."""
SHORTEST_PLAN = 1000
LATER_STEPS, MOST_TURNS, DOUBLINGS = 30, 240, 8

_threads = ThreadpoolController()


class PortfolioSettings(StrategySettings):
    population: int = Field(4, ge=1, le=10_000)
    """The fewest candidates in a round of CMA-ES."""
    sigma: float = Field(0.2, gt=0, le=1)


class Portfolio(Strategy):
    Settings = PortfolioSettings
    waits = True
    most_genes = 1000

    def __init__(self, context: Context, settings: PortfolioSettings) -> None:
        super().__init__(context, settings)
        self._random = self.random("portfolio")
        self._search = self._turns()
        self._losses: Any = None
        self._spent, self._best, self._lowest = 0, np.full(self.space.size, 0.5), math.inf

    def _turns(self) -> Search[None]:
        size, random, horizon = self.space.size, self._random, max(self.settings.horizon, SHORTEST_PLAN)
        # The user's starting points take these places.
        yield np.vstack([self._best, random.random((max(1, len(self.context.start)), size))])
        steps = int(min(FIRST_DESCENT * horizon / (size + 2), 100 + 10 * size))
        yield from descend(self._best, steps, self._lowest)
        if size > 1 and (yield from is_separable(size, random)):
            joined = yield from along_each_gene(self._best, self._lowest, min(MOST_TURNS, horizon // (2 * size)))
            yield from descend(joined, steps)
        usual, descents_spent = max(self.settings.population, 4 + int(3 * math.log(size))), 0
        for restart in count():
            mean = random.uniform(0.2, 0.8, size) if restart else self._best
            gaussian = Gaussian(mean, self.settings.sigma, usual * 2 ** (restart % DOUBLINGS))
            yield from evolve(gaussian, self.settings.population, random)
            while descents_spent < LATER_DESCENTS * self._spent:
                before = self._spent
                yield from descend(random.random(size), LATER_STEPS)
                descents_spent += self._spent - before

    def ask(self, round: int) -> Values:
        # BLAS gives other last bits with more threads.
        with _threads.limit(limits=1), np.errstate(all="ignore"):
            points = self._search.send(self._losses)
        self._genes = self.space.genes_at(points)
        return self.space.decode(self._genes)

    def tell(self, round: int, values: Values, results: Results) -> None:
        self._losses = losses = results.first_losses
        self._spent += len(losses)
        if losses.min() < self._lowest:
            genes = self.space.encode(values, like=self._genes)
            self._best, self._lowest = self.space.shares_of(genes[losses.argmin()]), losses.min()
