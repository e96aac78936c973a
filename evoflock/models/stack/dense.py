"""Perceptrons of mixed depths and widths as one ragged stack.

Neighbours of one shape share a matrix product. Neighbours of one kind (batch norm, activation, dropout)
share everything else, once a layer over all their units. The backward pass is written out, so a step is a
fixed list of calls on fixed buffers.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby, pairwise
from typing import Any

import torch
from torch import Tensor

from evoflock.models.stack.layers.activations import Activation, ActivationName
from evoflock.models.stack.layers.batch_norm import MOMENTUM, BatchNorm
from evoflock.models.stack.layers.dropout import Dropout
from evoflock.models.stack.layers.embedding import Embed, Embedding, Gain
from evoflock.models.stack.layers.layer import Block, Layer, Program, Site
from evoflock.models.stack.layers.linear import Bias, Linear
from evoflock.models.stack.network import Columns, Frame, Neighbours, Stack


@dataclass(frozen=True)
class Dense:
    """Each hidden layer is linear, batch norm, activation, dropout. The output layer is linear."""

    widths: tuple[int, ...]
    activation: ActivationName = "relu"
    batch_norm: bool = False
    dropout: tuple[float, ...] = ()
    """One rate a hidden layer, or none."""
    embedding: Embedding = field(default_factory=Embedding)

    @property
    def kind(self) -> tuple[Any, ...]:
        return len(self.input_layers), self.batch_norm, self.activation, any(self.dropout)

    @property
    def input_layers(self) -> list[type[Layer]]:
        return [Embed, Gain] if self.embedding.gain_speed else [Embed] if self.embedding.widens else []

    @property
    def layers(self) -> list[type[Layer]]:
        """Of each hidden depth. A bias before batch norm has no true gradient, so there is none."""
        return [Linear, BatchNorm if self.batch_norm else Bias, Activation, *([Dropout] if any(self.dropout) else [])]

    def sizes(self, inputs: int, columns: Columns, outputs: int) -> tuple[int, ...]:
        """The inputs of each matrix, and then the outputs of the last."""
        return sum(self.embedding.parts(inputs, columns)), *self.widths, outputs

    def size(self, inputs: int, columns: Columns, outputs: int) -> int:
        """About how many weights it has."""
        return sum((before + 1) * after for before, after in pairwise(self.sizes(inputs, columns, outputs)))


@dataclass
class _Pass:
    program: Program
    inputs: Tensor
    source: Tensor | None = None
    """What `inputs` is a copy of."""


class DenseStack(Stack):
    def __init__(self, architectures: Sequence[Dense], frame: Frame) -> None:
        super().__init__(architectures, frame)
        self._alike = list(self.neighbours(architectures, self.rank))
        self._layers: list[Layer] = []
        for _, group in groupby(self._alike, lambda alike: alike.architectures[0].kind):
            kindred = list(group)
            entrance = Site("input", -1, [Block(*alike, frame.inputs[0], self._sizes(alike)[0]) for alike in kindred])
            self._layers += [layer(self, entrance) for layer in kindred[0].architectures[0].input_layers]
            for depth in range(max(len(alike.architectures[0].widths) for alike in kindred)):
                blocks = [self._block(alike, depth) for alike in kindred if depth < len(alike.architectures[0].widths)]
                site = Site(f"hidden.{depth}", depth, blocks)
                self._layers += [layer(self, site) for layer in kindred[0].architectures[0].layers]
        output = Site("output", -1, [self._block(alike, -1) for alike in self._alike])
        self._layers += [Linear(self, output), Bias(self, output)]
        self._passes: dict[tuple[int, bool], _Pass] = {}

    @staticmethod
    def rank(architecture: Dense) -> Any:
        return architecture.kind, architecture.widths, architecture.embedding

    def _sizes(self, alike: Neighbours) -> tuple[int, ...]:
        architecture: Dense = alike.architectures[0]
        return architecture.sizes(self.frame.inputs[0], self.frame.columns, self.frame.outputs)

    def _block(self, alike: Neighbours, depth: int) -> Block:
        return Block(*alike, *list(pairwise(self._sizes(alike)))[depth])

    def _compile(self, rows: int, training: bool) -> _Pass:
        if self.frame.copies == 1:
            # With one fold all members see the same rows, and one copy of them stays in the cache.
            inputs = self.grads.new_empty(1, *self.frame.inputs, rows).mT
        else:
            inputs = self.grads.new_empty(self.members, rows, *self.frame.inputs)
        by_member = inputs.expand(self.members, -1, -1).mT
        program = Program(rows, training, {})
        for members, _ in self._alike:
            program.flowing[members.start] = by_member[members.start : members.stop], None
        for layer in self._layers:
            layer.compile(program)
        if training and len(self.statistics):
            program.forward.append(partial(self.statistics.values.lerp_, self.batch_statistics, MOMENTUM))
        program.values, program.slopes = (
            each.view(self.members, -1, rows) for each in (program.values, program.slopes)
        )
        return _Pass(program, inputs)

    def _pass(self, rows: int, training: bool) -> _Pass:
        if (rows, training) not in self._passes:
            self._passes[rows, training] = self._compile(rows, training)
        return self._passes[rows, training]

    def forward(self, inputs: Tensor, training: bool) -> Tensor:
        compiled = self._pass(inputs.shape[1], training)
        if inputs is not compiled.source:
            compiled.inputs.copy_(inputs[: len(compiled.inputs)])
            compiled.source = inputs
        for call in compiled.program.forward:
            call()
        return compiled.program.values

    def backward(self, slopes: Tensor) -> None:
        program = self._pass(self.frame.batch, True).program
        program.slopes.copy_(slopes)
        for call in program.backward:
            call()

    def jacobian(self) -> Tensor:
        """For a stack of one shape, without batch norm."""
        parts = []
        for slot, slope, inputs in self._pass(self.frame.batch, True).program.factors:
            outer, inner = (inputs, slope) if slot.transposed else (slope, inputs)
            # (members, a, 1, rows) times (members, 1, b, rows) is each row's gradient of the matrix, as it is stored.
            parts += [(outer[:, :, None] * inner[:, None]).flatten(1, 2), slope]
        return torch.cat(parts, dim=1)
