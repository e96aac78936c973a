"""Settings that did well together across tables, best first. `python -m benchmarks.tables.portfolio` finds them."""

import json
from functools import cache
from importlib.resources import files
from typing import Any

SIZES = ((20_000, "huge"), (6_000, "large"), (0, "small"))
"""From so many rows, the list of that name. More rows favour deeper networks."""
BOOSTED = ((3_000_000, 1), (1_000_000, 2), (0, 3))
"""From so many rows times features times outputs, so many settings of boosted trees are trained."""
LEAST_COSTLY_ROWS = 3_000
"""A tree on fewer rows costs about as much, since the time then goes on each feature's bins."""


@cache
def _saved() -> dict[str, list[dict[str, Any]]]:
    return dict(json.loads((files(__package__) / "portfolio.json").read_bytes()))


def _for(kind: str, rows: int) -> list[dict[str, Any]]:
    size = next(name for fewest, name in SIZES if rows >= fewest)
    return _saved()[f"{kind}, {size}"]


def networks(rows: int) -> list[dict[str, Any]]:
    return _for("networks", rows)


def boosting(rows: int, cells_in_a_row: int) -> list[dict[str, Any]]:
    cells = max(rows, LEAST_COSTLY_ROWS) * cells_in_a_row
    return _for("boosting", rows)[: next(count for fewest, count in BOOSTED if cells >= fewest)]
