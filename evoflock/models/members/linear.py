"""A linear or logistic model."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from evoflock.models.data.dataset import Encoder
from evoflock.models.members.member import Encoded, Member, Tensors
from evoflock.models.networks.model import Model
from evoflock.search.space.base import Array


class LinearModel(Member):
    kind = "linear"

    def __init__(self, model: Model, encoders: Sequence[Encoder], coefficients: Array) -> None:
        """`coefficients` have a column an output, and the intercepts in their last row."""
        super().__init__(model, encoders)
        self.coefficients = coefficients

    def outputs(self, encoded: list[Encoded]) -> Array:
        return self.task.from_sums(encoded[0][0] @ self.coefficients[:-1] + self.coefficients[-1])

    def saved(self) -> tuple[dict[str, Any], Tensors]:
        return {}, {"coefficients": self.coefficients}

    @classmethod
    def restore(cls, model: Model, encoders: Sequence[Encoder], saved: Mapping[str, Any], tensors: Tensors) -> Self:
        return cls(model, encoders, tensors["coefficients"])
