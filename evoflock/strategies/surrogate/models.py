"""The Gaussian processes of a history: of each loss, of each condition, and of the loss near the best trial.

All depend only on the trials so far, so a resume need not fit the earlier ones again.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from evoflock.search.space.base import Array
from evoflock.strategies.surrogate.history import History
from evoflock.strategies.surrogate.process import Process, Shape, Warp, fit_shape

GROWTH, MOST_GROWTH = 0.12, 64
"""A shape is fitted again when the trials have grown by this share, or by so many."""
JITTER = 0.25
"""Each round draws its lengths around the fitted ones, so that no mistake of one fit lasts."""
ROUGH = -3.0
"""A loss with more than this log of noise has nothing for a local model to find."""
NEIGHBOURS, NEIGHBOURS_A_GENE, TRUSTED = 10, 5, 0.7


class LossModel(NamedTuple):
    process: Process
    warp: Warp
    shape: Shape
    best: float
    """The lowest output of a feasible trial."""


class LocalModel(NamedTuple):
    model: LossModel
    reach: Array
    """For each feature, how far from the best trial it is trusted."""


def _loss_model(history: History, losses: Array, owners: Array, shape: Shape) -> LossModel:
    known = ~np.isnan(losses)
    warp = Warp(losses[known])
    outputs = np.log(warp.shifted(losses[known], shape.offset))
    process = Process(history.features[known], owners, outputs, shape)
    # Where a trial failed there is nothing left to learn.
    process.believe(history.features[~known])
    return LossModel(process, warp, shape, outputs[history.feasible[known]].min())


def _varies(values: Array) -> bool:
    return len(np.unique(values[~np.isnan(values)])) > 1


class Models:
    def __init__(self, history: History, owners: Array, limit: int, random: Callable[..., np.random.Generator]) -> None:
        self.history, self.owners, self._limit, self._random = history, owners, limit, random
        self._shapes: dict[tuple[bool, int], tuple[int, Shape]] = {}

    def remembered(self, count: int) -> History:
        """Of the first so many trials."""
        return self.history.take(slice(count)).remembered(self._limit, self._random("history", count))

    def _shape(self, is_loss: bool, column: int) -> Shape:
        """As it was when the trials last reached one of a fixed series of counts."""
        told, count = len(self.history), 1
        while (later := count + min(MOST_GROWTH, max(1, int(count * GROWTH)))) <= told:
            count = later
        for fitted_on in (count, told):
            if self._shapes.get((is_loss, column), (0,))[0] == fitted_on:
                break
            history = self.remembered(fitted_on)
            table = history.final_losses() if is_loss else history.conditions()
            if _varies(values := table[:, column]):
                known = ~np.isnan(values)
                shape = fit_shape(history.features[known], self.owners, values[known], warped=is_loss)
                self._shapes[is_loss, column] = fitted_on, shape
                break
        return self._shapes[is_loss, column][1]

    def of_losses(self, history: History, random: np.random.Generator) -> list[LossModel]:
        """None while nothing is feasible, or while a loss has had only one value."""
        table = history.final_losses()
        if not (history.feasible & ~np.isnan(table[:, 0])).any() or not all(map(_varies, table.T)):
            return []
        models = []
        for column, losses in enumerate(table.T):
            shape = self._shape(True, column)
            drawn = shape._replace(lengths=shape.lengths + JITTER * random.normal(size=len(shape.lengths)))
            models.append(_loss_model(history, losses, self.owners, drawn))
        return models

    def of_conditions(self, history: History) -> dict[int, Process]:
        """By column, of those that some trials have broken."""
        processes = {}
        for column, values in enumerate(history.conditions().T):
            if (values > 0).any() and _varies(values):
                known, shape = ~np.isnan(values), self._shape(False, column)
                processes[column] = Process(history.features[known], self.owners, values[known], shape)
        return processes

    def near_the_best(self, shape: Shape) -> LocalModel | None:
        """Fitted to the best trial's neighbours alone, it finds digits that the whole process takes for noise."""
        if shape.noise > ROUGH:
            return None
        history, losses = self.history, self.history.final_losses()[:, 0]
        # Genes that matter little may lie up to five times as far.
        stretch = np.exp(shape.lengths - shape.lengths.min()).clip(max=5)
        offsets = history.features - history.features[history.leaders()[0]]
        apart = np.linalg.norm(offsets / stretch[self.owners], axis=1)
        scored = np.flatnonzero(~np.isnan(losses))
        count = min(NEIGHBOURS + NEIGHBOURS_A_GENE * len(stretch), self._limit, 2 * len(scored) // 3)
        near = scored[apart[scored].argsort(kind="stable")[:count]]
        if count < NEIGHBOURS or not _varies(losses[near]) or not history.feasible[near].any() or not apart[near[-1]]:
            return None
        radii = apart[near[-1]] * stretch
        local = fit_shape(history.features[near], self.owners, losses[near], warped=True, widths=2 * radii)
        model = _loss_model(history.take(near), losses[near], self.owners, local)
        return LocalModel(model, TRUSTED * radii[self.owners])
