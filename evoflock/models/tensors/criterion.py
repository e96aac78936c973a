"""The user's loss as the head of a stack, and their metric as its task."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import vmap
from torch.nn import functional

from evoflock.models.stack.heads import Head
from evoflock.models.stack.runtime import computing
from evoflock.models.task import PredictionTask, Target
from evoflock.models.tensors.layout import Layout
from evoflock.search.results import Score
from evoflock.search.space.base import Array

Measure = Callable[[Any, Any], Any]


def cross_entropy(outputs: Tensor, targets: Tensor) -> Tensor:
    return functional.cross_entropy(outputs, targets.long())


def squared_error(outputs: Any, targets: Any) -> Tensor:
    flat = Layout.flat(outputs)
    return functional.mse_loss(flat, Layout.flat(targets).view_as(flat))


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


class _CrossEntropy(OwnLoss):
    def slope(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return outputs.softmax(dim=1).scatter_(1, targets.long(), -1, reduce="add")


class _SquaredError(OwnLoss):
    def slope(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return (outputs - targets).mul_(2 / outputs.shape[1])


def head_for(loss: Measure, outputs: Layout, targets: Layout, truth: Array) -> OwnLoss:
    """The two usual losses have their slopes written out, which for a small module saves a third of a step."""
    is_plain = type(loss) is nn.CrossEntropyLoss and loss.weight is None and not loss.label_smoothing
    is_plain = is_plain and getattr(loss, "reduction", "") == "mean" and getattr(loss, "ignore_index", 0) < 0
    is_one_class = targets.shapes == ((),) and len(outputs.shapes[0]) == 1 and truth.min() >= 0
    if (is_plain or loss in (cross_entropy, functional.cross_entropy)) and is_one_class:
        return _CrossEntropy(loss, outputs, targets)
    is_squared = loss is functional.mse_loss or (type(loss) is nn.MSELoss and loss.reduction == "mean")
    if loss is squared_error or (is_squared and outputs.shapes == targets.shapes):
        return _SquaredError(loss, outputs, targets)
    return OwnLoss(loss, outputs, targets)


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
