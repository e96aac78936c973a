"""A stint is a trial that trains for some steps, from the checkpoint that an earlier trial ended with."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evoflock.search.errors import RunError

STRANDED = "ended: no training can go on"


class Checkpoint:
    """A file of the driver's. It reaches a worker as its contents, so the two need share no disk."""

    def __init__(self, source: Path | bytes) -> None:
        self._source = source

    def read(self) -> bytes:
        if isinstance(self._source, bytes):
            return self._source
        try:
            return self._source.read_bytes()
        except FileNotFoundError:
            raise RunError(f"The checkpoint {self._source} is gone, so the run cannot go on from it.") from None

    def __reduce__(self) -> Any:
        return Checkpoint, (self.read(),)


@dataclass(frozen=True)
class Stint:
    since: int
    until: int
    is_last: bool
    parent: int | None = None
    seeded_as: int | None = None
    """The trial whose random streams it has, if not its own."""
    checkpoint: Checkpoint | None = None
    """The parent's. The loop adds it."""
