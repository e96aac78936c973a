"""The first message to a worker process."""

from pathlib import Path
from typing import NamedTuple


class Setup(NamedTuple):
    driver: int
    threads: int
    path: list[str]
    argv: list[str]
    folder: Path
    """Through which the workers share large values."""
    relays_output: bool
    """The driver shows what they print, above its progress bar or in its notebook."""
    tries_gpu: bool = False
    """After a CUDA error, a worker that has a GPU begins with a trial step."""
