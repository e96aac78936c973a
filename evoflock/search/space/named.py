"""Named parameters, some perhaps in use only where others have certain values."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, Self

import numpy as np

from evoflock.search.errors import InputError, suggest
from evoflock.search.space.base import Array, Customs, Params, Space, Values, Visited
from evoflock.search.space.forms import form_of, value_of
from evoflock.search.space.nesting import by_dotted_name, flattened, nested, paths_in
from evoflock.search.space.parameters import Choice, Float, Parameter, actual, parse_parameter
from evoflock.search.space.unvisited import Unvisited

MOST_MODELLED = 200
"""A Gaussian process is the best choice for up to so many parameters."""


class Named(Space):
    """Named parameters. A point leaves out those whose condition does not hold.

    They are kept by name, each after those it depends on, so the order in which they were written changes nothing.
    """

    table = "space"

    def __init__(self, parameters: Mapping[str, Any]) -> None:
        if not parameters:
            raise InputError("The space is empty: give it at least one parameter.")
        self.paths, parameters = paths_in(parameters), flattened(parameters)
        waiting = {name: parse_parameter(name, parameters[name]) for name in sorted(parameters)}
        self.parameters: dict[str, Parameter] = {}
        self._needs: dict[str, dict[str, list[Any]]] = {}
        """For each parameter, the forms that others must have for it to be in use."""
        while waiting:
            ready = [name for name, each in waiting.items() if not waiting.keys() & (each.when or {})]
            if not ready:
                raise InputError(f"The conditions of these parameters form a circle: {', '.join(waiting)}.")
            for name in ready:
                self.parameters[name] = self._with_condition(name, waiting.pop(name))
        self.free = {name: p for name, p in self.parameters.items() if not p.is_fixed}
        self.names = list(self.parameters)
        self.size = max(1, len(self.free))
        self.low, self.high = np.zeros(self.size), np.ones(self.size)
        modelled = 50_000 if self.size <= MOST_MODELLED else 0
        self.customs = Customs("de", modelled, budget=100, population=26, draws=32)

    @classmethod
    def from_spec(cls, table: Mapping[str, Any]) -> Self:
        return cls(table)

    def _with_condition(self, name: str, parameter: Parameter) -> Parameter:
        """Checked against the parameters before it, and with a list of values for each that it names."""
        when, self._needs[name] = {}, {}
        for parent, allowed in (parameter.when or {}).items():
            earlier = self.parameters.get(parent)
            if earlier is None or isinstance(earlier, Float):
                raise InputError(f'space.{name} depends on "{parent}", which is no choice or integer of this space.')
            form = earlier.form_of if isinstance(earlier, Choice) else form_of
            is_an_option = isinstance(allowed, tuple) and isinstance(earlier, Choice) and form(allowed) in earlier.forms
            when[parent] = [allowed] if is_an_option else list(allowed)
            self._needs[name][parent] = [form(value) for value in when[parent]]
            if not any(each in earlier.forms for each in self._needs[name][parent]):
                raise InputError(f'space.{name} needs "{parent}" to be {when[parent]!r}, which it never is.')
        return replace(parameter, when=when) if when else parameter

    def _in_use(self, name: str, point: Params) -> bool:
        needs = self._needs[name]
        return not needs or all(key in point and point[key] in needs[key] for key in needs)

    def complete(self, drawn: Mapping[str, Any]) -> Params:
        """The point for a draw of every free parameter: fixed ones added, unused ones left out."""
        point: Params = {}
        for name, parameter in self.parameters.items():
            if self._in_use(name, point):
                point[name] = drawn[name] if name in self.free else parameter.decode(np.zeros(1))[0]
        return point

    def decode(self, genes: Array) -> Values:
        columns = {name: p.decode(genes[:, i]) for i, (name, p) in enumerate(self.free.items())}
        return [self.complete({name: columns[name][row] for name in columns}) for row in range(len(genes))]

    def encode(self, values: Values, like: Array) -> Array:
        genes = like.copy()
        for i, (name, parameter) in enumerate(self.free.items()):
            for row, (point, meant) in enumerate(zip(values, parameter.decode(like[:, i]), strict=True)):
                if point.get(name, meant) != meant:
                    genes[row, i] = parameter.encode(point[name])
        return genes

    def snap(self, genes: Array) -> Array:
        snapped = np.full(genes.shape, np.nan)
        places = {name: place for place, name in enumerate(self.free)}
        in_use: dict[str, Array] = {}
        for name, parameter in self.parameters.items():
            in_use[name] = np.ones(len(genes), bool)
            for parent, allowed in self._needs[name].items():
                in_use[name] &= in_use[parent]
                if parent in places:
                    drawn = self.free[parent].decode(genes[:, places[parent]])
                    in_use[name] &= np.array([value in allowed for value in drawn], bool)
            if name in places:
                snapped[:, places[name]] = np.where(in_use[name], parameter.snap(genes[:, places[name]]), np.nan)
        return snapped

    def points(self, steps: int) -> Iterator[Params]:
        """Every point in order, with `steps` evenly spread values for each range that has more."""
        names = list(self.parameters)

        def extend(point: Params, at: int) -> Iterator[Params]:
            if at == len(names):
                yield point
            elif self._in_use(names[at], point):
                for value in self.parameters[names[at]].levels(steps):
                    yield from extend(point | {names[at]: value}, at + 1)
            else:
                yield from extend(point, at + 1)

        return extend({}, 0)

    def grid(self, steps: int, count: int) -> Iterator[Values]:
        points = self.points(steps)
        while some := list(islice(points, count)):
            yield some

    def axes(self) -> Mapping[str, Parameter]:
        return self.free

    def on_axes(self, values: Values, random: np.random.Generator) -> list[Params]:
        rows: list[Params] = [{} for _ in values]
        for name, parameter in self.free.items():
            for row, point, filler in zip(rows, values, parameter.decode(random.random(len(values))), strict=True):
                row[name] = point.get(name, filler)
        return rows

    def from_axes(self, drawn: list[Params]) -> Values:
        return [self.complete(params) for params in drawn]

    def continuous_genes(self, point: Any) -> Array:
        return np.flatnonzero([each.is_continuous and name in point for name, each in self.free.items()])

    def allows(self, name: str, value: Any) -> bool:
        """Whether this is a free parameter, and the value one of its own."""
        try:
            self._checked(name, value)
        except InputError:
            return False
        return name in self.free

    def _checked(self, name: str, value: Any) -> Any:
        if name not in self.parameters:
            raise InputError(f'start: there is no parameter "{name}". {suggest(str(name), self.parameters)}')
        try:
            return self.parameters[name].checked(value_of(value))
        except InputError as rule:
            raise InputError(f"start: {name} {rule}, but is given as {value!r}.") from None

    def starting_points(self, given: Any) -> list[Any]:
        """They may leave parameters out."""
        points = given if isinstance(given, list | tuple) else [given]
        if not all(isinstance(point, Mapping) for point in points):
            raise InputError(f"start is a list of tables from parameter to value, but it is {given!r:.200}.")
        flat = (by_dotted_name(point, self.paths) for point in points)
        return [{name: self._checked(name, value) for name, value in point.items()} for point in flat]

    def with_starts(self, values: Values, starts: Sequence[Any]) -> Values:
        middle = {name: parameter.decode(np.array([0.5]))[0] for name, parameter in self.free.items()}
        points = [self.complete(middle | drawn | start) for drawn, start in zip(values, starts, strict=False)]
        return [*points, *values[len(starts) :]]

    def actual(self, values: Values) -> Values:
        return [nested(actual(point, self.parameters), self.paths) for point in values]

    def by_name(self, point: Any) -> Params:
        return dict(point)

    def visits(self, seed: int) -> Visited:
        return Unvisited(self, seed)

    def to_spec(self) -> dict[str, Any]:
        table = {name: parameter.to_spec() for name, parameter in self.parameters.items()}
        # A group of nothing but plain values would not be read as a group.
        fixed = {name: [table[name]] for name in self.paths if not isinstance(table[name], list | dict)}
        return nested(table | fixed, self.paths)
