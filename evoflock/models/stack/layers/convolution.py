"""Causal 1-D convolutions with ReLU, on tensors of shape (members, channels, steps, rows).

With the rows last, a shift in time is a shift of columns, so each tap is one matrix product on a view.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional


class Filters(NamedTuple):
    """One layer's weights, or their gradients."""

    taps: Tensor
    """Shape (members, kernel, filters, channels). The last tap sees the current step."""
    bias: Tensor


def _shifts(x: Tensor, kernel: int, backward: bool) -> list[Tensor]:
    """For each tap, the steps that it sees; or, going back, the steps that saw it."""
    padded = functional.pad(x, (0, 0, 0, kernel - 1) if backward else (0, 0, kernel - 1, 0))
    views = [padded[:, :, tap : tap + x.shape[2]].flatten(2) for tap in range(kernel)]
    return views[::-1] if backward else views


class Convolution:
    def __init__(self, weights: Filters, grads: Filters) -> None:
        self.weights, self.grads, self.kernel = weights, grads, weights.taps.shape[1]

    def forward(self, x: Tensor) -> Tensor:
        taps, self._seen = self.weights.taps.unbind(1), _shifts(x, self.kernel, backward=False)
        result = torch.baddbmm(self.weights.bias[..., None], taps[0], self._seen[0])
        for tap, seen in zip(taps[1:], self._seen[1:], strict=True):
            result.baddbmm_(tap, seen)
        self._result = result.relu_().view(*result.shape[:2], *x.shape[2:])
        return self._result

    def backward(self, slopes: Tensor) -> Tensor:
        """Set the gradients. Gives the slopes before the ReLU."""
        linear: Tensor = torch.ops.aten.threshold_backward(slopes, self._result, 0).contiguous()
        torch.sum(linear, (2, 3), out=self.grads.bias)
        torch.stack([torch.bmm(linear.flatten(2), seen.mT) for seen in self._seen], dim=1, out=self.grads.taps)
        return linear

    def input_slopes(self, linear: Tensor) -> Tensor:
        taps, later = self.weights.taps.mT.unbind(1), _shifts(linear, self.kernel, backward=True)
        result = torch.bmm(taps[0], later[0])
        for tap, slopes in zip(taps[1:], later[1:], strict=True):
            result.baddbmm_(tap, slopes)
        return result.view(*result.shape[:2], *linear.shape[2:])
