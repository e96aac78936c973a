"""Settings that did well together across tables, best first. `python -m benchmarks.tables.portfolio` finds them."""

import json
from functools import cache
from importlib.resources import files
from typing import Any

BOOSTED = ((5_000_000, 1), (1_000_000, 2), (0, 3))
"""From so many rows times features times outputs, so many settings of boosted trees are trained."""


@cache
def _saved() -> dict[str, list[dict[str, Any]]]:
    return dict(json.loads((files(__package__) / "portfolio.json").read_bytes()))


def networks() -> list[dict[str, Any]]:
    return _saved()["networks"]


def boosting(cells: int) -> list[dict[str, Any]]:
    return _saved()["boosting"][: next(count for fewest, count in BOOSTED if cells >= fewest)]
