"""What strategies that keep a population of individuals have in common."""

from abc import abstractmethod
from typing import Any

import numpy as np

from evoflock.search.results import Results
from evoflock.search.space.base import Array, Space, Values
from evoflock.search.strategy import Context, Population


class Individuals(Population):
    """`genes` has a row for each individual, best first. A failed individual's loss is infinite."""

    saved = ("genes", "losses")
    evolves = True

    def __init__(self, context: Context, settings: Any) -> None:
        super().__init__(context, settings)
        self.genes: Array = np.empty((0, self.space.size))
        self.losses: Array = np.empty(0)
        self._children, self._child_losses = self.genes, self.losses

    @classmethod
    def defaults(cls, space: Space, given: dict[str, Any]) -> dict[str, Any]:
        return {"population": space.customs.population}

    def first(self, random: np.random.Generator) -> Array:
        """The first generation."""
        return self.uniform(random, self.settings.population)

    @abstractmethod
    def breed(self, round: int, random: np.random.Generator) -> tuple[Array, Array]:
        """New genes, and for each row the individual that it was made from."""

    @abstractmethod
    def replace(self, children: Array, losses: Array) -> tuple[Array, Array]:
        """The genes and losses of the next generation."""

    def ask(self, round: int) -> Values:
        random = self.random(round)
        # While every individual has failed, there is nothing worth breeding from.
        self._afresh = np.isinf(self.losses).all()
        children, parents = (self.first(random), None) if self._afresh else self.breed(round, random)
        if np.isnan(children).any():
            children = np.where(np.isnan(children), self.uniform(random, len(children)), children)
        self._children = np.minimum(np.maximum(children, self.space.low), self.space.high)
        self._child_losses = np.full(len(children), np.nan)
        if parents is not None:
            # A child that equals its parent keeps its loss, and is not scored again.
            same = (children == self.genes[parents]).all(axis=1)
            self._children[same], self._child_losses[same] = children[same], self.losses[parents[same]]
        return self.space.decode(self._children[np.isnan(self._child_losses)])

    def tell(self, round: int, values: Values, results: Results) -> None:
        children, child_losses = self._children, self._child_losses
        new = np.flatnonzero(np.isnan(child_losses))
        children[new] = self.space.encode(values, like=children[new])
        child_losses[new] = results.first_losses
        self._keep(*((children, child_losses) if self._afresh else self.replace(children, child_losses)))

    def _keep(self, genes: Array, losses: Array) -> None:
        order = np.argsort(losses, kind="stable")[: self.settings.population]
        self.genes, self.losses = genes[order], losses[order]

    def emigrants(self, count: int) -> tuple[Array, Array]:
        return self.genes[:count], self.losses[:count]

    def immigrate(self, genes: Array, losses: Array) -> None:
        """Immigrants take the places of the worst individuals."""
        staying = max(1, len(self.genes) - len(genes))
        self._keep(np.concatenate([self.genes[:staying], genes]), np.concatenate([self.losses[:staying], losses]))

    def generation(self) -> dict[str, float]:
        """`diversity` is the genes' mean standard deviation, as a share of their range."""
        offsets = self.genes - self.genes[0]
        variances = np.einsum("ij,ij->j", offsets, offsets) / len(offsets) - offsets.mean(axis=0) ** 2
        diversity = (np.sqrt(variances.clip(0)) / (self.space.high - self.space.low)).mean()
        return self.loss_columns(self.losses) | {"diversity": diversity}
