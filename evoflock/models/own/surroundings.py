"""What a user's function finds around it: seeded global generators, and a copy of what it prints."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from evoflock.models.own.trial import Trial

OUTPUT = "output.txt"


@contextmanager
def own_generators() -> Iterator[None]:
    """Leave the global generators of Python, NumPy and torch as they were."""
    torch = sys.modules.get("torch")
    python, numpy, torchs = random.getstate(), np.random.get_state(), torch and torch.get_rng_state()
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
        if torch:
            torch.set_rng_state(torchs)


@contextmanager
def trial_folder(folders: Path, number: int) -> Iterator[Path]:
    """On a worker that cannot see the run folder, it lasts only as long as the trial."""
    if folders.parent.is_dir():
        yield folders / str(number)
    else:
        with TemporaryDirectory(prefix="evoflock-trial-", ignore_cleanup_errors=True) as scratch:
            yield Path(scratch)


def seed_generators(seed: int, device: str) -> None:
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        # Seeding every device takes longer than a quick function does.
        (torch.default_generator if device == "cpu" else torch).manual_seed(seed)


class _Copying:
    def __init__(self, stream: Any, trial: Trial) -> None:
        self.stream = stream
        self.trial: Trial | None = trial

    def write(self, text: str) -> Any:
        # A logging handler may keep this stream long after its trial.
        if self.trial:
            with (self.trial.dir / OUTPUT).open("a", encoding="utf-8", errors="replace") as file:
                file.write(text)
        return self.stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


@contextmanager
def copying_output(trial: Trial) -> Iterator[None]:
    out: Any = _Copying(sys.stdout, trial)
    err: Any = _Copying(sys.stderr, trial)
    try:
        with redirect_stdout(out), redirect_stderr(err):
            yield
    finally:
        out.trial = err.trial = None
