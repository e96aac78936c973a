"""Networks for sequences as one stack: convolutions, an LSTM, pooling, dropout and a linear output.

A row is either numbers of shape (steps, channels), or codes of shape (steps,) with zeros after its end.
Members share one shape, and may differ in dropout.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from evoflock.models.stack.feed import repeat
from evoflock.models.stack.layers.convolution import Convolution, Filters
from evoflock.models.stack.layers.dropout import dropout_mask
from evoflock.models.stack.layers.lstm import LSTMWeights, Unrolled
from evoflock.models.stack.layers.pooling import Pooling, PoolingName
from evoflock.models.stack.network import Frame, Stack

ROW_STEP = 8
"""The rows still running at a step are rounded up to a multiple of this, which suits vector instructions."""


@dataclass(frozen=True)
class Recurrent:
    filters: tuple[int, ...] = ()
    kernel: int = 3
    units: int = 16
    """0 leaves the LSTM out."""
    directions: int = 1
    peepholes: bool = False
    pooling: PoolingName = "last"
    skip: bool = False
    dropout: float = 0.0
    dimensions: int = 0
    """Of a code's vector, if the rows are codes."""

    @property
    def shape(self) -> "Recurrent":
        return replace(self, dropout=0.0)

    def size(self, channels: int) -> int:
        """About how many multiplications one step of one row costs."""
        widths = (channels, *self.filters)
        convolutions = sum(self.kernel * before * after for before, after in pairwise(widths))
        return convolutions + self.directions * 4 * self.units * (self.units + widths[-1] + 1) + widths[-1]


class SequenceStack(Stack):
    """The frame's constants hold one vector a fold.

    For codes: an offset for each output, then each code's vector. With a skip: the linear model of the window that
    the skip starts from, as its weights, its intercept, and the size of its errors, which is the unit of the rest.
    """

    def __init__(self, architectures: Sequence[Recurrent], frame: Frame) -> None:
        super().__init__(architectures, frame)
        self.shape = shape = architectures[0].shape
        if any(architecture.shape != shape for architecture in architectures):
            raise ValueError("The networks of a sequence stack must have one shape.")
        constants, self._coded = torch.empty(0) if frame.constants is None else frame.constants, shape.dimensions > 0
        features = self._add_slots(shape.dimensions or frame.inputs[1])
        self._values = {slot.name: slot.of(self.weights.values) for slot in self.weights.slots}
        self._grads = {slot.name: slot.of(self.grads) for slot in self.weights.slots}
        self._convolutions = [
            Convolution(*(Filters(of[f"conv.{i}.weight"], of[f"conv.{i}.bias"]) for of in (self._values, self._grads)))
            for i in range(len(shape.filters))
        ]
        self._unrolled: dict[bool, Unrolled] = {}
        if self._coded:
            self._offsets = repeat(constants[:, : frame.outputs, None], len(architectures))
            self._vectors = constants[:, frame.outputs :].reshape(-1, shape.dimensions)
            folds = torch.arange(self.members, device=frame.device) % frame.copies
            self._first_code = folds.view(-1, 1, 1) * (len(self._vectors) // frame.copies)
        elif shape.skip:
            self._linear = repeat(constants, len(architectures))[:, None]
        self._mask, self._draw_mask = None, []
        rates = np.repeat(np.array([a.dropout for a in architectures], np.float32), frame.copies * features)
        # The streams exist at any rate, so that a member's own do not depend on its neighbours.
        noise = self.noise.add("pooled", range(self.members), (features, frame.batch)).of(self.noise.values)
        if rates.any():
            self._mask = self.grads.new_empty(noise.shape)
            self._draw_mask = dropout_mask(noise.flatten(0, 1), self.weights.tensor(rates), self._mask.flatten(0, 1))

    def _add_slots(self, width: int) -> int:
        """Gives the number of pooled features."""
        shape, frame = self.shape, self.frame

        def add(name: str, fan: float, *size: int) -> None:
            self.weights.add(name, range(self.members), size, spread=fan**-0.5)

        for layer, filters in enumerate(shape.filters):
            add(f"conv.{layer}.weight", shape.kernel * width, shape.kernel, filters, width)
            add(f"conv.{layer}.bias", shape.kernel * width, filters)
            width = filters
        if shape.units:
            add("lstm.weight", shape.units, shape.directions, 4 * shape.units, shape.units + width + 1)
            if shape.peepholes:
                add("lstm.peepholes", shape.units, shape.directions, 3, shape.units, 1)
            width = shape.directions * shape.units
        features = width * frame.inputs[0] if shape.pooling == "all" else width
        add("output.weight", features, frame.outputs, features)
        add("output.bias", features, frame.outputs)
        if shape.skip:
            add("skip.weight", math.inf, 1, math.prod(frame.inputs))
        return features

    def forward(self, inputs: Tensor, training: bool) -> Tensor:
        self._lengths: Tensor | None = None
        if self._coded:
            lengths, self._order = (inputs != 0).sum(2).sort(dim=1, descending=True, stable=True)
            self._lengths = lengths
            x = (inputs.gather(1, self._order[..., None].expand_as(inputs)) + self._first_code).mT[:, None]
            if self._convolutions or not self.shape.units:
                x = self._vectors[x[:, 0]].permute(0, 3, 1, 2)
        else:
            x = inputs.permute(0, 3, 2, 1)
        for convolution in self._convolutions:
            x = convolution.forward(x)
        self._steps = x
        if self.shape.units:
            self._pooling = self._recur(x, training)
        else:
            self._pooling = Pooling(self.shape.pooling, [x.permute(2, 0, 1, 3)], self._lengths)
        pooled = self._pooling.result.reshape(self.members, -1, inputs.shape[1])
        if self._coded:
            pooled = torch.empty_like(pooled).scatter_(2, self._order[:, None].expand_as(pooled), pooled)
        if training and self._mask is not None:
            for call in self._draw_mask:
                call()
            pooled = pooled * self._mask
        self._pooled = pooled
        outputs = torch.baddbmm(self._values["output.bias"][..., None], self._values["output.weight"], pooled)
        if not self.shape.skip:
            return outputs.add_(self._offsets) if self._coded else outputs
        weights, intercept, unit = self._linear.tensor_split([-2, -1], dim=2)
        self._window = inputs.flatten(2).mT
        skip = torch.addcmul(weights, self._values["skip.weight"], unit, value=1 / weights.shape[2])
        return torch.baddbmm(torch.addcmul(intercept, outputs, unit), skip, self._window)

    def _reversed(self, x: Tensor) -> Tensor:
        """Each row backwards, within its own length. The operation is its own inverse."""
        if self._lengths is None:
            return x.flip(2)
        steps = torch.arange(x.shape[2], device=x.device)[:, None]
        return x.gather(2, ((self._lengths[:, None, None] - 1 - steps) % x.shape[2]).expand_as(x))

    def _profile(self, steps: int, rows: int) -> list[int]:
        """How many rows each step works on. Off the CPU all of them, since asking would mean waiting."""
        if self._lengths is None or not self._lengths.is_cpu:
            return [rows] * steps
        longest = self._lengths.amax(0).numpy()
        running = (longest > np.arange(longest[0])[:, None]).sum(axis=1)
        return list(np.minimum(rows, -(-running // ROW_STEP) * ROW_STEP).tolist())

    def _recur(self, x: Tensor, training: bool) -> Pooling:
        directions, profile = self.shape.directions, self._profile(*x.shape[2:])
        if training not in self._unrolled or self._unrolled[training].profile != profile:
            self._unrolled.pop(training, None)
            grads = _lstm_weights(self._grads) if training else None
            self._unrolled[training] = Unrolled(_lstm_weights(self._values), grads, profile, bool(self._convolutions))
        unrolled = self._unrolled[training]
        for direction in range(directions):
            source = self._reversed(x) if direction else x
            for stretch in unrolled.stretches:
                part = source[:, :, stretch.steps, : stretch.rows].permute(2, 0, 1, 3)
                if not part.is_floating_point():
                    part = torch.embedding(self._vectors, part[:, :, 0]).mT
                stretch.inputs[:, direction::directions].copy_(part)
        for call in unrolled.forward:
            call()
        lengths = None if self._lengths is None else self._lengths.repeat_interleave(directions, dim=0)
        return Pooling(self.shape.pooling, [stretch.states for stretch in unrolled.stretches], lengths)

    def backward(self, slopes: Tensor) -> None:
        if self.shape.skip:
            slopes = slopes * self._linear[..., -1:]
            torch.bmm(slopes / self._window.shape[1], self._window.mT, out=self._grads["skip.weight"])
        torch.sum(slopes, 2, out=self._grads["output.bias"])
        torch.bmm(slopes, self._pooled.mT, out=self._grads["output.weight"])
        slopes = torch.bmm(self._values["output.weight"].mT, slopes)
        if self._mask is not None:
            slopes.mul_(self._mask)
        if self._coded:
            slopes = slopes.gather(2, self._order[:, None].expand_as(slopes))
        slopes = slopes.view(self._pooling.result.shape)
        if self.shape.units:
            self._pooling.backward(slopes, [stretch.state_slopes for stretch in self._unrolled[True].stretches])
            for call in self._unrolled[True].backward:
                call()
        if not self._convolutions:
            return
        slopes = self._step_slopes(slopes)
        for convolution in self._convolutions[:0:-1]:
            slopes = convolution.input_slopes(convolution.backward(slopes))
        self._convolutions[0].backward(slopes)

    def _step_slopes(self, pooled_slopes: Tensor) -> Tensor:
        """The slopes at the last convolution's result."""
        directions = self.shape.directions
        each = [torch.zeros_like(self._steps) for _ in range(directions)]
        if not self.shape.units:
            self._pooling.backward(pooled_slopes, [each[0].permute(2, 0, 1, 3)])
            return each[0]
        for direction, slopes in enumerate(each):
            for stretch in self._unrolled[True].stretches:
                part = stretch.input_slopes[:, direction::directions]
                slopes[:, :, stretch.steps, : stretch.rows] = part.permute(1, 2, 0, 3)
        return each[0] if directions == 1 else each[0].add_(self._reversed(each[1]))


def _lstm_weights(named: dict[str, Tensor]) -> LSTMWeights:
    peepholes = named.get("lstm.peepholes")
    return LSTMWeights(named["lstm.weight"].flatten(0, 1), None if peepholes is None else peepholes.flatten(0, 1))
