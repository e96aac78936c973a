"""What comes before a perceptron's first matrix: waves of the numbers, a vector for each category, and a gain."""

import math
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from evoflock.models.stack.flat import Slot, span
from evoflock.models.stack.layers.layer import Calls, Layer, Program, Site
from evoflock.models.stack.network import Columns, Stack

TURN = 2 * math.pi
CATEGORY_SPREAD = 0.1


@dataclass(frozen=True, order=True)
class Embedding:
    frequencies: int = 0
    """Each number x also gives so many waves cos(2 pi (f x + p)), whose frequency f and phase p are learnt."""
    frequency_scale: float = 0.1
    """The standard deviation of f at the start."""
    category_size: int = 0
    """The length of a coded category's vector."""
    gain_speed: float = 0.0
    """If not 0, every input has a gain that starts at 1. It is this times a weight, so Adam moves it so much faster."""

    @property
    def widens(self) -> bool:
        return bool(self.frequencies or self.category_size)

    def parts(self, inputs: int, columns: Columns) -> tuple[int, int, int]:
        """How many outputs are plain inputs, waves and category vectors, in their order."""
        return inputs - columns.coded, columns.numbers * self.frequencies, columns.coded * self.category_size


class Embed(Layer):
    def __init__(self, stack: Stack, site: Site) -> None:
        super().__init__(stack, site)
        self.columns = columns = stack.frame.columns
        self.slots: list[tuple[Slot, Slot, Slot]] = []
        for members, architectures, _, _ in site.blocks:
            embedding, add = architectures[0].embedding, stack.weights.add
            waves, table = (columns.numbers, embedding.frequencies), (columns.levels, embedding.category_size)
            self.slots.append((
                add("input.frequency", members, waves, spread=embedding.frequency_scale * 3**0.5),
                add("input.phase", members, waves, spread=0.5),
                add("input.category", members, table, spread=CATEGORY_SPREAD),
            ))  # fmt: skip

    def compile(self, program: Program) -> None:
        site, (numbers, coded, _) = self.site, self.columns
        values, program.slopes = (self.stack.grads.new_empty(site.units, program.rows) for _ in range(2))
        forward: Calls = []
        backward: Calls = []
        blocks = zip(site.blocks, self.slots, site.by_block(values), site.by_block(program.slopes), strict=True)
        for block, (frequency, phase, table), outputs, slopes in blocks:
            inputs, _ = program.flowing[block.members.start]
            sizes = block.architectures[0].embedding.parts(block.inputs, self.columns)
            plain, waves, vectors = outputs.split(sizes, dim=1)
            _, wave_slopes, vector_slopes = slopes.split(sizes, dim=1)
            forward.append(partial(plain[:, :numbers].copy_, inputs[:, :numbers]))
            forward.append(partial(plain[:, numbers:].copy_, inputs[:, numbers + coded :]))
            if waves.numel():
                self._waves(frequency, phase, plain[:, :numbers], waves, wave_slopes, forward, backward)
            if vectors.numel():
                self._vectors(table, inputs[:, numbers : numbers + coded], vectors, vector_slopes, forward, backward)
        program.extend(site, forward, backward, values)

    def _waves(
        self,
        frequency: Slot,
        phase: Slot,
        numbers: Tensor,
        out: Tensor,
        slopes: Tensor,
        forward: Calls,
        backward: Calls,
    ) -> None:
        weights, grads, rows = self.stack.weights.values, self.stack.grads, out.shape[2]
        # All of shape (members, numbers, frequencies, rows), or 1 where they do not vary.
        x, out, slopes = numbers[:, :, None], out.unflatten(1, phase.shape), slopes.unflatten(1, phase.shape)
        angles, radians = out.new_empty(out.shape), out.new_empty(2, *out.shape[:3], 1)
        by_wave, minus_turns = angles.view(-1, rows), out.new_full((rows,), -TURN)
        forward += [
            partial(torch.mul, span([frequency, phase], weights), TURN, out=radians.view(-1)),
            partial(torch.mul, radians[0], x, out=angles),
            partial(angles.add_, radians[1]),
            partial(torch.cos, angles, out=out),
        ]
        backward += [
            angles.sin_,
            partial(angles.mul_, slopes),
            partial(torch.mv, by_wave, minus_turns, out=span([phase], grads)),
            partial(angles.mul_, x),
            partial(torch.mv, by_wave, minus_turns, out=span([frequency], grads)),
        ]

    def _vectors(
        self, table: Slot, codes: Tensor, out: Tensor, slopes: Tensor, forward: Calls, backward: Calls
    ) -> None:
        levels, size = table.shape
        # The members' tables lie end to end, so each member's codes are shifted to its own.
        vectors, grads = (span([table], each).view(-1, size) for each in (self.stack.weights.values, self.stack.grads))
        shifts = levels * torch.arange(len(codes), device=codes.device)[:, None, None]
        index, picked = shifts.new_empty(codes.shape), out.new_empty(*codes.shape, size)
        out, slopes = (each.unflatten(1, (-1, size)).mT for each in (out, slopes))
        forward += [
            partial(index.copy_, codes),
            partial(index.add_, shifts),
            partial(torch.index_select, vectors, 0, index.view(-1), out=picked.view(-1, size)),
            partial(out.copy_, picked),
        ]
        backward += [
            partial(picked.copy_, slopes),
            grads.zero_,
            partial(grads.index_add_, 0, index.view(-1), picked.view(-1, size)),
        ]


class Gain(Layer):
    """Lets a network turn down the inputs that tell it nothing, as trees ignore them."""

    def __init__(self, stack: Stack, site: Site) -> None:
        super().__init__(stack, site)
        self.speeds = [block.architectures[0].embedding.gain_speed for block in site.blocks]
        self.slots = [
            stack.weights.add("input.gain", block.members, (block.units,), centre=1 / speed)
            for block, speed in zip(site.blocks, self.speeds, strict=True)
        ]

    def compile(self, program: Program) -> None:
        weight, grad = (span(self.slots, buffer) for buffer in (self.stack.weights.values, self.stack.grads))
        x, slope = program.values, program.slopes
        each_speed = zip(self.slots, self.speeds, strict=True)
        speed = torch.cat([x.new_full((slot.stop - slot.start,), speed) for slot, speed in each_speed])
        y, gain, ones = torch.empty_like(x), torch.empty_like(weight), x.new_ones(program.rows)
        forward: Calls = [partial(torch.mul, weight, speed, out=gain), partial(torch.mul, x, gain[:, None], out=y)]
        backward: Calls = [
            partial(torch.mul, x, slope, out=y),
            partial(torch.mv, y, ones, out=grad),
            partial(grad.mul_, speed),
            partial(slope.mul_, gain[:, None]),
        ]
        program.extend(self.site, forward, backward, y)
