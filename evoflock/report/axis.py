"""Axes: from values to places, and where the ticks go."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evoflock.search.space.base import Array

LARGEST = 1e300
"""Values are held within this, so that a range can be computed."""
LOG_RATIO = 200
LONGEST_LABEL = 30


@dataclass(frozen=True)
class Axis:
    title: str = ""
    log: bool | None = False
    """None chooses it when the values are positive and span orders of magnitude."""
    limits: tuple[float, float] | None = None
    """Values beyond them are drawn at the edge."""
    whole: bool = False
    """Ticks fall on whole numbers."""
    categories: Sequence[str] = ()
    """The names of the values 0, 1, 2 and so on. On a y axis the first is at the top."""
    times: Sequence[str] = ()
    """Like categories, for an x axis on which only some need be named."""


def shortened(label: str, length: int = LONGEST_LABEL) -> str:
    return label if len(label) <= length else label[: length - 1] + "…"


def _linear_ticks(low: float, high: float, count: int, whole: bool) -> list[tuple[float, str]]:
    rough = max((high - low) / count, float(whole))
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(
        power * factor for factor in (1, 2, 5, 10) if power * factor >= rough * 0.75 and power * factor >= whole
    )
    values = [step * index for index in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]
    top, place = math.log10(max(abs(low), abs(high), step)), math.floor(math.log10(step) + 1e-9)
    form = f",.{max(0, -place)}f" if -4 < top < 7 else f".{math.floor(top) - place + 1}g"
    return [(value, format(value, form)) for value in values]


def _log_ticks(low: float, high: float, count: int) -> list[tuple[float, str]]:
    """`low` and `high` are exponents."""
    stride = max(1, round((high - low) / count))
    factors = (1, 2, 5) if 3 * (high - low) <= count + 1 else (1, 3) if high - low < 2.2 else (1,)
    exponents = [power for power in range(math.floor(low), math.ceil(high) + 1) if power % stride == 0]
    values = [factor * 10.0**power for power in exponents for factor in factors]
    inside = [value for value in values if value and low <= math.log10(value) <= high]
    return [(value, f"{value:,g}") for value in inside] if inside[1:] else _linear_ticks(10**low, 10**high, 4, False)


class Scale:
    """An axis fitted to its values."""

    def __init__(self, axis: Axis, values: Array) -> None:
        known = values[np.isfinite(values)].clip(-LARGEST, LARGEST)
        low, high = axis.limits or ((float(known.min()), float(known.max())) if len(known) else (0.0, 1.0))
        low, high = max(low, -LARGEST), min(high, LARGEST)
        self.axis = axis
        self.log = low > 0 and (high > LOG_RATIO * low if axis.log is None else axis.log)
        if self.log:
            low, high = math.log10(max(low, 1 / LARGEST)), math.log10(max(high, 1 / LARGEST))
        if axis.categories:
            low, high, margin = 0, len(axis.categories) - 1, 0.55
        elif high - low > max(1e-12 * abs(low), 1 / LARGEST):
            margin = 0.03 * (high - low)
        else:
            margin = max(abs(low) / 20, float(axis.whole or self.log or abs(low) < 1 / LARGEST))
        self.low, self.high = low - margin, high + margin

    def share(self, values: Array | float) -> Array:
        """How far along the axis each value lies, from 0 to 1."""
        held = np.clip(values, 1 / LARGEST if self.log else -LARGEST, LARGEST)
        along = np.clip(np.log10(held) if self.log else held, self.low, self.high)
        return np.asarray((along - self.low) / (self.high - self.low))

    def ticks(self, count: int) -> list[tuple[float, str]]:
        """About `count` values with their labels, or every category."""
        if self.axis.categories:
            return list(enumerate(self.axis.categories))
        if self.log:
            return _log_ticks(self.low, min(self.high, 307), count)
        return _linear_ticks(self.low, self.high, count, self.axis.whole)
