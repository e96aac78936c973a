"""Gives each draw of a sampler a random stream of its own, so that the order in which trials ask does not matter."""

import random
from collections.abc import Iterator
from copy import deepcopy
from types import ModuleType
from typing import Any
from zlib import crc32

import numpy as np
from optuna.samplers import BaseSampler

from evoflock.search.seeds import derive_seed
from evoflock.strategies.samplers.auto_sampler import AutoSampler

DEEPEST = 5
_GENERATORS = (np.random.RandomState, np.random.Generator, random.Random)


def _reached(holder: Any, seen: set[int], depth: int = DEEPEST) -> Iterator[Any]:
    """An object, its attributes, and theirs."""
    if id(holder) in seen or not depth or isinstance(holder, type | ModuleType | random.SystemRandom):
        return
    seen.add(id(holder))
    yield holder
    parts = holder if isinstance(holder, list | tuple) else getattr(holder, "__dict__", {}).values()
    for part in parts:
        yield from _reached(part, seen, depth - 1)


def _generators(sampler: BaseSampler | None) -> list[Any]:
    return [each for each in _reached(sampler, set()) if isinstance(each, _GENERATORS)]


def own_seed(sampler: BaseSampler | None) -> int | None:
    """A number that follows from the seed that a sampler was given. An Optuna sampler without one has no generator."""
    if isinstance(sampler, AutoSampler):
        return sampler.seed
    draws = [deepcopy(generator).random() for generator in _generators(sampler)]
    return crc32(repr(draws).encode()) if draws else None


class Reseeder:
    """The streams follow from the study's seed and from the sampler's own."""

    def __init__(self, sampler: BaseSampler, seed: int) -> None:
        self.sampler, self._key = sampler, (seed, own_seed(sampler) or 0)
        for holder in list(_reached(sampler, set())):
            if type(holder).__name__ == "LazyRandomState":
                _ = holder.rng
        self._generators = _generators(sampler)

    def reseed(self, *purpose: int | str) -> None:
        first = derive_seed(*self._key, *purpose) if self._generators else 0
        for seed, generator in enumerate(self._generators, first):
            if isinstance(generator, np.random.Generator):
                generator.bit_generator.state = type(generator.bit_generator)(seed).state
            else:
                generator.seed(seed)
