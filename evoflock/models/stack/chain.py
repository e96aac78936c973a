"""A module that is one chain of common layers, run for many members at once without `vmap`'s cost a call.

Numbers pass with shape (members, features, rows). Images pass as (rows, members × channels, height, width), with the
channels last in memory, where torch pools far more quickly.
"""

import random
from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, fx, nn
from torch.nn import functional

Tensors: TypeAlias = Mapping[str, Tensor]
"""The members' weights and statistics by name, each with the member first."""
Link: TypeAlias = Callable[[Tensor, Tensors], Tensor]

ELEMENTWISE = (
    *(nn.ReLU, nn.LeakyReLU, nn.ELU, nn.SELU, nn.GELU, nn.SiLU, nn.Mish, nn.Softplus, nn.Tanh, nn.Sigmoid),
    *(nn.Identity, nn.Dropout, functional.dropout, functional.relu, functional.leaky_relu, functional.elu),
    *(functional.gelu, functional.silu, torch.relu, torch.tanh, torch.sigmoid, "relu", "tanh", "sigmoid"),
)
CHANNELWISE = (
    nn.MaxPool2d,
    nn.AvgPool2d,
    nn.AdaptiveAvgPool2d,
    nn.Dropout2d,
    functional.max_pool2d,
    functional.avg_pool2d,
)
RESHAPING = (nn.Flatten, torch.flatten, "flatten", "view", "reshape", "squeeze")


class NoChain(Exception):
    pass


def _members(tensors: Tensors) -> int:
    return len(next(iter(tensors.values())))


def _joined(tensors: Tensors, name: str) -> Tensor | None:
    return tensors[name].flatten(0, 1) if name in tensors else None


def _linear(name: str, values: Tensor, tensors: Tensors) -> Tensor:
    weight, bias = tensors[f"{name}.weight"], tensors.get(f"{name}.bias")
    return torch.bmm(weight, values) if bias is None else torch.baddbmm(bias[..., None], weight, values)


def _convolution(name: str, layer: nn.Conv2d, images: Tensor, tensors: Tensors) -> Tensor:
    weight, bias = tensors[f"{name}.weight"].flatten(0, 1), _joined(tensors, f"{name}.bias")
    shape: Any = layer.stride, layer.padding, layer.dilation, layer.groups * _members(tensors)
    return functional.conv2d(images, weight, bias, *shape).contiguous(memory_format=torch.channels_last)


def _batch_norm(name: str, layer: Any, values: Tensor, tensors: Tensors) -> Tensor:
    mean, variance, weight, bias = (
        _joined(tensors, f"{name}.{part}") for part in ("running_mean", "running_var", "weight", "bias")
    )
    channels = values if values.ndim == 4 else values.reshape(1, -1, values.shape[2])
    normed = functional.batch_norm(channels, mean, variance, weight, bias, layer.training, layer.momentum, layer.eps)
    return normed.view_as(values)


def _layer_norm(name: str, layer: nn.LayerNorm, values: Tensor, tensors: Tensors) -> Tensor:
    normed = functional.layer_norm(values.mT, layer.normalized_shape, eps=layer.eps).mT
    return torch.addcmul(tensors[f"{name}.bias"][..., None], normed, tensors[f"{name}.weight"][..., None])


def _flattened(images: Tensor, tensors: Tensors) -> Tensor:
    return images.reshape(len(images), _members(tensors), -1).permute(1, 2, 0)


def _with_weights(name: str, layer: Any, axes: int) -> Link:
    kind = type(layer)
    if (kind, axes) == (nn.Linear, 2):
        return partial(_linear, name)
    if (kind, axes) == (nn.Conv2d, 4) and layer.padding_mode == "zeros":
        return partial(_convolution, name, layer)
    if (kind, axes) in ((nn.BatchNorm1d, 2), (nn.BatchNorm2d, 4)) and layer.momentum is not None:
        return partial(_batch_norm, name, layer)
    if (kind, axes) == (nn.LayerNorm, 2):
        return partial(_layer_norm, name, layer)
    raise NoChain


def _link(node: fx.Node, module: nn.Module, before: Tensor, after: Tensor) -> Link | None:
    layer = module.get_submodule(str(node.target)) if node.op == "call_module" else None
    kind = node.target if layer is None else type(layer)
    if kind in RESHAPING:
        if after.ndim > 2 or len(after) != len(before):
            raise NoChain
        return _flattened if before.ndim == 4 else None
    if len(node.all_input_nodes) > 1:
        raise NoChain
    if kind in ELEMENTWISE or (kind in CHANNELWISE and before.ndim == 4):
        call: Any = getattr(Tensor, kind) if isinstance(kind, str) else kind if layer is None else layer
        return lambda values, _: call(values, *node.args[1:], **node.kwargs)
    return _with_weights(str(node.target), layer, before.ndim)


def _whereabouts(module: nn.Module) -> str:
    """It changes if a forward pass draws or counts, which a trace would do only once."""
    plain = [value for each in module.modules() for value in vars(each).values() if isinstance(value, int | float)]
    numpy: Any = np.random.get_state()
    return repr((plain, hash(random.getstate()), numpy[2], hash(torch.get_rng_state().numpy().tobytes())))


class Chain:
    def __init__(self, module: nn.Module, rows: Tensor) -> None:
        """For the mode that the module is in, and rows like these. It raises if the module is no chain."""
        before = _whereabouts(module)
        traced = fx.symbolic_trace(module)
        if rows.ndim not in (2, 4) or _whereabouts(module) != before:
            raise NoChain
        trial = fx.Interpreter(traced, garbage_collect_values=False)
        trial.run(rows.clone())
        nodes = [node for node in traced.graph.nodes if isinstance(trial.env[node], Tensor)]
        self._links: list[Link] = []
        for earlier, node in pairwise(nodes):
            if node.args[:1] != (earlier,):
                raise NoChain
            if node.op != "output" and (link := _link(node, module, trial.env[earlier], trial.env[node])):
                self._links.append(link)
        if nodes[-1].op != "output" or trial.env[nodes[-1]].ndim > 2:
            raise NoChain

    def __call__(self, inputs: Tensor, tensors: Tensors) -> Tensor:
        """From inputs of shape (members, rows, ...) to outputs of shape (members, outputs, rows)."""
        if inputs.ndim == 3:
            values = inputs.mT
        else:
            values = inputs.transpose(0, 1).flatten(1, 2).contiguous(memory_format=torch.channels_last)
        for link in self._links:
            values = link(values, tensors)
        return values
