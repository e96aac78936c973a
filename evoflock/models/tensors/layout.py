"""Outputs and targets of any shape as one row of numbers each, which is how the trainer holds them."""

import math
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor


def parts_of(value: Any) -> list[Tensor]:
    return list(value) if isinstance(value, tuple | list) else [value]


@dataclass(frozen=True)
class Layout:
    """Of a tensor, or of a tuple of them, without the first axis."""

    shapes: tuple[tuple[int, ...], ...]
    dtypes: tuple[torch.dtype, ...]
    is_tuple: bool

    @classmethod
    def of(cls, value: Any) -> Self:
        parts = parts_of(value)
        shapes, dtypes = (tuple(part.shape[1:]) for part in parts), (part.dtype for part in parts)
        return cls(tuple(shapes), tuple(dtypes), isinstance(value, tuple | list))

    @property
    def width(self) -> int:
        return sum(map(math.prod, self.shapes))

    @staticmethod
    def flat(value: Any) -> Tensor:
        return torch.cat([part.reshape(len(part), -1).float() for part in parts_of(value)], dim=1)

    def restored(self, rows: Tensor) -> Any:
        pieces = rows.split([math.prod(shape) for shape in self.shapes], dim=1)
        each = zip(pieces, self.shapes, self.dtypes, strict=True)
        parts = tuple(piece.reshape(len(piece), *shape).to(dtype) for piece, shape, dtype in each)
        return parts if self.is_tuple else parts[0]
