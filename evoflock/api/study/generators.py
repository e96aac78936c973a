"""Gives each draw of a sampler a random stream of its own, so that the order in which trials ask does not matter."""

import random
from collections.abc import Iterator
from typing import Any
from zlib import crc32

import numpy as np
from optuna.samplers import BaseSampler

from evoflock.search.seeds import derive_seed

DEEPEST = 5
_GENERATORS = (np.random.RandomState, np.random.Generator, random.Random)


def _generators(holder: Any, seen: set[int], depth: int = DEEPEST) -> Iterator[Any]:
    """Those among an object's attributes, and theirs."""
    if id(holder) in seen or not depth or isinstance(holder, type | type(random) | random.SystemRandom):
        return
    seen.add(id(holder))
    if isinstance(holder, _GENERATORS):
        yield holder
        return
    parts = holder if isinstance(holder, list | tuple) else getattr(holder, "__dict__", {}).values()
    for part in parts:
        yield from _generators(part, seen, depth - 1)


def _draw(generator: Any) -> int:
    return crc32(repr(generator.random()).encode())


class Reseeder:
    """The streams follow from the study's seed and from the sampler's own, if it was given one."""

    def __init__(self, sampler: BaseSampler, seed: int) -> None:
        self.sampler = sampler
        self._key = seed, *map(_draw, _generators(sampler, set()))
        # An Optuna sampler without a seed has no generator until it needs one.
        sampler.reseed_rng()
        self._generators = list(_generators(sampler, set()))

    def reseed(self, *purpose: int | str) -> None:
        first = derive_seed(*self._key, *purpose) if self._generators else 0
        for seed, generator in enumerate(self._generators, first):
            if isinstance(generator, np.random.Generator):
                generator.bit_generator.state = type(generator.bit_generator)(seed).state
            else:
                generator.seed(seed)
