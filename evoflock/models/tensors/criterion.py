"""The user's loss as the head of a stack, and their metric as its task."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.func import vmap

from evoflock.models.stack.heads import Head
from evoflock.models.stack.runtime import computing
from evoflock.models.task import PredictionTask, Target
from evoflock.models.tensors.layout import Layout
from evoflock.search.results import Score
from evoflock.search.space.base import Array

Measure = Callable[[Any, Any], Any]


class OwnLoss(Head):
    def __init__(self, function: Measure, outputs: Layout, targets: Layout) -> None:
        self.function, self.outputs, self.targets = function, outputs, targets
        self.is_mapped = False

    def of_one(self, outputs: Tensor, targets: Tensor) -> Any:
        """For one member, whose rows are the last axis."""
        return self.function(self.outputs.restored(outputs.mT), self.targets.restored(targets.mT))

    def map_if_possible(self, outputs: Tensor, targets: Tensor) -> None:
        """Try it on a stack of two, from one member's outputs and targets."""
        self.is_mapped = True
        try:
            self.slope(outputs.expand(2, -1, -1), targets.expand(2, -1, -1))
        except Exception:
            self.is_mapped = False

    def _means(self, outputs: Tensor, targets: Tensor) -> Tensor:
        targets = targets.expand(len(outputs), -1, -1)
        if self.is_mapped and len(outputs) > 1:
            return vmap(self.of_one)(outputs, targets)  # type: ignore[no-any-return]
        return torch.stack([self.of_one(*member) for member in zip(outputs, targets, strict=True)])

    def predict(self, outputs: Tensor) -> Tensor:
        return outputs

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Every row has the mean."""
        return self._means(outputs, targets).view(-1, 1, 1).repeat(1, 1, outputs.shape[2])

    def slope(self, outputs: Tensor, targets: Tensor) -> Tensor:
        with torch.enable_grad():
            outputs = outputs.detach().requires_grad_()
            [of_the_mean] = torch.autograd.grad(self._means(outputs, targets).sum(), outputs)
        return of_the_mean * outputs.shape[2]

    def curvature(self, outputs: Tensor) -> Tensor:
        raise NotImplementedError("A user's loss gives no curvature.")


class OwnMetric(PredictionTask):
    """Nothing is made of the module's outputs or of the targets: no probabilities, no scaling and no bounds."""

    def __init__(self, function: Measure, score: Score, outputs: Layout, targets: Layout) -> None:
        super().__init__([Target("target")])
        self.function, self.score, self.metric = function, score, score.name
        self.output_layout, self.target_layout, self.outputs = outputs, targets, outputs.width

    def one_hot(self, truth: Array) -> Array:
        return truth

    def normalised(self, predictions: Array) -> Array:
        return predictions

    def validation_score(self, truth: Array, predictions: Array) -> float:
        with computing(autograd=True):
            outputs, targets = (torch.tensor(np.asarray(each, np.float32)) for each in (predictions, truth))
            return float(self.function(self.output_layout.restored(outputs), self.target_layout.restored(targets)))
