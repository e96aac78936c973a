"""Output functions with their losses. Outputs and targets have shape (members, outputs, rows)."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor
from torch.nn import functional


class Head(ABC):
    @abstractmethod
    def predict(self, outputs: Tensor) -> Tensor:
        """Probabilities, or values on the scale of the targets."""

    @abstractmethod
    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """The loss of each output. A row's loss is their sum."""

    @abstractmethod
    def slope(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """The derivative of `loss`, as a new tensor."""

    @abstractmethod
    def curvature(self, outputs: Tensor) -> Tensor:
        """The diagonal of the Gauss-Newton estimate of the second derivative."""

    def smoothed(self, targets: Tensor, shares: Tensor) -> Tensor:
        """With these shares spread evenly over the classes. Numbers stay as they are."""
        return targets


class Squared(Head):
    def predict(self, outputs: Tensor) -> Tensor:
        return outputs

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return (self.predict(outputs) - targets).square_()

    def slope(self, outputs: Tensor, targets: Tensor) -> Tensor:
        error = self.predict(outputs) - targets
        return error.add_(error)

    def curvature(self, outputs: Tensor) -> Tensor:
        return torch.full_like(outputs, 2.0)


class SoftplusSquared(Squared):
    def predict(self, outputs: Tensor) -> Tensor:
        return functional.softplus(outputs)

    def slope(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return super().slope(outputs, targets).mul_(outputs.sigmoid())

    def curvature(self, outputs: Tensor) -> Tensor:
        return 2 * outputs.sigmoid().square()


class Logistic(Head):
    def predict(self, outputs: Tensor) -> Tensor:
        return outputs.sigmoid()

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return functional.softplus(outputs).addcmul_(outputs, targets, value=-1)

    def slope(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return self.predict(outputs).sub_(targets)

    def curvature(self, outputs: Tensor) -> Tensor:
        p = self.predict(outputs)
        return p * (1 - p)

    def smoothed(self, targets: Tensor, shares: Tensor) -> Tensor:
        return targets.lerp(targets.new_full((), 0.5), shares)


class Softmax(Logistic):
    def predict(self, outputs: Tensor) -> Tensor:
        return outputs.softmax(dim=1)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return outputs.log_softmax(dim=1).mul_(targets).neg_()

    def smoothed(self, targets: Tensor, shares: Tensor) -> Tensor:
        return targets.lerp(targets.new_full((), 1 / targets.shape[1]), shares)


class Arctan(Head):
    """Log-likelihood of p = arctan(z) / pi + 1/2 (reconstructed from the paper)."""

    def predict(self, outputs: Tensor) -> Tensor:
        # This form keeps its precision in the lower tail.
        return torch.atan2(outputs.new_ones(()), -outputs).div_(math.pi)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return self.predict(outputs * (2 * targets - 1)).log_().neg_()

    def _density(self, outputs: Tensor) -> Tensor:
        return outputs.square().add_(1).mul_(math.pi).reciprocal_()

    def slope(self, outputs: Tensor, targets: Tensor) -> Tensor:
        sign = 2 * targets - 1
        return self._density(outputs).div_(self.predict(outputs * sign)).mul_(sign).neg_()

    def curvature(self, outputs: Tensor) -> Tensor:
        return self._density(outputs).square_() / (self.predict(outputs) * self.predict(-outputs))
