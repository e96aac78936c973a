"""Reads the scores, and any metrics and constraints, out of what a user's code returned."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from evoflock.search.errors import printable
from evoflock.search.results import Detail, Score
from evoflock.search.space.base import Array

FEW_NUMBERS = 32


def _plain(value: Any) -> Any:
    """Arrays and tensors as numbers or lists."""
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    return value.tolist() if hasattr(value, "tolist") else value


def metric(value: Any) -> Any:
    """A value that a cell of trials.csv can hold."""
    value = _plain(value)
    if isinstance(value, list) and len(value) <= FEW_NUMBERS and all(isinstance(part, int | float) for part in value):
        return value
    if value is None or isinstance(value, int | float):
        return value
    return printable(value if isinstance(value, str) else repr(value)[:200])


def _constraints(given: Any) -> list[float]:
    """From a number, or a list, array or dict of them. Anything else is only a metric. One that is NaN is broken."""
    parts = _plain(list(given.values()) if isinstance(given, Mapping) else given)
    values = np.array(parts, dtype=object).ravel().tolist()
    if any(isinstance(value, bool) for value in values):
        raise TypeError(f"A constraint is a number that must not be above 0, but these are {given!r:.200}.")
    if not all(isinstance(value, Real) for value in values):
        return []
    return [math.inf if math.isnan(value) else float(value) for value in values]


def read_one(answer: Any, scores: Sequence[Score]) -> tuple[list[float], Detail]:
    if isinstance(answer, float) and len(scores) == 1:
        return [answer], {}
    names, found, detail = [score.name for score in scores], answer, Detail()
    if isinstance(answer, Mapping):
        if missing := [name for name in names if name not in answer]:
            raise TypeError(
                f'The returned dict has no "{missing[0]}", only {list(answer)!r:.200}. Say which key is the score, '
                f'as in direction = {{ loss = "minimize" }}.'
            )
        found = [answer[name] for name in names]
        others = {name: value for name, value in answer.items() if name not in names}
        if others:
            detail["metrics"] = {printable(str(name)): metric(value) for name, value in others.items()}
        if "constraints" in others and (constraints := _constraints(others["constraints"])):
            detail["constraints"] = constraints
    numbers = np.array(_plain(found), dtype=object).ravel().tolist()
    if len(numbers) != len(names) or not all(isinstance(number, Real) for number in numbers):
        raise TypeError(f"The function must return {len(names)} number(s) or a dict, but returned {answer!r:.200}.")
    return [float(number) for number in numbers], detail


def read_many(answer: Any, scores: Sequence[Score], count: int) -> tuple[Array, list[Detail] | None]:
    """From a batched function: an array with a row a point, or a list of what a plain function would return."""
    if isinstance(answer, list | tuple) and len(answer) == count:
        rows, details = zip(*(read_one(each, scores) for each in answer), strict=True)
        return np.array(rows), list(details) if any(details) else None
    table = np.asarray(answer if isinstance(answer, np.ndarray) else _plain(answer))
    if table.dtype.kind not in "biuf" or table.shape[:1] != (count,) or table.size != count * len(scores):
        raise TypeError(
            f"A batched function must return {len(scores)} number(s) for each of its {count} points, one row a point, "
            f"but returned {answer!r:.200}."
        )
    return table.astype(np.float64).reshape(count, -1), None
