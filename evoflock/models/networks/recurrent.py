"""What the two models for sequences share: convolutions and an LSTM over a window."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field

from evoflock.models.networks.model import MAX_WEIGHTS, Design, Model
from evoflock.models.settings import Hyper
from evoflock.models.stack.layers.pooling import PoolingName
from evoflock.models.stack.sequence import Recurrent, SequenceStack
from evoflock.search.errors import InputError
from evoflock.search.space.base import Params
from evoflock.search.space.named import Named
from evoflock.search.space.parameters import Choice

MAX_ACTIVATIONS = 50_000_000
"""Window times rows in a step times the widths of all layers, for one network."""


class RecurrentHyper(Hyper):
    optimizer: Literal["adam", "sgd", "adadelta"] = "adam"
    window: int = Field(12, ge=1, le=10_000)
    conv_layers: int = Field(0, ge=0, le=6)
    filters: int = Field(16, ge=1, le=1024)
    """In the first convolution. Each further one has twice as many."""
    kernel: int = Field(3, ge=1, le=100)
    units: int = Field(16, ge=0, le=2048)
    bidirectional: bool = False
    peepholes: bool = False
    pooling: PoolingName = "last"
    dropout: float = Field(0.0, ge=0, lt=1)

    def network(self, pooling: PoolingName, skip: bool = False, dimensions: int = 0) -> Recurrent:
        """Settings of a part that is left out are dropped, so that equal networks share a stack."""
        filters = tuple(self.filters << layer for layer in range(self.conv_layers))
        directions, peepholes = (1 + self.bidirectional, self.peepholes) if self.units else (1, False)
        kernel = self.kernel if filters else 1
        return Recurrent(filters, kernel, self.units, directions, peepholes, pooling, skip, self.dropout, dimensions)


@dataclass(frozen=True)
class RecurrentDesign(Design):
    @property
    def company(self) -> Hashable:
        return super().company, self.architecture.shape


class RecurrentModel(Model):
    stack = SequenceStack

    def design(self, params: Params) -> Design:
        return RecurrentDesign(**vars(super().design(params)))

    def largest(self, space: Named, data: Any) -> Any:
        """The parameters of the largest network in a space, which is refused if that is too large."""
        ends = {}
        for name, parameter in space.parameters.items():
            if self.Parameters.model_fields[name].annotation is int and not hasattr(parameter, "options"):
                raise InputError(f"space.{name} must be whole numbers: write its range without decimal points.")
            ends[name] = max(parameter.options) if isinstance(parameter, Choice) else parameter.high
        design, hyper = self.design(ends), self.Parameters.parse(ends)
        if (weights := self.size(design, data)) > MAX_WEIGHTS:
            raise InputError(f"A network may have {MAX_WEIGHTS:,} weights, but the space holds one of {weights:,}.")
        shape, rows = design.architecture, min(design.batch_size or len(data.development), len(data.development))
        held = vars(hyper)["window"] * max(rows, 256) * (sum(shape.filters) + 8 * shape.directions * shape.units)
        if held > MAX_ACTIVATIONS:
            raise InputError(
                f"A network may hold {MAX_ACTIVATIONS:,} activations, but the space has one with {held:,}. "
                "Lower space.window, space.units or space.batch_size."
            )
        return hyper
