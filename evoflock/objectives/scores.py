"""Reads the scores, and any extra metrics, out of what a user's code returned."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from evoflock.search.errors import printable
from evoflock.search.results import Score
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


def read_one(answer: Any, scores: Sequence[Score]) -> tuple[list[float], dict[str, Any]]:
    if isinstance(answer, float) and len(scores) == 1:
        return [answer], {}
    names, found, metrics = [score.name for score in scores], answer, {}
    if isinstance(answer, Mapping):
        if missing := [name for name in names if name not in answer]:
            raise TypeError(
                f'The returned dict has no "{missing[0]}", only {list(answer)!r:.200}. Say which key is the score, '
                f'as in direction = {{ loss = "minimize" }}.'
            )
        found = [answer[name] for name in names]
        metrics = {printable(str(name)): metric(value) for name, value in answer.items() if name not in names}
    numbers = np.array(_plain(found), dtype=object).ravel().tolist()
    if len(numbers) != len(names) or not all(isinstance(number, Real) for number in numbers):
        raise TypeError(f"The function must return {len(names)} number(s) or a dict, but returned {answer!r:.200}.")
    return [float(number) for number in numbers], metrics


def read_many(answer: Any, scores: Sequence[Score], count: int) -> tuple[Array, list[dict[str, Any]] | None]:
    """From a batched function: an array with a row a point, or a list of what a plain function would return."""
    if isinstance(answer, list | tuple) and len(answer) == count:
        rows, metrics = zip(*(read_one(each, scores) for each in answer), strict=True)
        return np.array(rows), list(metrics) if any(metrics) else None
    table = np.asarray(answer if isinstance(answer, np.ndarray) else _plain(answer))
    if table.dtype.kind not in "biuf" or table.shape[:1] != (count,) or table.size != count * len(scores):
        raise TypeError(
            f"A batched function must return {len(scores)} number(s) for each of its {count} points, one row a point, "
            f"but returned {answer!r:.200}."
        )
    return table.astype(np.float64).reshape(count, -1), None
