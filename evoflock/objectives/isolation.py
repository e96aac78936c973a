"""Seeds the global generators for a user's function, and puts them back afterwards."""

import os
import random
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any
from zlib import crc32

import numpy as np


def _seed_torch(torch: Any, seed: int, device: str) -> None:
    # Seeding every device takes longer than a quick function does.
    (torch.default_generator if device == "cpu" else torch).manual_seed(seed)
    if device == "cuda":
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True, warn_only=True)


@contextmanager
def _kernels_put_back(device: str) -> Iterator[None]:
    torch = sys.modules.get("torch") if device == "cuda" else None
    was_on = bool(torch and torch.are_deterministic_algorithms_enabled())
    only_warned = bool(torch and torch.is_deterministic_algorithms_warn_only_enabled())
    try:
        yield
    finally:
        if device == "cuda" and (torch := sys.modules.get("torch")):
            torch.use_deterministic_algorithms(was_on, warn_only=only_warned)


_put_back_later = ContextVar("put_back_later", default=False)


@contextmanager
def generators_put_back() -> Iterator[None]:
    """Saving them costs as much as a quick generation, so of nested uses only the outermost does."""
    if _put_back_later.get():
        yield
        return
    torch = sys.modules.get("torch")
    python, numpy, torchs = random.getstate(), np.random.get_state(), torch and torch.get_rng_state()
    token = _put_back_later.set(True)
    try:
        yield
    finally:
        _put_back_later.reset(token)
        random.setstate(python)
        np.random.set_state(numpy)
        if torch:
            torch.set_rng_state(torchs)


class Generators:
    """The global generators of Python, NumPy and torch. It is also an import hook, to seed a torch that comes late."""

    def __init__(self, device: str) -> None:
        self._device, self._seed = device, 0

    def seed(self, seed: int) -> None:
        self._seed = seed
        random.seed(seed)
        np.random.seed(seed)
        if torch := sys.modules.get("torch"):
            _seed_torch(torch, seed, self._device)

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "torch" else None
        if spec and spec.loader:
            loader: Any = spec.loader

            def execute_and_seed(module: Any) -> None:
                del loader.exec_module
                # Only the first trial of a process imports it, and that must not change the trial's other draws.
                python, numpy = random.getstate(), np.random.get_state()
                loader.exec_module(module)
                random.setstate(python)
                np.random.set_state(numpy)
                _seed_torch(module, self._seed, self._device)

            loader.exec_module = execute_and_seed
        return spec


@contextmanager
def own_generators(device: str) -> Iterator[Generators]:
    """Leave the global generators as they were."""
    generators = Generators(device)
    with generators_put_back(), _kernels_put_back(device):
        # The user's function may run a search of its own, which must not move its generators.
        token = _put_back_later.set(False)
        sys.meta_path.insert(0, generators)
        try:
            yield generators
        finally:
            sys.meta_path.remove(generators)
            _put_back_later.reset(token)


def generators_digest() -> int:
    """Equal while the global generators stand at one place."""
    numpy: Any = np.random.get_state()
    torch = sys.modules.get("torch")
    torchs = crc32(torch.get_rng_state().numpy()) if torch else 0
    return hash((random.getstate()[1], crc32(numpy[1]), numpy[2], torchs))
