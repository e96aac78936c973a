"""Activation functions. A new one is a line in `ACTIVATIONS`."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor

from evoflock.models.stack.layers.layer import Calls, Layer, Program

ActivationName: TypeAlias = Literal["relu", "leaky_relu", "elu", "gelu", "silu", "tanh", "logistic", "arctan"]

_aten = torch.ops.aten
_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"


class Nonlinearity(NamedTuple):
    forward: Callable[[Tensor, Tensor], Calls]
    """From (input, output)."""
    backward: Callable[[Tensor, Tensor, Tensor], Calls]
    """From (input, output, slope); it changes the slope in place."""
    in_place: bool = True
    """The slope follows from the output, which may therefore overwrite the input."""


def _in_numpy(function: np.ufunc, x: Tensor, y: Tensor) -> Calls:
    """With AVX-512, NumPy's tanh and arctan are two to ten times quicker than torch's. Otherwise no calls."""
    return [partial(function, x.numpy(), y.numpy())] if _AVX512 and x.is_cpu else []


def _tanh(x: Tensor, y: Tensor) -> Calls:
    if calls := _in_numpy(np.tanh, x, y):
        return calls
    # 2 sigmoid(2x) - 1 takes a third of the time of torch's tanh on a CPU.
    minus_one = x.new_full((), -1.0)
    return [partial(torch.add, x, x, out=y), y.sigmoid_, partial(torch.add, minus_one, y, alpha=2, out=y)]


def _arctan(x: Tensor, y: Tensor) -> Calls:
    return _in_numpy(np.arctan, x, y) or [partial(torch.atan, x, out=y)]


def _arctan_slope(x: Tensor, y: Tensor, slope: Tensor) -> Calls:
    scratch = torch.empty_like(x)
    return [partial(torch.addcmul, x.new_ones(()), x, x, out=scratch), partial(slope.div_, scratch)]


ACTIVATIONS: dict[ActivationName, Nonlinearity] = {
    "relu": Nonlinearity(
        lambda x, y: [y.relu_],
        lambda x, y, s: [partial(_aten.threshold_backward.grad_input, s, y, 0, grad_input=s)],
    ),
    "leaky_relu": Nonlinearity(
        lambda x, y: [partial(torch.nn.functional.leaky_relu_, y, 0.01)],
        lambda x, y, s: [partial(_aten.leaky_relu_backward.grad_input, s, y, 0.01, True, grad_input=s)],
    ),
    "elu": Nonlinearity(
        lambda x, y: [partial(torch.nn.functional.elu_, y)],
        lambda x, y, s: [partial(_aten.elu_backward.grad_input, s, 1, 1, 1, True, y, grad_input=s)],
    ),
    "gelu": Nonlinearity(
        lambda x, y: [partial(_aten.gelu.out, x, out=y)],
        lambda x, y, s: [partial(_aten.gelu_backward.grad_input, s, x, grad_input=s)],
        in_place=False,
    ),
    "silu": Nonlinearity(
        lambda x, y: [partial(_aten.silu.out, x, out=y)],
        lambda x, y, s: [partial(_aten.silu_backward.grad_input, s, x, grad_input=s)],
        in_place=False,
    ),
    "tanh": Nonlinearity(_tanh, lambda x, y, s: [partial(_aten.tanh_backward.grad_input, s, y, grad_input=s)]),
    "logistic": Nonlinearity(
        lambda x, y: [y.sigmoid_],
        lambda x, y, s: [partial(_aten.sigmoid_backward.grad_input, s, y, grad_input=s)],
    ),
    "arctan": Nonlinearity(_arctan, _arctan_slope, in_place=False),
}


class Activation(Layer):
    def compile(self, program: Program) -> None:
        function, x = ACTIVATIONS[self.site.blocks[0].architectures[0].activation], program.values
        y = x if function.in_place or not program.training else torch.empty_like(x)
        backward = function.backward(x, y, program.slopes) if program.training else []
        program.extend(self.site, function.forward(x, y), backward, y)
