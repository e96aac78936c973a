"""What spaces whose points are arrays have in common. Several points are the rows of one array."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from evoflock.search.space.base import Array, Params, Space, Values


class Arrays(Space):
    @abstractmethod
    def checked_starts(self, rows: Array) -> Array:
        """As points of the space. `rows` may have any shape."""

    def starting_points(self, given: Any) -> list[Any]:
        try:
            rows = np.array(given, dtype=np.float64, ndmin=2)
        except (TypeError, ValueError):
            rows = np.empty(0)
        return list(self.checked_starts(rows).tolist())

    def with_starts(self, values: Values, starts: Sequence[Any]) -> Values:
        return np.concatenate([np.array(starts), values[len(starts) :]])

    def actual(self, values: Values) -> Values:
        return values.copy()

    def by_name(self, point: Any) -> Params:
        return {"x": point.tolist()}
