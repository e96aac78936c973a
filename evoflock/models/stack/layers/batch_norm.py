"""Batch norm. Row sums are products with a vector, since torch's own batch norm is slow on short rows."""

from functools import partial

import torch

from evoflock.models.stack.flat import span
from evoflock.models.stack.layers.layer import Calls, Layer, Program, Site
from evoflock.models.stack.network import Stack

EPSILON, MOMENTUM = 1e-5, 0.1
"""As in `torch.nn.BatchNorm1d`."""


class BatchNorm(Layer):
    def __init__(self, stack: Stack, site: Site) -> None:
        super().__init__(stack, site)
        self.gains = site.add_vectors(stack.weights, "gain", centre=1)
        self.shifts = site.add_vectors(stack.weights, "shift", centre=0)
        self.means = site.add_vectors(stack.statistics, "mean", centre=0)
        self.variances = site.add_vectors(stack.statistics, "variance", centre=1)

    def compile(self, program: Program) -> None:
        (self._by_the_batch if program.training else self._by_running_statistics)(program)

    def _by_running_statistics(self, program: Program) -> None:
        gain, shift = (span(slots, self.stack.weights.values) for slots in (self.gains, self.shifts))
        mean, variance = (span(slots, self.stack.statistics.values) for slots in (self.means, self.variances))
        x, scale, offset = program.values, torch.empty_like(gain), torch.empty_like(gain)
        forward: Calls = [
            partial(torch.add, variance, EPSILON, out=scale),
            scale.rsqrt_,
            partial(scale.mul_, gain),
            partial(torch.addcmul, shift, mean, scale, value=-1, out=offset),
            partial(x.mul_, scale[:, None]),
            partial(x.add_, offset[:, None]),
        ]
        program.extend(self.site, forward, [], x)

    def _by_the_batch(self, program: Program) -> None:
        """Forward from `x`, which is left centred, to `y`; and backward, which overwrites `y`."""
        gain, shift = (span(slots, self.stack.weights.values) for slots in (self.gains, self.shifts))
        gain_grad, shift_grad = (span(slots, self.stack.grads) for slots in (self.gains, self.shifts))
        mean, variance = (span(slots, self.stack.batch_statistics) for slots in (self.means, self.variances))
        x, y, slope, rows = program.values, torch.empty_like(program.values), program.slopes, program.rows
        ones, average = x.new_ones(rows), x.new_full((rows,), 1 / rows)
        zero, epsilon = x.new_zeros(()), x.new_full((), EPSILON)
        inverse, scale, scratch = (torch.empty_like(gain) for _ in range(3))
        forward: Calls = [
            partial(torch.mv, x, average, out=mean),
            partial(x.sub_, mean[:, None]),
            partial(torch.linalg.vector_norm, x, dim=1, out=scratch),
            partial(torch.addcmul, zero, scratch, scratch, value=1 / max(1, rows - 1), out=variance),
            partial(torch.add, epsilon, variance, alpha=(rows - 1) / rows, out=inverse),
            inverse.rsqrt_,
            partial(torch.mul, inverse, gain, out=scale),
            partial(torch.mul, x, scale[:, None], out=y),
            partial(y.add_, shift[:, None]),
        ]
        backward: Calls = [
            partial(torch.mv, slope, ones, out=shift_grad),
            partial(torch.mul, slope, x, out=y),
            partial(torch.mv, y, ones, out=scratch),
            partial(torch.mul, scratch, inverse, out=gain_grad),
            partial(torch.mul, gain_grad, inverse, out=scratch),
            partial(slope.sub_, shift_grad[:, None], alpha=1 / rows),
            partial(slope.addcmul_, x, scratch[:, None], value=-1 / rows),
            partial(slope.mul_, scale[:, None]),
        ]
        program.extend(self.site, forward, backward, y)
