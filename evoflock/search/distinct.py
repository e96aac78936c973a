"""Keeps a small discrete space from being evaluated twice over."""

from itertools import islice

import numpy as np

from evoflock.search.space import Float, Named, Params, Space

MAX_POINTS = 4096


class Unvisited:
    """The points of a small space that no round has asked for yet."""

    def __init__(self, space: Named, points: list[Params]) -> None:
        self._space, self._points = space, points
        self._rows = {repr(point): row for row, point in enumerate(points)}
        self._genes = self._encode(points)
        self._open = np.ones(len(points), bool)

    @classmethod
    def of(cls, space: Space) -> "Unvisited | None":
        if not isinstance(space, Named) or any(isinstance(p, Float) for p in space.free.values()):
            return None
        points = list(islice(space.points(MAX_POINTS + 1), MAX_POINTS + 1))
        return cls(space, points) if len(points) <= MAX_POINTS else None

    @property
    def exhausted(self) -> bool:
        return not self._open.any()

    def _encode(self, points: list[Params]) -> np.ndarray:
        return self._space.encode(points, np.full((len(points), self._space.size), 0.5))

    def visit(self, asked: list[Params]) -> list[Params]:
        """`asked`, with each repeat replaced by the nearest new point while any is left."""
        visited = []
        for point, genes in zip(asked, self._encode(asked), strict=True):
            if self.exhausted:
                break
            row = self._rows.get(repr(point))
            if row is None or not self._open[row]:
                row = int(np.where(self._open, np.abs(self._genes - genes).sum(axis=1), np.inf).argmin())
            self._open[row] = False
            visited.append(self._points[row])
        return visited
