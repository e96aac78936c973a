"""How far a forecast may be from the truth, from the errors that the saved model's folds made on later steps."""

from typing import NamedTuple, Self

import numpy as np

from evoflock.search.space.base import Array

LEVELS = (80, 95)
SIZE_POWERS = (0.0, 0.5, 1.0)
USUAL_GROWTH = 0.3
"""Where only one step ahead has been seen."""
CAUTION = 0.5
"""Few errors understate the next, and they also chose the ensemble. The reach grows by this over their horizons."""


class Reach(NamedTuple):
    """An interval reaches `widths` × size ** `size_power` × steps ahead ** `growth` to either side."""

    size_power: float
    growth: float
    widths: list[float]
    """One for each of `LEVELS`."""

    @classmethod
    def fit(cls, errors: Array, sizes: Array, horizons: float) -> Self:
        """`errors` have a column for each step ahead. `horizons` is how many fit into their rows without overlap."""
        steps, errors = np.arange(1.0, errors.shape[1] + 1), np.abs(errors) + 1e-12 * sizes

        def unlikeliness(power: float) -> float:
            """Under Laplace's law. With sizes that hardly differ, errors are taken to grow with them."""
            return float(np.log((errors / sizes**power).mean()) + power * np.log(sizes).mean() - 0.1 * power / horizons)

        power = min(SIZE_POWERS, key=unlikeliness)
        relative = errors / sizes**power
        growth = np.polyfit(np.log(steps), np.log(relative.mean(axis=0)), 1)[0] if len(steps) > 1 else USUAL_GROWTH
        growth = float(np.clip(growth, 0, 1.5))
        widths = np.quantile(relative / steps**growth, np.array(LEVELS) / 100) * (1 + CAUTION / horizons)
        return cls(power, growth, widths.tolist())

    def around(self, forecasts: Array, sizes: Array, distances: Array, bounds: Array) -> dict[str, Array]:
        """The columns low_80, high_80, low_95 and high_95."""
        unit = sizes**self.size_power * distances**self.growth
        return {
            f"{side}_{level}": (forecasts + sign * width * unit).clip(*bounds)
            for level, width in zip(LEVELS, self.widths, strict=True)
            for side, sign in (("low", -1), ("high", 1))
        }
