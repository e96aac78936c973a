"""A matrix product for each block, and a bias."""

from functools import partial

import torch
from torch import Tensor

from evoflock.models.stack.flat import span
from evoflock.models.stack.layers.layer import Calls, Layer, Program, Site
from evoflock.models.stack.network import Stack


def _product(left: Tensor, right: Tensor, out: Tensor) -> partial[Tensor]:
    if not out.is_contiguous():
        left, right, out = right.mT, left.mT, out.mT
    return partial(torch.mul if left.shape[2] == 1 else torch.bmm, left, right, out=out)


class Linear(Layer):
    def __init__(self, stack: Stack, site: Site) -> None:
        super().__init__(stack, site)
        self.slots = [
            stack.weights.add(
                f"{site.name}.weight", members, (units, inputs), spread=inputs**-0.5, transposed=inputs < units
            )
            for members, _, inputs, units in site.blocks
        ]

    def compile(self, program: Program) -> None:
        site, grads = self.site, self.stack.grads
        values, program.slopes = (grads.new_empty(site.units, program.rows) for _ in range(2))
        forward: Calls = []
        backward: Calls = []
        for slot, outputs, slopes in zip(self.slots, site.by_block(values), site.by_block(program.slopes), strict=True):
            inputs, input_slopes = program.flowing[slot.members.start]
            weight = slot.of(self.stack.weights.values)
            forward.append(_product(weight, inputs, outputs))
            if program.training:
                program.factors.append((slot, slopes, inputs))
                backward.append(_product(slopes, inputs.mT, slot.of(grads)))
                backward += [] if input_slopes is None else [_product(weight.mT, slopes, input_slopes)]
        program.extend(site, forward, backward, values)


class Bias(Layer):
    def __init__(self, stack: Stack, site: Site) -> None:
        super().__init__(stack, site)
        self.slots = [
            stack.weights.add(f"{site.name}.bias", members, (units,), spread=inputs**-0.5)
            for members, _, inputs, units in site.blocks
        ]

    def compile(self, program: Program) -> None:
        bias, grad = (span(self.slots, buffer) for buffer in (self.stack.weights.values, self.stack.grads))
        values, ones = program.values, bias.new_ones(program.rows)
        forward: Calls = [partial(values.add_, bias[:, None])]
        program.extend(self.site, forward, [partial(torch.mv, program.slopes, ones, out=grad)], values)
