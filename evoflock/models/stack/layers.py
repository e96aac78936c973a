"""Batch norm and dropout over a matrix of shape (units, rows), whichever members the units belong to."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from evoflock.models.stack.activations import Calls

EPSILON, MOMENTUM = 1e-5, 0.1
"""As in `torch.nn.BatchNorm1d`."""
MULTIPLIER = 0x93D765DD - 2**32
"""A good multiplier for a congruential generator modulo 2**32 (Steele and Vigna, 2021)."""


class Norm(NamedTuple):
    """Batch norm's vectors, each with one element a unit."""

    gain: Tensor
    shift: Tensor
    gain_grad: Tensor
    shift_grad: Tensor
    running_mean: Tensor
    running_variance: Tensor
    mean: Tensor
    variance: Tensor

    def evaluation(self, x: Tensor) -> Calls:
        """Normalise `x` in place by the running statistics."""
        scale, offset = torch.empty_like(self.gain), torch.empty_like(self.gain)
        return [
            partial(torch.add, self.running_variance, EPSILON, out=scale),
            scale.rsqrt_,
            partial(scale.mul_, self.gain),
            partial(torch.addcmul, self.shift, self.running_mean, scale, value=-1, out=offset),
            partial(x.mul_, scale[:, None]),
            partial(x.add_, offset[:, None]),
        ]

    def training(self, x: Tensor, y: Tensor, slope: Tensor) -> tuple[Calls, Calls]:
        """Forward from `x`, which is left centred, to `y`; and backward, which overwrites `y`.

        Row sums are products with a vector, since torch's own batch norm is slow on short rows.
        """
        rows = x.shape[1]
        ones, average = x.new_ones(rows), x.new_full((rows,), 1 / rows)
        zero, epsilon = x.new_zeros(()), x.new_full((), EPSILON)
        inverse, scale, scratch = (torch.empty_like(self.gain) for _ in range(3))
        forward: Calls = [
            partial(torch.mv, x, average, out=self.mean),
            partial(x.sub_, self.mean[:, None]),
            partial(torch.linalg.vector_norm, x, dim=1, out=scratch),
            partial(torch.addcmul, zero, scratch, scratch, value=1 / max(1, rows - 1), out=self.variance),
            partial(torch.add, epsilon, self.variance, alpha=(rows - 1) / rows, out=inverse),
            inverse.rsqrt_,
            partial(torch.mul, inverse, self.gain, out=scale),
            partial(torch.mul, x, scale[:, None], out=y),
            partial(y.add_, self.shift[:, None]),
        ]
        backward: Calls = [
            partial(torch.mv, slope, ones, out=self.shift_grad),
            partial(torch.mul, slope, x, out=y),
            partial(torch.mv, y, ones, out=scratch),
            partial(torch.mul, scratch, inverse, out=self.gain_grad),
            partial(torch.mul, self.gain_grad, inverse, out=scratch),
            partial(slope.sub_, self.shift_grad[:, None], alpha=1 / rows),
            partial(slope.addcmul_, x, scratch[:, None], value=-1 / rows),
            partial(slope.mul_, scale[:, None]),
        ]
        return forward, backward


def dropout_mask(noise: Tensor, rates: Tensor, mask: Tensor) -> Calls:
    """Fill `mask` with 0 or 1 / (1 - rate), given one rate a unit.

    Each element of `noise` is its own congruential generator. That is thirty times quicker than torch's
    generator on a CPU, and keeps a member's masks apart from its neighbours.
    """
    bar = ((rates - 0.5) * 2.0**32)[:, None]
    return [
        partial(noise.mul_, noise.new_full((), MULTIPLIER)),
        partial(mask.copy_, noise),
        partial(mask.ge_, bar),
        partial(mask.mul_, (1 / (1 - rates))[:, None]),
    ]
