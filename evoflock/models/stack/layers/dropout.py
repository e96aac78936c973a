"""Dropout, with a random stream for every element."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from evoflock.models.stack.flat import span
from evoflock.models.stack.layers.layer import Calls, Layer, Program, Site
from evoflock.models.stack.network import Stack

MULTIPLIER = 0x93D765DD - 2**32
"""A good multiplier for a congruential generator modulo 2**32 (Steele and Vigna, 2021)."""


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


class Dropout(Layer):
    def __init__(self, stack: Stack, site: Site) -> None:
        super().__init__(stack, site)
        batch, copies = stack.frame.batch, stack.frame.copies
        self.slots = [stack.noise.add(site.name, block.members, (block.units, batch)) for block in site.blocks]
        by_block = [
            np.repeat([each.dropout[site.depth] for each in block.architectures], copies * block.units)
            for block in site.blocks
        ]
        self.rates = np.concatenate(by_block, dtype=np.float32)

    def compile(self, program: Program) -> None:
        if not program.training:
            return
        mask, dropped = torch.empty_like(program.values), torch.empty_like(program.values)
        noise = span(self.slots, self.stack.noise.values).view_as(mask)
        forward = dropout_mask(noise, self.stack.weights.tensor(self.rates), mask)
        forward.append(partial(torch.mul, program.values, mask, out=dropped))
        program.extend(self.site, forward, [partial(program.slopes.mul_, mask)], dropped)
