"""One buffer for a whole stack's weights, so that one call can update them all."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from evoflock.search.space.base import Array


@dataclass(frozen=True)
class Slot:
    """A tensor for each of some neighbouring members. It starts at `centre`, give or take `spread`."""

    name: str
    members: range
    shape: tuple[int, ...]
    start: int
    centre: float
    spread: float
    transposed: bool
    """Stored with its last two axes swapped, which is quicker for some shapes."""

    @property
    def stop(self) -> int:
        return self.start + len(self.members) * math.prod(self.shape)

    def of(self, buffer: Tensor) -> Tensor:
        """Its view of a flat buffer, with shape (members, *shape)."""
        part = buffer[self.start : self.stop]
        count = len(self.members)
        return part.view(count, *self.shape[::-1]).mT if self.transposed else part.view(count, *self.shape)


def span(slots: Sequence[Slot], buffer: Tensor) -> Tensor:
    """Slots that were added one after another, as one vector."""
    return buffer[slots[0].start : slots[-1].stop]


class Flat:
    """Add every slot, then use `values`.

    Dropping members must leave the others' elements in the same order. A member's vector is its elements
    in that order.
    """

    def __init__(self, device: torch.device, dtype: torch.dtype = torch.float32) -> None:
        self.device, self.dtype = device, dtype
        self.slots: list[Slot] = []

    def __len__(self) -> int:
        return self.slots[-1].stop if self.slots else 0

    def add(
        self,
        name: str,
        members: range,
        shape: tuple[int, ...],
        *,
        centre: float = 0.0,
        spread: float = 0.0,
        transposed: bool = False,
    ) -> Slot:
        self.slots.append(Slot(name, members, shape, len(self), centre, spread, transposed))
        return self.slots[-1]

    @cached_property
    def values(self) -> Tensor:
        return torch.zeros(len(self), dtype=self.dtype, device=self.device)

    @cached_property
    def _runs(self) -> tuple[Array, Array]:
        """The buffer as runs of one member's elements: each run's member and length."""
        members = [member for slot in self.slots for member in slot.members]
        lengths = np.repeat(
            [math.prod(s.shape) for s in self.slots], np.array([len(s.members) for s in self.slots], int)
        )
        return np.array(members, np.int32), lengths.astype(np.int64)

    def expand(self, per_member: Array) -> Array:
        """A value for each element, from a value for each member."""
        members, lengths = self._runs
        return np.repeat(per_member[members], lengths)

    def tensor(self, array: Array) -> Tensor:
        """A copy on the device. Torch allocates it, since a product's last bits depend on alignment."""
        return torch.tensor(array, device=self.device)

    def sizes(self, members: int) -> Array:
        return np.bincount(*self._runs, minlength=members).astype(np.int64)

    @cached_property
    def order(self) -> Tensor:
        """The positions of member 0's vector, then of member 1's, and so on."""
        members, lengths = self._runs
        by_member = np.argsort(members, kind="stable")
        starts, sorted_lengths = (lengths.cumsum() - lengths)[by_member], lengths[by_member]
        shifts = starts - (sorted_lengths.cumsum() - sorted_lengths)
        return self.tensor(np.repeat(shifts, sorted_lengths) + np.arange(len(self)))

    def load(self, vectors: Array) -> None:
        """Set every member from their vectors, joined end to end."""
        self.values.index_copy_(0, self.order, self.tensor(vectors.reshape(-1)).to(self.dtype))

    def draw(self, randoms: Sequence[np.random.Generator]) -> None:
        """Give each member its starting values, from its own stream."""
        if any(slot.spread for slot in self.slots):
            sizes = self.sizes(len(randoms))
            self.load(np.concatenate([r.random(n, np.float32) for r, n in zip(randoms, sizes, strict=True)]))
        for slot in self.slots:
            span([slot], self.values).mul_(2 * slot.spread).add_(slot.centre - slot.spread)

    def starting_ranges(self) -> tuple[Array, Array]:
        """The centre and spread of each element of member 0's vector."""
        mine = [slot for slot in self.slots if 0 in slot.members]
        sizes = [math.prod(slot.shape) for slot in mine]
        return np.repeat([slot.centre for slot in mine], sizes), np.repeat([slot.spread for slot in mine], sizes)

    def named(self, member: int) -> dict[str, Tensor]:
        """Views of one member's tensors."""
        mine = [slot for slot in self.slots if member in slot.members and slot.stop > slot.start]
        return {slot.name: slot.of(self.values)[member - slot.members.start] for slot in mine}
