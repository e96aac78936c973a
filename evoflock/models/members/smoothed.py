"""A series' smoothing, with a linear correction from its window."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from evoflock.models.data.dataset import Encoder
from evoflock.models.members.member import Encoded, Member, Tensors
from evoflock.models.networks.model import Model
from evoflock.search.space.base import Array


class Smoothed(Member):
    kind = "smoothing"

    def __init__(self, model: Model, encoders: Sequence[Encoder], coefficients: Array) -> None:
        """`coefficients` have a row for each input, and a column for each step ahead."""
        super().__init__(model, encoders)
        self.coefficients = coefficients

    def outputs(self, encoded: list[Encoded]) -> Array:
        [(inputs, anchors)] = encoded
        return self.task.bounded(self.encoders[0].unscale(inputs.reshape(len(inputs), -1) @ self.coefficients, anchors))

    def saved(self) -> tuple[dict[str, Any], Tensors]:
        return {}, {"coefficients": self.coefficients}

    @classmethod
    def restore(cls, model: Model, encoders: Sequence[Encoder], saved: Mapping[str, Any], tensors: Tensors) -> Self:
        return cls(model, encoders, tensors["coefficients"])
