"""scikit-learn's `param_distributions` as a space."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from evoflock.search.errors import InputError
from evoflock.search.space.base import Params
from evoflock.search.space.named import Named
from evoflock.search.space.parameters import Choice, Float, Int, Parameter

TABLE = "table"
"""The parameter that says which of several dicts a point is drawn from."""
TAIL = 1e-3
"""So much of each end is left out of a distribution that has no bounds. A search would otherwise go to infinity."""
SEEDS = 2**31 - 1


def _at_quantile(distribution: Any, share: float) -> Any:
    value = distribution.ppf(share).item()
    return int(value) if hasattr(distribution, "pmf") and value % 1 == 0 else value


def _drawn(distribution: Any, seed: int) -> Any:
    return distribution.rvs(random_state=seed)


def _parameter(name: str, given: Any) -> tuple[Parameter, Callable[[Any], Any] | None]:
    """And the function from its values to the estimator's, where those differ."""
    if isinstance(given, Float | Int | Choice):
        return given, None
    if hasattr(given, "ppf") and hasattr(given, "rvs"):
        low, high = (end.item() for end in given.support())
        if getattr(getattr(given, "dist", None), "name", "") == "randint":
            return Int(low, high), None
        least = TAIL if abs(low) == float("inf") else 1e-12
        return Float(least, 1 - TAIL if high == float("inf") else 1), partial(_at_quantile, given)
    if hasattr(given, "rvs"):
        return Int(0, SEEDS), partial(_drawn, given)
    if isinstance(given, Iterable) and not isinstance(given, str | Mapping) and len(options := list(given)):
        return Choice(options), None
    raise InputError(f'The parameter "{name}" needs a list of values or a distribution, but has {given!r:.200}.')


class Distributions:
    """Called with a point of its `space`, it gives the estimator's parameters."""

    def __init__(self, given: Any) -> None:
        tables = [given] if isinstance(given, Mapping) else list(given)
        if not tables or not all(isinstance(table, Mapping) for table in tables):
            raise InputError(f"param_distributions is a dict or a list of dicts, but it is {given!r:.200}.")
        self.tables = len(tables)
        self._names: dict[str, tuple[str, Callable[[Any], Any] | None]] = {}
        parameters: dict[str, Parameter] = {f"{TABLE}:": Choice([str(at) for at in range(len(tables))])}
        for at, table in enumerate(tables):
            for name, entry in table.items():
                parameter, convert = _parameter(name, entry)
                when = {f"{at}:{parent}": values for parent, values in (parameter.when or {}).items()}
                parameters[f"{at}:{name}"] = replace(parameter, when=when | {f"{TABLE}:": str(at)})
                self._names[f"{at}:{name}"] = name, convert
        self.space = Named(parameters)

    def __call__(self, point: Params) -> Params:
        used = ((point[key], *named) for key, named in self._names.items() if key in point)
        return {name: convert(value) if convert else value for value, name, convert in used}

    def one_of_each_table(self) -> list[Params]:
        starts = [{f"{TABLE}:": str(at)} for at in range(self.tables)]
        return [self(point) for point in self.space.actual(self.space.with_starts([{}] * self.tables, starts))]
