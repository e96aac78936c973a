"""A user's `torch.nn` modules as a stack: as a chain or through `torch.func.vmap`, or else one at a time."""

import inspect
import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap

from evoflock.models.stack.chain import Chain
from evoflock.models.stack.flat import Slot
from evoflock.models.stack.network import Frame, Stack
from evoflock.models.stack.runtime import CPU, own_random_numbers, quiet_vmap
from evoflock.search.space.parameters import Parameter, actual

PROBE_ROWS = 3


@dataclass(frozen=True, eq=False)
class Example:
    """Some rows of data that is not a table. A module may then return any tensor, or a tuple of them."""

    inputs: Tensor
    outputs: int
    """How many classes or numbers there are to predict."""

    @property
    def row(self) -> int | tuple[int, ...]:
        return self.inputs.shape[1] if self.inputs.ndim == 2 else tuple(self.inputs.shape[1:])


@dataclass(frozen=True)
class Blueprint:
    factory: Callable[..., nn.Module]
    params: str
    """As JSON, so that it can be hashed and sorted."""
    space: Mapping[str, Parameter] = field(default_factory=dict, compare=False)
    """It has the objects that `params` name."""
    example: Example | None = None

    def rows(self, inputs: int) -> Tensor:
        """To try a module on."""
        return self.example.inputs.clone() if self.example else torch.randn(PROBE_ROWS, inputs)

    def build(self, inputs: int, outputs: int, seed: int = 0) -> nn.Module:
        """A new module on the CPU. The factory is given `inputs` and `outputs` if it has those parameters."""
        wanted = inspect.signature(self.factory).parameters
        known = (self.example.row, self.example.outputs) if self.example else (inputs, outputs)
        sizes = {name: size for name, size in zip(("inputs", "outputs"), known, strict=True) if name in wanted}
        with torch.random.fork_rng([]), torch.inference_mode(False), torch.no_grad():
            torch.default_generator.manual_seed(seed)
            module = self.factory(actual(json.loads(self.params), self.space), **sizes)
            if not isinstance(module, nn.Module):
                raise TypeError(f"The factory must return a torch.nn.Module, but returned {module!r:.200}.")
            if any(nn.parameter.is_lazy(tensor) for tensor in module.parameters()):
                module.eval()(self.example.inputs.clone() if self.example else torch.zeros(PROBE_ROWS, inputs))
        return module


def _tensors(module: nn.Module) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """What is trained, and what is only kept. Counters are shared by a block's members."""
    every: dict[str, Tensor] = dict(module.named_parameters()) | dict(module.named_buffers())
    floats = {name: tensor for name, tensor in every.items() if tensor.is_floating_point() and tensor.numel()}
    trained = {name: tensor for name, tensor in floats.items() if tensor.requires_grad}
    return trained, {name: tensor for name, tensor in floats.items() if name not in trained}


def _usual(tensor: Tensor) -> dict[str, Any]:
    """The even range with this tensor's mean and deviation, around which a search for initial weights looks."""
    values = tensor.detach().double()
    return {"centre": values.mean().item(), "spread": 3**0.5 * values.std(correction=0).item()}


def _call(module: nn.Module, tensors: dict[str, Tensor], rows: Tensor) -> Tensor:
    """A row of numbers for each row."""
    outputs = functional_call(module, tensors, (rows,))
    if isinstance(outputs, Tensor):
        return outputs.reshape(len(rows), -1)
    return torch.cat([part.reshape(len(rows), -1) for part in outputs], dim=1)


def _by_member(tensor: Tensor) -> Sequence[Tensor]:
    """An index's gradient is as large as the whole tensor. But only an index may be changed in place."""
    if len(tensor) == 1:
        return [tensor.squeeze(0)]
    return tensor.unbind() if tensor.requires_grad else [tensor[at] for at in range(len(tensor))]


def _mapped(module: nn.Module, tensors: dict[str, Tensor], inputs: Tensor) -> Tensor:
    return vmap(partial(_call, module), randomness="different")(tensors, inputs)


@lru_cache(maxsize=1024)
def obstacle(blueprint: Blueprint, inputs: int, outputs: int, device: torch.device = CPU) -> str | None:
    """Why these modules cannot be stacked, if they cannot. Raises if one does not even run alone."""
    with own_random_numbers(device), torch.inference_mode(False), torch.enable_grad(), quiet_vmap():
        module, rows = blueprint.build(inputs, outputs).to(device), blueprint.rows(inputs).to(device)
        found = module.eval()(rows.clone())
        shapes = [(PROBE_ROWS, outputs), *[(PROBE_ROWS,)] * (outputs == 1)]
        if not blueprint.example and (shape := tuple(found.shape)) not in shapes:
            raise ValueError(f"For {PROBE_ROWS} rows it must return shape ({PROBE_ROWS}, {outputs}), not {shape}.")
        trained, kept = _tensors(module)
        if not trained:
            raise ValueError("It has no weights to train.")
        pair = {name: torch.stack([tensor, tensor]) for name, tensor in (trained | kept).items()}
        try:
            _mapped(module.train(), pair, torch.stack([rows, rows])).sum().backward()
            _mapped(module.eval(), pair, torch.stack([rows, rows]))
        except Exception as error:
            return str(error).splitlines()[0][:200]
    return None


def stray_tensor(blueprint: Blueprint, inputs: int, outputs: int) -> str | None:
    """Torch's complaint if a module mixes CPU tensors with those of its device. The meta device stands for a GPU."""
    try:
        with own_random_numbers(CPU):
            blueprint.build(inputs, outputs).to("meta")(blueprint.rows(inputs).to("meta"))
    except Exception as error:
        # It also lacks some operations that a GPU has.
        if re.search("same device|expected device", str(error), re.IGNORECASE):
            return str(error).splitlines()[0][:200]
    return None


@lru_cache(maxsize=1024)
def chains(blueprint: Blueprint, inputs: int, outputs: int) -> dict[bool, Chain] | None:
    """For training and for predicting, if these modules are chains and the latter gives what they give."""
    with torch.random.fork_rng([]), torch.inference_mode(False), torch.no_grad(), suppress(Exception):
        rows, modes = blueprint.rows(inputs), (True, False)
        found = {mode: Chain(blueprint.build(inputs, outputs).train(mode), rows) for mode in modes}
        pair = [blueprint.build(inputs, outputs, seed).eval() for seed in (0, 1)]
        first, second = (trained | kept for trained, kept in map(_tensors, pair))
        tensors = {name: torch.stack([first[name], second[name]]) for name in first}
        expected = torch.stack([module(rows.clone()).reshape(len(rows), -1).mT for module in pair])
        found[True](torch.stack([rows, rows]), {name: tensor.clone() for name, tensor in tensors.items()})
        if torch.allclose(found[False](torch.stack([rows, rows]), tensors), expected, rtol=1e-3, atol=1e-5):
            return found
    return None


@dataclass
class ModuleBlock:
    """Neighbouring members built from one blueprint."""

    blueprint: Blueprint
    members: slice
    module: nn.Module
    stacked: bool
    chains: Mapping[bool, Chain] | None
    trained: list[Slot]
    kept: list[Slot]
    tensors: dict[str, Tensor]

    def forward(self, inputs: Tensor, training: bool) -> Tensor:
        rows = inputs[self.members]
        if self.chains:
            return self.chains[training](rows, self.tensors)
        if self.module.training != training:
            self.module.train(training)
        if self.stacked and len(rows) > 1:
            outputs = _mapped(self.module, self.tensors, rows)
        else:
            parts = {name: _by_member(tensor) for name, tensor in self.tensors.items()}
            each = [{name: own[at] for name, own in parts.items()} for at in range(len(rows))]
            outputs = torch.stack([_call(self.module, own, x) for own, x in zip(each, rows, strict=True)])
        return outputs.mT


class ModuleStack(Stack):
    autograd = True

    def __init__(self, architectures: Sequence[Blueprint], frame: Frame) -> None:
        super().__init__(architectures, frame)
        self._sizes = frame.inputs[0], frame.outputs
        self._blocks = []
        for members, (blueprint, *_) in self.neighbours(architectures):
            module = blueprint.build(*self._sizes)
            trained, kept = (
                [flat.add(name, members, tuple(tensor.shape), **_usual(tensor)) for name, tensor in tensors.items()]
                for flat, tensors in zip((self.weights, self.statistics), _tensors(module), strict=True)
            )
            chained = chains(blueprint, *self._sizes)
            # What `vmap` can do depends on the device's kernels.
            stacked = bool(chained) or obstacle(blueprint, *self._sizes, frame.device) is None
            places = slice(members.start, members.stop)
            module.to(frame.device).train()
            self._blocks.append(ModuleBlock(blueprint, places, module, stacked, chained, trained, kept, {}))
        self._leaves: list[Tensor] = []
        self._grad_views = [slot.of(self.grads) for block in self._blocks for slot in block.trained]
        for block in self._blocks:
            # `data` gives each view its own version counter, so that updating one does not upset autograd on another.
            trained_views = {slot.name: slot.of(self.weights.values).data.requires_grad_() for slot in block.trained}
            block.tensors = trained_views | {slot.name: slot.of(self.statistics.values).data for slot in block.kept}
            self._leaves += trained_views.values()

    @staticmethod
    def rank(architecture: Blueprint) -> str:
        return architecture.params

    def initialise(self, randoms: Sequence[np.random.Generator]) -> None:
        """Each member starts as its factory makes it."""
        for block in self._blocks:
            for at, random in enumerate(randoms[block.members]):
                trained, kept = _tensors(block.blueprint.build(*self._sizes, int(random.integers(2**62))))
                for name, tensor in (trained | kept).items():
                    block.tensors[name].data[at].copy_(tensor.detach())
        torch.default_generator.manual_seed(seed := int(randoms[0].integers(2**62)))
        if self.frame.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def forward(self, inputs: Tensor, training: bool) -> Tensor:
        with torch.set_grad_enabled(training):
            # A module may change its input in place.
            inputs = inputs.clone()
            outputs = [block.forward(inputs, training) for block in self._blocks]
            self._outputs = torch.cat(outputs) if outputs[1:] else outputs[0]
        return self._outputs

    def backward(self, slopes: Tensor) -> None:
        # Given the slopes themselves, torch would import SymPy to compare their shapes, which takes a second.
        with torch.enable_grad():
            total = (self._outputs * slopes).sum()
        grads = torch.autograd.grad(total, self._leaves, materialize_grads=True)
        torch._foreach_copy_(self._grad_views, grads)
