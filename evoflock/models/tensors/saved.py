"""The winner in model/: its parameters and its weights, but no code."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import torch as safetensors
from torch import Tensor, nn

from evoflock.models.stack.modules import Blueprint, Example
from evoflock.search.errors import InputError
from evoflock.search.space.parameters import Parameter
from evoflock.search.store.folder import DESCRIPTION, FORMAT, TENSORS

KIND = "tensors"


def _tensors(module: nn.Module) -> dict[str, Tensor]:
    return dict(module.named_parameters()) | dict(module.named_buffers())


def filled(module: nn.Module, values: Mapping[str, Tensor]) -> nn.Module:
    """With these values for some of its tensors, and ready to predict."""
    own = _tensors(module)
    with torch.no_grad():
        for name, value in values.items():
            if name not in own or own[name].shape != value.shape:
                raise InputError(f'This factory does not make the module that was saved: they differ in "{name}".')
            own[name].copy_(value)
    return module.eval()


def files(blueprint: Blueprint, module: nn.Module) -> dict[str, bytes]:
    example = blueprint.example
    assert example
    rows = {"shape": example.inputs.shape, "dtype": str(example.inputs.dtype).removeprefix("torch.")}
    described = {"format": FORMAT, "kind": KIND, "params": blueprint.params, "rows": rows, "outputs": example.outputs}
    weights = {name: tensor.detach().contiguous() for name, tensor in _tensors(module).items()}
    return {DESCRIPTION: json.dumps(described).encode(), TENSORS: safetensors.save(weights)}


def load(folder: Path, factory: Callable[..., Any], space: Mapping[str, Parameter]) -> nn.Module:
    described = json.loads((folder / DESCRIPTION).read_bytes())
    rows = torch.zeros(described["rows"]["shape"], dtype=getattr(torch, described["rows"]["dtype"]))
    module = Blueprint(factory, described["params"], space, Example(rows, described["outputs"])).build(0, 0)
    weights = safetensors.load((folder / TENSORS).read_bytes())
    if missing := _tensors(module).keys() - weights.keys():
        raise InputError(f'This factory does not make the module that was saved, which has no "{min(missing)}".')
    return filled(module, weights)
