"""The 24 noiseless functions of the black-box optimisation benchmark (BBOB), through the package `ioh`."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from evoflock.search.errors import InputError
from evoflock.search.settings import Settings
from evoflock.search.space.base import Array

PRECISION = 1e-8
"""As is customary, a function counts as solved this close to its optimum."""


def _numbers(given: Any) -> Any:
    if isinstance(given, str):
        return range(1, 25) if given.strip() == "all" else given.split(",")
    return [given] if isinstance(given, int) else given


class BBOBSettings(Settings):
    bbob: Annotated[list[Annotated[int, Field(ge=1, le=24)]], BeforeValidator(_numbers), Field(min_length=1)]
    dimension: int = Field(10, ge=2, le=640)


@lru_cache(maxsize=32)
def _problem(number: int, instance: int, dimension: int) -> Any:
    try:
        import ioh
    except ImportError:
        raise InputError("The BBOB functions need the package ioh: pip install 'evoflock[bbob]'.") from None
    return ioh.get_problem(number, instance, dimension)


@dataclass(frozen=True)
class BBOB:
    """A batched objective: how far each point's value is above the optimum."""

    number: int
    dimension: int
    instance: int = 1

    def __call__(self, points: Array) -> Array:
        problem = _problem(self.number, self.instance, self.dimension)
        return np.asarray(np.maximum(np.subtract(problem(points), problem.optimum.y), PRECISION))


def bbob_problems(table: dict[str, Any]) -> list[dict[str, Any]]:
    """An entry of `[[problems]]` for each function that the keys `bbob` and `dimension` ask for."""
    settings = BBOBSettings.parse(table)
    size = settings.dimension
    return [
        {
            "label": f"f{number} {_problem(number, 1, 2).meta_data.name} {size}D",
            "objective": BBOB(number, size),
            "batch": True,
            "vector": {"size": size, "low": -5.0, "high": 5.0},
        }
        for number in dict.fromkeys(settings.bbob)
    ]
