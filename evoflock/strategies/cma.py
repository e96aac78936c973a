"""DEAP's CMA-ES, with bounds and with restarts that double the population (IPOP)."""

import math
from typing import Any

import numpy as np
from deap import cma
from pydantic import Field
from threadpoolctl import ThreadpoolController

from evoflock.search.results import Results
from evoflock.search.space.base import Array, Space, Values
from evoflock.search.strategy import Context, PopulationSettings
from evoflock.strategies.cube import mirrored
from evoflock.strategies.distribution import Distribution

_threads = ThreadpoolController()


class CMASettings(PopulationSettings):
    population: int = Field(12, ge=4, le=10_000)
    sigma: float = Field(0.25, gt=0, le=1)
    doublings: int = Field(4, ge=0, le=10)


class _Sample(np.ndarray):
    """What `deap.cma` takes for an individual. It only sorts by `fitness`, highest first."""

    fitness: float


class CMA(Distribution):
    """It samples in the unit cube, whose faces are mirrors."""

    Settings = CMASettings
    saved = ("distribution", "restarts", "best_genes", "best_loss", "run_loss", "stale")
    most_genes = 1000
    """Every generation decomposes a matrix of this order."""

    def __init__(self, context: Context, settings: CMASettings) -> None:
        super().__init__(context, settings)
        self.distribution: dict[str, Any] | None = None
        self.restarts = self.stale = 0
        self.run_loss = math.inf

    @classmethod
    def defaults(cls, space: Space, given: dict[str, Any]) -> dict[str, Any]:
        return {"population": 2 * (4 + int(3 * math.log(space.size)))}

    @property
    def largest_round(self) -> int:
        return int(self.settings.population * 2**self.settings.doublings)

    def _deap(self, random: np.random.Generator, first: bool) -> Any:
        if self.distribution is None:
            size = min(self.largest_round, self.settings.population * 2**self.restarts)
            centre = random.uniform(0.2, 0.8, self.space.size)
            if first and self.context.start and not self.settings.as_in_first_release:
                centre = self.at_start(centre)
            return cma.Strategy(centre, self.settings.sigma, lambda_=size)
        restored = object.__new__(cma.Strategy)
        vars(restored).update(self.distribution)
        return restored

    def ask(self, round: int) -> Values:
        random = self.random(round)
        # BLAS gives other last bits with more threads.
        with _threads.limit(limits=1):
            self._now = now = self._deap(random, first=not round)
            self._samples = now.centroid + now.sigma * random.normal(size=(now.lambda_, now.dim)) @ now.BD.T
        low, high = self.space.low, self.space.high
        self._genes = (low + (high - low) * mirrored(self._samples)).clip(low, high)
        return self.space.decode(self._genes)

    def tell(self, round: int, values: Values, results: Results) -> None:
        now = self._now
        self._losses = losses = results.first_losses
        genes = self.space.encode(values, like=self._genes)
        moved = (genes != self._genes).any(axis=1)
        self._samples[moved] = (genes[moved] - self.space.low) / (self.space.high - self.space.low)
        samples = [row.view(_Sample) for row in self._samples]
        for sample, loss in zip(samples, losses, strict=True):
            sample.fitness = -loss
        with _threads.limit(limits=1), np.errstate(all="ignore"):
            now.update(samples)
        self.distribution = {
            k: np.ascontiguousarray(v) if isinstance(v, np.ndarray) else v for k, v in vars(now).items()
        }
        self.notice(genes, losses)
        self.stale = 0 if losses.min() < self.run_loss else self.stale + 1
        self.run_loss = min(self.run_loss, float(losses.min()))
        healthy = 1e-12 < now.sigma * now.diagD[-1] < 1e3 and now.cond < 1e7
        if self.run_loss == math.inf:
            # All have failed, so it looks elsewhere.
            self.distribution, self.stale = None, 0
        elif not healthy or self.stale > 20 + 30 * now.dim / now.lambda_:
            self.distribution, self.run_loss, self.stale, self.restarts = None, math.inf, 0, self.restarts + 1

    def move_to(self, shares: Array) -> None:
        if self.distribution:
            self.distribution = self.distribution | {"centroid": shares}

    def generation(self) -> dict[str, float]:
        return self.loss_columns(self._losses) | {"sigma": self._now.sigma, "restarts": self.restarts}
