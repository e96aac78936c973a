"""What the three models for tables share: dense layers, with a width drawn for each."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

from pydantic import Field

from evoflock.models.data.table.encoder import Coded, Scaling, TableEncoder
from evoflock.models.data.table.table import Table
from evoflock.models.networks.model import MAX_WEIGHTS, Design, Model
from evoflock.models.settings import Hyper
from evoflock.models.stack.dense import Dense, DenseStack
from evoflock.models.stack.layers.activations import ActivationName
from evoflock.models.stack.layers.embedding import Embedding
from evoflock.search.errors import InputError
from evoflock.search.space.base import Params
from evoflock.search.space.named import Named
from evoflock.search.space.parameters import Choice, Parameter

MAX_LM_WEIGHTS = 2_000
WHOLE_NUMBERS = ("width", "batch_size", "frequencies", "category_size", "cosine_epochs")

_PER_LAYER = re.compile(r"(width|dropout)_([1-9]\d*)")


class PerceptronHyper(Hyper):
    depth: int = Field(1, ge=0, le=32)
    width: int = Field(16, ge=1, le=16_384)
    activation: ActivationName = "relu"
    batch_norm: bool = False
    dropout: float = Field(0.0, ge=0, lt=1)
    scaling: Scaling = "standard"
    frequencies: int = Field(0, ge=0, le=64)
    frequency_scale: float = Field(0.1, gt=0)
    category_size: int = Field(0, ge=0, le=256)
    gain_speed: float = Field(0.0, ge=0)
    layers: dict[str, Any] = Field({}, exclude=True)
    """Values for single layers, such as `width_2`."""

    def per_layer(self, name: str) -> tuple[Any, ...]:
        return tuple(self.layers.get(f"{name}_{i + 1}", getattr(self, name)) for i in range(self.depth))


def penalty_for(data: Table) -> float:
    """The default `l2`: a fixed prior on the weights, which counts for less the more rows there are."""
    return float(f"{10 / len(data.development):.2g}")


def _largest(parameter: Parameter) -> Any:
    return max(parameter.options) if isinstance(parameter, Choice) else parameter.high


class Perceptron(Model):
    Data = Table
    Encoder = TableEncoder
    Parameters = PerceptronHyper
    stack = DenseStack
    blends = True

    def hyper(self, params: Params) -> PerceptronHyper:
        shared, layers = dict(params), {}
        for name in params:
            if match := _PER_LAYER.fullmatch(name):
                layers[name] = getattr(PerceptronHyper.parse({match[1]: shared.pop(name)}, "space"), match[1])
        return PerceptronHyper.parse(shared | {"layers": layers}, "space")

    def architecture(self, hyper: PerceptronHyper) -> Dense:
        rates = hyper.per_layer("dropout")
        embedding = Embedding(hyper.frequencies, hyper.frequency_scale, hyper.category_size, hyper.gain_speed)
        return Dense(hyper.per_layer("width"), hyper.activation, hyper.batch_norm, rates * any(rates), embedding)

    def encoding(self, hyper: PerceptronHyper) -> Hashable:
        return Coded(hyper.scaling) if hyper.category_size else hyper.scaling

    def size(self, design: Design, data: Table) -> int:
        return int(design.architecture.size(*data.inputs(design.encoding), self.task.outputs))

    def override(self, base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
        """`width` replaces `width_1`, `width_2`, ... as well."""
        kept = {k: v for k, v in base.items() if not ((match := _PER_LAYER.fullmatch(k)) and match[1] in changes)}
        return kept | dict(changes)

    def space(self, table: Mapping[str, Any]) -> Named:
        """A `width` that varies becomes one parameter a layer, in use when the network is that deep."""
        given = super().space({"depth": 1} | dict(table))
        depth = given.parameters["depth"]
        expanded: dict[str, Parameter] = {}
        depths = [int(value) for value in getattr(depth, "options", [])]
        if not depths:
            raise InputError("space.depth must be whole numbers: write its range without decimal points.")
        for name, parameter in given.parameters.items():
            if name == "width" and name in given.free:
                layers = (f"width_{layer + 1}" for layer in range(max(depths)))
                expanded |= {layer: parameter for layer in layers if layer not in table}
            else:
                expanded[name] = parameter
        for name, parameter in list(expanded.items()):
            if match := _PER_LAYER.fullmatch(name):
                deep = [value for value in depths if value >= int(match[2])]
                if not deep:
                    del expanded[name]
                elif deep != depths:
                    expanded[name] = replace(parameter, when={**(parameter.when or {}), "depth": deep})
        return Named(expanded)

    def check(self, space: Named, data: Table) -> None:
        parameters = space.parameters
        for name, parameter in parameters.items():
            if name.startswith(WHOLE_NUMBERS) and not hasattr(parameter, "options"):
                raise InputError(f"space.{name} must be whole numbers: write its range without decimal points.")
        sized = ("depth", "width", "dropout", "batch_norm", "frequencies", "category_size", "gain_speed")
        largest = self.design({name: _largest(p) for name, p in parameters.items() if name.startswith(sized)})
        weights = self.size(largest, data)
        if weights > MAX_WEIGHTS:
            raise InputError(f"A network may have {MAX_WEIGHTS:,} weights, but the space holds one of {weights:,}.")
        optimizer = parameters.get("optimizer")
        if isinstance(optimizer, Choice) and "lm" in optimizer.options:
            if largest.architecture.batch_norm or largest.architecture.dropout:
                raise InputError('The optimizer "lm" needs batch_norm = false and dropout = 0.')
            if largest.architecture.input_layers:
                raise InputError('The optimizer "lm" needs frequencies, category_size and gain_speed to be 0.')
            if weights > MAX_LM_WEIGHTS:
                raise InputError(f'The optimizer "lm" handles {MAX_LM_WEIGHTS:,} weights, but was given {weights:,}.')
