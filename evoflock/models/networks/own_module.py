"""A user's factory of `torch.nn` modules as a model for tables."""

import json
from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
from torch import nn

from evoflock.models.data.table.encoder import Scaling, TableEncoder
from evoflock.models.data.table.table import Table
from evoflock.models.networks.model import MAX_WEIGHTS, Design, Model, batch_size_for
from evoflock.models.settings import Hyper
from evoflock.models.stack.modules import Blueprint, ModuleStack, obstacle, stray_tensor
from evoflock.search.errors import InputError
from evoflock.search.space.base import Params
from evoflock.search.space.named import Named
from evoflock.search.space.parameters import Choice, parse_parameter


class ModuleHyper(Hyper):
    scaling: Scaling = "standard"
    own: dict[str, Any] = {}
    """The parameters that the trainer does not know, which go to the factory."""


@lru_cache(maxsize=1024)
def _weights(blueprint: Blueprint, inputs: int, outputs: int) -> int:
    return sum(tensor.numel() for tensor in blueprint.build(inputs, outputs).parameters())


class OwnModule(Model):
    name = "module"
    sample = "breast_cancer"
    Data = Table
    Encoder = TableEncoder
    Parameters = ModuleHyper
    stack = ModuleStack
    factory: ClassVar[Callable[..., nn.Module]]
    inputs = 0

    def hyper(self, params: Params) -> ModuleHyper:
        known = {name: params[name] for name in params if name in ModuleHyper.model_fields and name != "own"}
        return ModuleHyper.parse(known | {"own": {name: params[name] for name in params if name not in known}}, "space")

    def untuned(self, data: Table) -> Params:
        """The middle of each range, and the first of each choice."""
        usual = {"optimizer": "adam", "lr": 3e-3, "batch_size": batch_size_for(len(data.development))}
        if not self.given:
            return usual
        space = Named(self.given)
        genes = [0.0 if isinstance(parameter, Choice) else 0.5 for parameter in space.free.values()]
        return usual | dict(space.decode(np.array([genes or [0.0]]))[0])

    def ranges(self, data: Table) -> dict[str, Any]:
        return {"lr": {"low": 3e-4, "high": 3e-2, "log": True}}

    def architecture(self, hyper: ModuleHyper) -> Blueprint:
        return Blueprint(type(self).factory, self.named(hyper), self.given)

    @staticmethod
    def named(hyper: ModuleHyper) -> str:
        return json.dumps(hyper.own, sort_keys=True)

    def encoding(self, hyper: ModuleHyper) -> Hashable:
        return hyper.scaling

    def size(self, design: Design, data: Table) -> int:
        try:
            return _weights(design.architecture, self.inputs, self.task.outputs)
        except Exception:
            # The worker meets the same error, and records it as this trial's failure.
            return 1

    def kept_to_the_cpu(self, design: Design) -> str | None:
        return stray_tensor(design.architecture, self.inputs, self.task.outputs)

    def check(self, space: Named, data: Table) -> None:
        encoder = data.encoder(data.development, self.design(self.untuned(data)).encoding)
        self.inputs = encoder.inputs(data.raw(data.development[:1])).shape[1]
        self.check_module(space, data)

    def check_module(self, space: Named, data: Table) -> None:
        if "lm" in getattr(space.parameters["optimizer"], "options", ()):
            raise InputError('The optimizer "lm" works with the built-in perceptrons only.')
        design = self.design(self.untuned(data))
        try:
            reason = obstacle(design.architecture, self.inputs, self.task.outputs)
        except Exception as error:
            raise InputError(
                f"Your module fails for {design.architecture.params}, on rows of {self.inputs} inputs with "
                f"{self.task.outputs} output(s): {type(error).__name__}: {error} "
                "A factory that takes (params, inputs, outputs) is told both sizes."
            ) from error
        if (weights := self.size(design, data)) > MAX_WEIGHTS:
            raise InputError(f"A network may have {MAX_WEIGHTS:,} weights, but your module has {weights:,}.")
        if reason:
            self.notes.append(f"Your modules are trained one at a time, because torch.func cannot stack them: {reason}")


def check_factory(factory: Any) -> None:
    if not callable(factory) or isinstance(factory, nn.Module):
        found = "a module that is already built" if callable(factory) else repr(factory)
        raise InputError(f"A model is a name, or a function from parameters to a torch.nn.Module, but it is {found}.")


def from_factory(factory: Any, space: Mapping[str, Any]) -> type[OwnModule]:
    check_factory(factory)
    parameters = {name: parse_parameter(name, each) for name, each in space.items()}
    return type("OwnModule", (OwnModule,), {"factory": staticmethod(factory), "given": parameters})
