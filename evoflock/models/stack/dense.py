"""Perceptrons of mixed depths and widths as one ragged stack.

Neighbours of one shape share a matrix product. Neighbours of one kind (batch norm, activation, dropout)
share everything else, once a layer over all their units. The backward pass is written out, so a step is a
fixed list of calls on fixed buffers.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate, groupby, pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from evoflock.models.stack.activations import ACTIVATIONS, ActivationName, Calls
from evoflock.models.stack.flat import Slot, span
from evoflock.models.stack.layers import MOMENTUM, Norm, dropout_mask
from evoflock.models.stack.network import Frame, Stack


@dataclass(frozen=True)
class Dense:
    """Each hidden layer is linear, batch norm, activation, dropout. The output layer is linear."""

    widths: tuple[int, ...]
    activation: ActivationName = "relu"
    batch_norm: bool = False
    dropout: tuple[float, ...] = ()
    """One rate a hidden layer, or none."""

    @property
    def kind(self) -> tuple[bool, ActivationName, bool]:
        return self.batch_norm, self.activation, any(self.dropout)

    def size(self, inputs: int, outputs: int) -> int:
        """About how many weights it has."""
        return sum((before + 1) * after for before, after in pairwise((inputs, *self.widths, outputs)))


@dataclass(frozen=True)
class Block:
    """Neighbouring members of one shape and kind."""

    members: range
    architectures: tuple[Dense, ...]

    @property
    def widths(self) -> tuple[int, ...]:
        return self.architectures[0].widths


@dataclass
class Layer:
    """One layer of several blocks."""

    blocks: list[Block]
    depth: int | None
    """None for the output layer."""
    slots: dict[str, list[Slot]] = field(default_factory=dict)


@dataclass
class Program:
    """The calls of one pass over a fixed number of rows."""

    inputs: Tensor
    outputs: Tensor
    slopes: Tensor
    source: Tensor | None = None
    """What `inputs` is a copy of."""
    forward: Calls = field(default_factory=list)
    backward: Calls = field(default_factory=list)
    factors: list[tuple[Slot, Tensor, Tensor]] = field(default_factory=list)
    """For each weight matrix: the slope at its outputs, and its inputs."""


def _product(left: Tensor, right: Tensor, out: Tensor) -> Any:
    if not out.is_contiguous():
        left, right, out = right.mT, left.mT, out.mT
    return partial(torch.mul if left.shape[2] == 1 else torch.bmm, left, right, out=out)


class DenseStack(Stack):
    def __init__(self, architectures: Sequence[Dense], frame: Frame) -> None:
        super().__init__(architectures, frame)
        blocks, start = [], 0
        for _, alike in groupby(architectures, self.rank):
            same = tuple(alike)
            blocks.append(Block(range(start, start := start + len(same) * frame.copies), same))
        self._layers: list[Layer] = []
        for _, kindred in groupby(blocks, lambda block: block.architectures[0].kind):
            group = list(kindred)
            for depth in range(max(len(block.widths) for block in group)):
                self._add(Layer([block for block in group if depth < len(block.widths)], depth))
        self._add(Layer(blocks, None))
        self.grads = torch.zeros_like(self.weights.values)
        self._batch_statistics = torch.zeros_like(self.statistics.values)
        self._programs: dict[tuple[int, bool], Program] = {}

    @staticmethod
    def rank(architecture: Dense) -> Any:
        return architecture.kind, architecture.widths

    def _fans(self, layer: Layer, block: Block) -> tuple[int, int]:
        sizes = (*self.frame.inputs, *block.widths, self.frame.outputs)
        depth = len(block.widths) if layer.depth is None else layer.depth
        return sizes[depth], sizes[depth + 1]

    def _add(self, layer: Layer) -> None:
        self._layers.append(layer)
        prefix = "output" if layer.depth is None else f"hidden.{layer.depth}"
        fans = [(block.members, *self._fans(layer, block)) for block in layer.blocks]
        layer.slots["weight"] = [
            self.weights.add(f"{prefix}.weight", members, (out, fan), spread=fan**-0.5, transposed=fan < out)
            for members, fan, out in fans
        ]
        batch_norm, _, dropout = layer.blocks[0].architectures[0].kind
        if batch_norm and layer.depth is not None:
            # A bias before batch norm has no true gradient, so there is none.
            for flat, name, centre in (
                (self.weights, "gain", 1),
                (self.weights, "shift", 0),
                (self.statistics, "mean", 0),
                (self.statistics, "variance", 1),
            ):
                layer.slots[name] = [flat.add(f"{prefix}.{name}", m, (out,), centre=centre) for m, _, out in fans]
        else:
            layer.slots["bias"] = [self.weights.add(f"{prefix}.bias", m, (out,), spread=f**-0.5) for m, f, out in fans]
        if dropout and layer.depth is not None:
            layer.slots["noise"] = [self.noise.add(prefix, m, (out, self.frame.batch)) for m, _, out in fans]

    def _compile(self, rows: int, training: bool) -> Program:
        new = self.grads.new_empty
        shape = (self.members, self.frame.outputs, rows)
        # With one fold all members see the same rows, and one copy of them stays in the cache.
        shared = self.frame.copies == 1
        given = new(1, *self.frame.inputs, rows).mT if shared else new(self.members, rows, *self.frame.inputs)
        program = Program(given, new(shape), new(shape))
        inputs = program.inputs.expand(self.members, -1, -1).mT
        # By a block's first member: its latest activations, and where the slope at them belongs.
        flowing: dict[int, tuple[Tensor, Tensor | None]] = {
            block.members.start: (inputs[block.members.start : block.members.stop], None)
            for block in self._layers[-1].blocks
        }
        for layer in self._layers:
            slots = layer.slots["weight"]
            ends = [0, *accumulate(len(slot.members) * slot.shape[0] for slot in slots)]
            if layer.depth is None:
                linear, slope = program.outputs.view(-1, rows), program.slopes.view(-1, rows)
            else:
                linear, slope = new(ends[-1], rows), new(ends[-1], rows)
            forward, backward, result = self._after_product(layer, linear, slope, training)
            for slot, (start, stop) in zip(slots, pairwise(ends), strict=True):
                z, dz, h = (part[start:stop].view(-1, slot.shape[0], rows) for part in (linear, slope, result))
                x, dx = flowing[slot.members.start]
                flowing[slot.members.start] = h, dz
                weight = slot.of(self.weights.values)
                program.forward.append(_product(weight, x, z))
                if training:
                    program.factors.append((slot, dz, x))
                    backward.append(_product(dz, x.mT, slot.of(self.grads)))
                    if dx is not None:
                        backward.append(_product(weight.mT, dz, dx))
            program.forward += forward
            program.backward[:0] = backward
        if training and len(self.statistics):
            program.forward.append(partial(self.statistics.values.lerp_, self._batch_statistics, MOMENTUM))
        return program

    def _after_product(self, layer: Layer, x: Tensor, slope: Tensor, training: bool) -> tuple[Calls, Calls, Tensor]:
        """The calls forward from a layer's product `x`, the calls back to it, and the layer's result."""
        slots, weights = layer.slots, self.weights.values
        if "bias" in slots:
            forward: Calls = [partial(x.add_, span(slots["bias"], weights)[:, None])]
            backward: Calls = [partial(torch.mv, slope, x.new_ones(x.shape[1]), out=span(slots["bias"], self.grads))]
        else:
            norm = Norm(
                *(span(slots[name], b) for b in (weights, self.grads) for name in ("gain", "shift")),
                *(
                    span(slots[name], b)
                    for b in (self.statistics.values, self._batch_statistics)
                    for name in ("mean", "variance")
                ),
            )
            if training:
                forward, backward = norm.training(x, x := torch.empty_like(x), slope)
            else:
                forward, backward = norm.evaluation(x), []
        if layer.depth is None:
            return forward, backward, x
        activation = ACTIVATIONS[layer.blocks[0].architectures[0].activation]
        y = x if activation.in_place or not training else torch.empty_like(x)
        forward += activation.forward(x, y)
        if training:
            backward[:0] = activation.backward(x, y, slope)
        if training and "noise" in slots:
            mask, dropped = torch.empty_like(y), torch.empty_like(y)
            each = [(a.dropout[layer.depth], a.widths[layer.depth]) for b in layer.blocks for a in b.architectures]
            rates = np.repeat([rate for rate, _ in each], [width * self.frame.copies for _, width in each])
            noise = span(slots["noise"], self.noise.values).view_as(mask)
            forward += dropout_mask(noise, self.weights.tensor(rates.astype(np.float32)), mask)
            forward.append(partial(torch.mul, y, mask, out=dropped))
            backward.insert(0, partial(slope.mul_, mask))
            y = dropped
        return forward, backward, y

    def _program(self, rows: int, training: bool) -> Program:
        if (rows, training) not in self._programs:
            self._programs[rows, training] = self._compile(rows, training)
        return self._programs[rows, training]

    def forward(self, inputs: Tensor, training: bool) -> Tensor:
        program = self._program(inputs.shape[1], training)
        if inputs is not program.source:
            program.inputs.copy_(inputs[: len(program.inputs)])
            program.source = inputs
        for call in program.forward:
            call()
        return program.outputs

    def backward(self, slopes: Tensor) -> None:
        program = self._program(self.frame.batch, True)
        program.slopes.copy_(slopes)
        for call in program.backward:
            call()

    def jacobian(self) -> Tensor:
        """For a stack of one shape, without batch norm."""
        parts = []
        for slot, slope, inputs in self._program(self.frame.batch, True).factors:
            outer, inner = (inputs, slope) if slot.transposed else (slope, inputs)
            parts += [(outer[:, :, None] * inner[:, None]).flatten(1, 2), slope]
        return torch.cat(parts, dim=1)
