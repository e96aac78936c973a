"""Checks the candidates that a user gives a search to start from."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from evoflock.search.errors import InputError, suggest
from evoflock.search.forms import form_of, value_of
from evoflock.search.space import Choice, Int, Named, Space, Vector


def _value(space: Named, name: str, value: Any) -> Any:
    if name not in space.parameters:
        raise InputError(f'start: there is no parameter "{name}". {suggest(str(name), space.parameters)}')
    parameter, value = space.parameters[name], value_of(value)
    if isinstance(parameter, Choice):
        # A spec has no tuples, and a list stands for one.
        for form in (parameter.form_of(value), *([form_of(tuple(value))] if isinstance(value, list) else ())):
            if form in parameter.forms:
                return parameter.forms[parameter.index(form)]
        raise InputError(f"start: {name} is one of {parameter.options!r:.200}, but is given as {value!r}.")
    whole = isinstance(parameter, Int)
    number: Any = value if isinstance(value, Real) else np.nan
    if not parameter.low <= number <= parameter.high or (whole and number % 1):
        raise InputError(
            f"start: {name} is a {'whole ' * whole}number from {parameter.low} to {parameter.high}, "
            f"but is given as {value!r}."
        )
    return int(number) if whole else float(number)


def _vectors(space: Vector, given: Any) -> list[Any]:
    try:
        rows = np.array(given, dtype=np.float64, ndmin=2)
    except (TypeError, ValueError):
        rows = np.empty(0)
    if rows.shape[1:] != (space.size,) or not ((space.low <= rows) & (rows <= space.high)).all():
        raise InputError(f"start is a list of vectors, each of {space.size} numbers within the bounds.")
    return list(rows.tolist())


def starting_points(space: Space, given: Any) -> list[Any]:
    """From one point or a list of them."""
    if given is None or (isinstance(given, list) and not given):
        return []
    if isinstance(space, Vector):
        return _vectors(space, given)
    points = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(point, Mapping) for point in points):
        raise InputError(f"start is a list of tables from parameter to value, but it is {given!r:.200}.")
    return [{name: _value(space, name, value) for name, value in point.items()} for point in points]
