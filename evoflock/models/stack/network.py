"""What the trainer needs of a stack of networks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from evoflock.models.stack.flat import Flat


class Columns(NamedTuple):
    """A table's inputs begin with numbers, and go on with the codes of categories."""

    numbers: int = 0
    coded: int = 0
    levels: int = 0
    """The codes of all columns are distinct, and below this."""


@dataclass(frozen=True)
class Frame:
    """What all members of a stack have in common."""

    inputs: tuple[int, ...]
    """The shape of one row."""
    outputs: int
    copies: int
    batch: int
    """Rows in a training step."""
    device: torch.device
    constants: Tensor | None = None
    """What each fold's encoder gives its networks to use but not to train, with the fold first."""
    columns: Columns = field(default_factory=Columns)


class Neighbours(NamedTuple):
    members: range
    architectures: Sequence[Any]


class Stack(ABC):
    autograd: ClassVar[bool] = False
    """Whether `backward` relies on autograd. If not, the stack runs in inference mode."""

    def __init__(self, architectures: Sequence[Any], frame: Frame) -> None:
        """`architectures` are sorted by `rank`. A subclass adds its slots here."""
        self.architectures, self.frame = list(architectures), frame
        self.members = len(architectures) * frame.copies
        self.weights = Flat(frame.device)
        self.statistics = Flat(frame.device)
        """State that is saved with the weights but not trained, such as running means."""
        self.noise = Flat(frame.device, torch.int32)
        """The state of dropout's random streams."""

    @cached_property
    def grads(self) -> Tensor:
        """Laid out like `weights.values`."""
        return torch.zeros_like(self.weights.values)

    @cached_property
    def batch_statistics(self) -> Tensor:
        """Those of the latest training step, laid out like `statistics.values`."""
        return torch.zeros_like(self.statistics.values)

    @staticmethod
    def rank(architecture: Any) -> Any:
        """A sort key that puts architectures that can share work next to each other."""
        return 0

    def neighbours(self, architectures: Sequence[Any], key: Callable[[Any], Any] | None = None) -> Iterator[Neighbours]:
        """Runs of architectures that agree on the key."""
        stop = 0
        for _, run in groupby(architectures, key):
            alike = list(run)
            start, stop = stop, stop + len(alike) * self.frame.copies
            yield Neighbours(range(start, stop), alike)

    def initialise(self, randoms: Sequence[np.random.Generator]) -> None:
        self.weights.draw(randoms)
        self.statistics.draw(randoms)
        if len(self.noise):
            sizes = self.noise.sizes(self.members)
            # Each raw draw has 64 bits, and so starts two streams. A stream's state must be odd.
            states = [
                random.bit_generator.random_raw(size // 2 + 1).view(np.int32)[:size]
                for random, size in zip(randoms, sizes, strict=True)
            ]
            self.noise.load(np.concatenate(states) | 1)

    def named(self, member: int) -> dict[str, Tensor]:
        """Views of all that a saved member consists of."""
        return self.weights.named(member) | self.statistics.named(member)

    @abstractmethod
    def forward(self, inputs: Tensor, training: bool) -> Tensor:
        """Outputs of shape (members, outputs, rows), valid until the next call. Callers never change `inputs`."""

    @abstractmethod
    def backward(self, slopes: Tensor) -> None:
        """Set `grads`, given the loss's slope at each output of the last training `forward`."""

    def jacobian(self) -> Tensor:
        """After `backward`: each row's share of the gradient, with shape (members, weights, rows)."""
        raise NotImplementedError(f"{type(self).__name__} gives no Jacobian.")
