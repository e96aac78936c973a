"""Many LSTMs of one shape, as fixed lists of calls with the backward pass written out.

Every sequence starts at step 0, and the longest come first, so a late step works on the first few rows only.
A row that has ended may run on: its states are never read, and so its slopes are zero.
"""

from collections.abc import Sequence
from functools import partial
from itertools import groupby, pairwise
from typing import NamedTuple

import torch
from torch import Tensor

from evoflock.models.stack.layers.activations import ACTIVATIONS
from evoflock.models.stack.layers.layer import Calls

_TANH, _LOGISTIC = ACTIVATIONS["tanh"], ACTIVATIONS["logistic"]


class LSTMWeights(NamedTuple):
    """The weights of several LSTMs, or their gradients."""

    matrix: Tensor
    """Shape (LSTMs, 4 units, units + inputs + 1): from (state, input, 1) to (candidate, input, forget, output)."""
    peepholes: Tensor | None
    """Shape (LSTMs, 3, units, 1): from the memory to the input, forget and output gates."""


class Stretch:
    """Neighbouring steps with the same number of rows. Tensors have shape (steps, LSTMs, features, rows)."""

    def __init__(self, matrix: Tensor, steps: slice, rows: int, training: bool, sloped: int) -> None:
        lstms, units, count = len(matrix), matrix.shape[1] // 4, steps.stop - steps.start
        self.steps, self.rows, self.count = steps, rows, count
        self.joined = matrix.new_empty(count + 1, lstms, matrix.shape[2], rows)
        self.joined[0, :, :units] = 0
        self.joined[:, :, -1] = 1
        self.inputs, self.states = self.joined[:-1, :, units:-1], self.joined[1:, :, :units]

        def kept(length: int, features: int) -> Tensor:
            """Without a backward pass, all steps share one buffer."""
            return matrix.new_empty(length if training else 1, lstms, features, rows).expand(length, -1, -1, -1)

        self.gates, self.squashed, self.memory = kept(count, 4 * units), kept(count, units), kept(count + 1, units)
        if training:
            self.state_slopes = matrix.new_zeros(count, lstms, units, rows)
            self.joined_slopes = matrix.new_empty(count + 1, lstms, sloped, rows)
            self.joined_slopes[-1] = 0
            self.input_slopes = self.joined_slopes[:-1, :, units:]
            self.memory_slope = matrix.new_empty(lstms, units, rows)


class Unrolled:
    """Fill each stretch's `inputs` and run `forward`; fill its `state_slopes` and run `backward`."""

    def __init__(
        self, weights: LSTMWeights, grads: LSTMWeights | None, profile: Sequence[int], input_slopes: bool
    ) -> None:
        """`profile` has the number of rows at each step. Without `grads` there is no backward pass."""
        matrix = weights.matrix
        self.weights, self.profile, self.units = weights, profile, matrix.shape[1] // 4
        units, sloped = self.units, matrix.shape[2] - 1 if input_slopes else self.units
        self.stretches, start = [], 0
        for rows, alike in groupby(profile):
            steps = slice(start, start + len(list(alike)))
            start = steps.stop
            self.stretches.append(Stretch(matrix, steps, rows, grads is not None, sloped))

        # With the candidate's rows doubled, one sigmoid serves all four parts: tanh(x) = 2 sigmoid(2x) - 1.
        self._doubled = torch.empty_like(matrix)
        self.forward: Calls = [partial(self._doubled.copy_, matrix), partial(self._doubled[:, :units].mul_, 2)]
        self.forward += [self.stretches[0].memory[0].zero_, *self._forward(self.stretches[0])]
        for before, after in pairwise(self.stretches):
            self.forward += [
                partial(after.joined[0, :, :units].copy_, before.states[-1, ..., : after.rows]),
                partial(after.memory[0].copy_, before.memory[-1, ..., : after.rows]),
                *self._forward(after),
            ]
        if grads is None:
            return
        self._transposed = matrix.new_empty(len(matrix), sloped, 4 * units)
        self.backward: Calls = [partial(self._transposed.copy_, matrix[..., :sloped].mT)]
        self.backward += [part.zero_ for part in grads if part is not None]
        self.backward += [stretch.memory_slope.zero_ for stretch in self.stretches]
        self.backward += self._backward(self.stretches[-1], grads)
        for after, before in pairwise(self.stretches[::-1]):
            self.backward += [
                partial(before.joined_slopes[-1, :, :units, : after.rows].copy_, after.joined_slopes[0, :, :units]),
                partial(before.memory_slope[..., : after.rows].copy_, after.memory_slope),
                *self._backward(before, grads),
            ]

    def _forward(self, stretch: Stretch) -> Calls:
        peepholes, minus_one = self.weights.peepholes, self._doubled.new_full((), -1.0)
        calls: Calls = []
        for joined, gates, (before, memory), squashed, state in zip(
            stretch.joined, stretch.gates, pairwise(stretch.memory), stretch.squashed, stretch.states, strict=False
        ):
            candidate, admit, forget, emit = gates.chunk(4, dim=1)
            calls.append(partial(torch.bmm, self._doubled, joined, out=gates))
            if peepholes is None:
                calls.append(gates.sigmoid_)
            else:
                calls += [
                    partial(admit.addcmul_, before, peepholes[:, 0]),
                    partial(forget.addcmul_, before, peepholes[:, 1]),
                    gates[:, : 3 * self.units].sigmoid_,
                ]
            calls += [
                partial(torch.add, minus_one, candidate, alpha=2, out=candidate),
                partial(torch.mul, forget, before, out=memory),
                partial(memory.addcmul_, admit, candidate),
            ]
            if peepholes is not None:
                calls += [partial(emit.addcmul_, memory, peepholes[:, 2]), emit.sigmoid_]
            calls += [*_TANH.forward(memory, squashed), partial(torch.mul, emit, squashed, out=state)]
        return calls

    def _backward(self, stretch: Stretch, grads: LSTMWeights) -> Calls:
        units, peepholes, d_memory = self.units, self.weights.peepholes, stretch.memory_slope
        d_gates, d_state = torch.empty_like(stretch.gates[0]), torch.empty_like(d_memory)
        d_candidate, d_admit, d_forget, d_emit = d_gates.chunk(4, dim=1)
        # With peepholes the output gate's slope is needed first, for the memory's.
        together = slice(units, 4 * units if peepholes is None else 3 * units)
        d_together = d_gates[:, together]

        def peep(gate: int, d_gate: Tensor, memory: Tensor) -> Calls:
            if peepholes is None or grads.peepholes is None:
                return []
            grad = grads.peepholes[:, gate, :, 0]
            return [
                partial(d_memory.addcmul_, d_gate, peepholes[:, gate]),
                lambda: grad.add_(torch.linalg.vecdot(d_gate, memory)),
            ]

        calls: Calls = []
        for step in reversed(range(stretch.count)):
            gates, squashed, before = stretch.gates[step], stretch.squashed[step], stretch.memory[step]
            candidate, admit, forget, emit = gates.chunk(4, dim=1)
            calls += [
                partial(torch.add, stretch.state_slopes[step], stretch.joined_slopes[step + 1, :, :units], out=d_state),
                partial(torch.mul, d_state, squashed, out=d_emit),
                *_TANH.backward(squashed, squashed, d_state),
                partial(d_memory.addcmul_, d_state, emit),
            ]
            if peepholes is not None:
                calls += [*_LOGISTIC.backward(emit, emit, d_emit), *peep(2, d_emit, stretch.memory[step + 1])]
            calls += [
                partial(torch.mul, d_memory, admit, out=d_candidate),
                partial(torch.mul, d_memory, candidate, out=d_admit),
                partial(torch.mul, d_memory, before, out=d_forget),
                partial(d_memory.mul_, forget),
                *_TANH.backward(candidate, candidate, d_candidate),
                *_LOGISTIC.backward(gates, gates[:, together], d_together),
                *peep(0, d_admit, before),
                *peep(1, d_forget, before),
                partial(torch.bmm, self._transposed, d_gates, out=stretch.joined_slopes[step]),
                partial(grads.matrix.baddbmm_, d_gates, stretch.joined[step].mT),
            ]
        return calls
