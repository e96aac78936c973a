"""Random streams, each keyed by the run's seed and by what it is for."""

from zlib import crc32

import numpy as np


def _sequence(key: tuple[int | str, ...]) -> np.random.SeedSequence:
    entropy = [crc32(part.encode()) if isinstance(part, str) else int(part) for part in key]
    # SeedSequence ignores trailing zeros, so the length tells (seed, 1) from (seed, 1, 0).
    return np.random.SeedSequence([*entropy, len(entropy)])


def stream(*key: int | str) -> np.random.Generator:
    """The generator for a key such as `(seed, trial, fold)`."""
    return np.random.Generator(np.random.PCG64(_sequence(key)))


def derive_seed(*key: int | str) -> int:
    """A 31-bit seed for a library that takes an integer."""
    return int(_sequence(key).generate_state(1)[0] >> 1)
