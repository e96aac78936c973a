"""What an ensemble needs of a member."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self, TypeAlias

from evoflock.models.data.dataset import Anchors, Encoder
from evoflock.models.networks.model import Model
from evoflock.search.space.base import Array

Tensors: TypeAlias = dict[str, Array]
Encoded: TypeAlias = tuple[Array, Anchors | None]


def prefixed(prefix: str, tensors: Mapping[str, Array]) -> Tensors:
    return {prefix + name: value for name, value in tensors.items()}


def under(prefix: str, tensors: Mapping[str, Array]) -> Tensors:
    return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}


class Member(ABC):
    kind: ClassVar[str]

    def __init__(self, model: Model, encoders: Sequence[Encoder]) -> None:
        self.model, self.task, self.encoders = model, model.task, encoders

    @property
    def work(self) -> int:
        """About what one row costs, in the multiplications of a matrix product."""
        return 0

    def encode(self, raw: Any) -> Any:
        """Members of one kind that hold the very same encoders share this."""
        return [(encoder.inputs(raw), encoder.anchors(raw)) for encoder in self.encoders]

    @abstractmethod
    def outputs(self, encoded: Any) -> Array:
        """Probabilities or numbers, one column an output."""

    @abstractmethod
    def saved(self) -> tuple[dict[str, Any], Tensors]:
        """All but its encoders, as JSON values and arrays."""

    @classmethod
    @abstractmethod
    def restore(cls, model: Model, encoders: Sequence[Encoder], saved: Mapping[str, Any], tensors: Tensors) -> Self: ...
