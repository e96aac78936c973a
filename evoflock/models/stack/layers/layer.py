"""What a layer of a perceptron must do. It serves many members at once, with its backward pass written out.

Activations are matrices with a row for each unit of each member, and a column for each row of data.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from torch import Tensor

from evoflock.models.stack.flat import Flat, Slot
from evoflock.models.stack.network import Stack

Calls: TypeAlias = list[Callable[[], Any]]
"""They are bound to their buffers once, and then allocate nothing."""


class Block(NamedTuple):
    """Neighbouring members whose layers at one depth have the same shape."""

    members: range
    architectures: Sequence[Any]
    inputs: int
    units: int


class Site(NamedTuple):
    """One depth of several blocks."""

    name: str
    depth: int
    blocks: Sequence[Block]

    @property
    def units(self) -> int:
        return sum(len(block.members) * block.units for block in self.blocks)

    def by_block(self, matrix: Tensor) -> Iterator[Tensor]:
        """Views of shape (members, units, rows)."""
        parts = matrix.split([len(block.members) * block.units for block in self.blocks])
        return (part.view(len(block.members), block.units, -1) for block, part in zip(self.blocks, parts, strict=True))

    def add_vectors(self, flat: Flat, name: str, centre: float) -> list[Slot]:
        """Slots with one element a unit."""
        return [flat.add(f"{self.name}.{name}", block.members, (block.units,), centre=centre) for block in self.blocks]


@dataclass
class Program:
    """The calls of one pass over a fixed number of rows, which each layer extends in turn."""

    rows: int
    training: bool
    flowing: dict[int, tuple[Tensor, Tensor | None]]
    """By a block's first member: its latest activations, and where the slope at them belongs."""
    values: Tensor = field(init=False)
    slopes: Tensor = field(init=False)
    """The same for all blocks of the latest site, as matrices."""
    forward: Calls = field(default_factory=list)
    backward: Calls = field(default_factory=list)
    factors: list[tuple[Slot, Tensor, Tensor]] = field(default_factory=list)
    """For each weight matrix: the slope at its outputs, and its inputs."""

    def extend(self, site: Site, forward: Calls, backward: Calls, values: Tensor) -> None:
        """`forward` fills `values`. `backward` turns `slopes`, in place, into those at the layer's inputs."""
        self.forward += forward
        self.backward[:0] = backward
        self.values = values
        for block, own, slopes in zip(site.blocks, site.by_block(values), site.by_block(self.slopes), strict=True):
            self.flowing[block.members.start] = own, slopes


class Layer(ABC):
    def __init__(self, stack: Stack, site: Site) -> None:
        """A subclass adds its slots to the stack here."""
        self.stack, self.site = stack, site

    @abstractmethod
    def compile(self, program: Program) -> None:
        """Extend the program by this layer."""
