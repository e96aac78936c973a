"""What a search may choose: named parameters, or one real vector.

Both kinds of space have genes: a box of real numbers that vector strategies work in. A vector's genes
are its values. Named parameters have one gene each, in the unit interval.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from enum import Enum
from numbers import Integral, Real
from pathlib import PurePath
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evoflock.search.errors import InputError, suggest
from evoflock.search.forms import for_spec, form_of, has_object, own_copy, value_of

Array: TypeAlias = NDArray[Any]
Params: TypeAlias = dict[str, Any]
"""A point of named parameters. Inside a search, a choice's value is its form: see `forms`."""
Values: TypeAlias = Any
"""Several points of a space: a list of `Params`, or an array with one vector a row."""
Condition: TypeAlias = Mapping[str, Any]
"""Other parameters, each with the value or list of values for which a parameter is in use."""

MAX_VECTOR_SIZE = 1_000_000


def _condition(when: Any) -> Condition | None:
    """With several values for each parameter. A tuple stays one, since it may be an option itself."""
    if when is not None and not isinstance(when, Mapping):
        raise InputError(f'"when" is a table such as {{ kind = "a" }}, but it is {when!r}.')
    given = {name: value_of(allowed) for name, allowed in (when or {}).items()}
    several = {name: list(each) if isinstance(each, range) else each for name, each in given.items()}
    return {name: each if isinstance(each, list | tuple) else [each] for name, each in several.items()} or None


def _written(when: Condition | None) -> dict[str, Any]:
    return {name: [for_spec(form_of(value)) for value in allowed] for name, allowed in (when or {}).items()}


@dataclass(frozen=True)
class _Range:
    low: float
    high: float
    _: KW_ONLY
    log: bool = False
    when: Condition | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "when", _condition(self.when))
        if not all(isinstance(end, Real) and math.isfinite(end) for end in (self.low, self.high)):
            raise InputError(f"A range needs two finite numbers, but has {self.low!r} and {self.high!r}.")
        if self.low > self.high:
            raise InputError(f"The range is empty: low ({self.low}) is above high ({self.high}).")
        if self.log and self.low <= 0:
            raise InputError(f"A log range must start above 0, but low is {self.low}.")

    def _ends(self) -> tuple[float, float]:
        return self.low, self.high

    def _scale(self, genes: Array) -> Array:
        low, high = self._ends()
        return low * (high / low) ** genes if self.log else low + (high - low) * genes

    def encode(self, value: float) -> float:
        low, high = self._ends()
        if low == high:
            return 0.5
        return math.log(value / low) / math.log(high / low) if self.log else (value - low) / (high - low)

    def to_spec(self) -> Any:
        extra = {"log": self.log, "when": _written(self.when)}
        return {"low": self.low, "high": self.high} | {key: value for key, value in extra.items() if value}


@dataclass(frozen=True)
class Float(_Range):
    """A real number from `low` to `high`."""

    def decode(self, genes: Array) -> list[Any]:
        return list(np.clip(self._scale(genes), self.low, self.high).tolist())

    def to_spec(self) -> Any:
        return super().to_spec() | {"low": float(self.low), "high": float(self.high)}


@dataclass(frozen=True)
class Int(_Range):
    """A whole number from `low` to `high`, both included."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.low % 1 or self.high % 1:
            raise InputError(f"An Int needs whole numbers, but has {self.low} and {self.high}.")

    @property
    def options(self) -> range:
        return range(int(self.low), int(self.high) + 1)

    forms = options

    def _ends(self) -> tuple[float, float]:
        return self.low - 0.5, self.high + 0.5

    def decode(self, genes: Array) -> list[Any]:
        return list(np.clip(np.rint(self._scale(genes)), self.low, self.high).astype(np.int64).tolist())

    def to_spec(self) -> Any:
        return super().to_spec() | {"low": int(self.low), "high": int(self.high)}


@dataclass(frozen=True)
class Choice:
    """One of `options`, which may be any Python values. With a single option, the parameter is fixed."""

    options: Sequence[Any]
    _: KW_ONLY
    when: Condition | None = None
    forms: list[Any] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        given: Any = self.options
        if isinstance(given, str | bytes) or not isinstance(given, Iterable) or not (options := list(given)):
            raise InputError(f"A choice needs a list of at least one option, but has {given!r}.")
        if isinstance(given, set | frozenset):
            options.sort(key=lambda option: repr(form_of(option)))
        distinct: dict[str, tuple[Any, Any]] = {}
        for option in options:
            form, twins = form_of(option), 1
            # Two objects, such as two lambdas, may have one name.
            while has_object(form) and distinct.get(repr(form), (option,))[0] is not option:
                twins += 1
                form = {"object": f"{value_of(form_of(option))!r} #{twins}"}
            distinct.setdefault(repr(form), (option if has_object(form) else value_of(form), form))
        object.__setattr__(self, "when", _condition(self.when))
        object.__setattr__(self, "options", [option for option, _ in distinct.values()])
        object.__setattr__(self, "forms", [form for _, form in distinct.values()])

    def index(self, form: Any) -> int:
        # By repr where it matters, since 1, 1.0 and True are equal.
        names = [repr(each) for each in self.forms]
        return names.index(repr(form)) if repr(form) in names else self.forms.index(form)

    def form_of(self, value: Any) -> Any:
        """Of one of the options, or else of any value."""
        return next(
            (form for option, form in zip(self.options, self.forms, strict=True) if option is value), form_of(value)
        )

    def decode(self, genes: Array) -> list[Any]:
        count = len(self.forms)
        return [self.forms[i] for i in np.clip((genes * count).astype(np.int64), 0, count - 1)]

    def encode(self, form: Any) -> float:
        return (self.index(form) + 0.5) / len(self.forms)

    def to_spec(self) -> Any:
        options = for_spec(self.forms)
        if self.when:
            return {"options": options, "when": _written(self.when)}
        return options[0] if len(options) == 1 and not isinstance(options[0], list | dict) else options


Parameter: TypeAlias = Float | Int | Choice


def _bare(given: Any) -> Choice:
    """From a value that is neither a parameter nor a table."""
    if isinstance(given, list | range) or (isinstance(given, np.ndarray) and given.ndim == 1):
        return Choice(value_of(list(given)))
    if not isinstance(form_of(given), dict) or isinstance(given, Enum | PurePath) or hasattr(given, "__qualname__"):
        return Choice([given])
    pair = isinstance(given, tuple) and len(given) == 2 and all(isinstance(end, Real) for end in given)
    kind = "Int" if pair and all(isinstance(end, Integral) for end in given) else "Float"
    shown = f"{given!r:.80}"
    ways = [f"ef.{kind}{shown if pair else '(low, high)'} for a range"] * (pair or not isinstance(given, Iterable))
    ways += [f"ef.Choice({shown}) to choose among its items"] * isinstance(given, Iterable)
    raise InputError(
        f"{shown} could mean several things. Write {', '.join(ways)}, or ef.Choice([{shown}]) for this one value."
    )


def parse_parameter(name: str, given: Any) -> Parameter:
    """A parameter from its form in a spec: a range table, a list of options or a plain value."""
    try:
        if isinstance(given, Float | Int | Choice):
            return given
        if not isinstance(given, Mapping):
            return _bare(given)
        keys = ("options", "when") if "options" in given else ("low", "high", "log", "when")
        for key in given:
            if key not in keys:
                raise InputError(f'There is no key "{key}". {suggest(key, keys)}')
        if "options" in given:
            return Choice(value_of(given["options"]), when=given.get("when"))
        if "low" not in given or "high" not in given:
            raise InputError("A range needs both low and high.")
        whole = isinstance(given["low"], Integral) and isinstance(given["high"], Integral)
        return Int(**given) if whole else Float(**given)
    except InputError as error:
        raise InputError(f"space.{name}: {error}") from None


def _is_fixed(parameter: Parameter) -> bool:
    return len(parameter.options) == 1 if isinstance(parameter, Choice) else parameter.low == parameter.high


def actual(point: Params, parameters: Mapping[str, Parameter]) -> dict[str, Any]:
    """An object comes back only if its choice is among the `parameters`, and otherwise its name does."""
    values = dict(point)
    for name, form in point.items():
        if isinstance(form, list | dict):
            choice = parameters.get(name)
            if isinstance(choice, Choice) and form in choice.forms:
                values[name] = own_copy(choice.options[choice.index(form)])
            else:
                values[name] = value_of(form)
    return values


class Named:
    """Named parameters. A point leaves out those whose condition does not hold.

    They are kept by name, each after those it depends on, so the order in which they were written changes nothing.
    """

    def __init__(self, parameters: Mapping[str, Any]) -> None:
        if not parameters:
            raise InputError("The space is empty: give it at least one parameter.")
        if odd := [name for name in parameters if not isinstance(name, str)]:
            raise InputError(f"A parameter's name is text, but one is {odd[0]!r}.")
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
        self.free = {name: p for name, p in self.parameters.items() if not _is_fixed(p)}
        self.size = max(1, len(self.free))
        self.low, self.high = np.zeros(self.size), np.ones(self.size)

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
        """The genes of `values`. Those of `like` are kept where they are unused or mean the same."""
        genes = like.copy()
        for i, (name, parameter) in enumerate(self.free.items()):
            for row, (point, meant) in enumerate(zip(values, parameter.decode(like[:, i]), strict=True)):
                if point.get(name, meant) != meant:
                    genes[row, i] = parameter.encode(point[name])
        return genes

    def points(self, steps: int) -> Iterator[Params]:
        """Every point in order, with `steps` evenly spread values for each range that has more."""
        levels = {name: self._levels(parameter, steps) for name, parameter in self.parameters.items()}
        names = list(levels)

        def extend(point: Params, at: int) -> Iterator[Params]:
            if at == len(names):
                yield point
            elif self._in_use(names[at], point):
                for value in levels[names[at]]:
                    yield from extend(point | {names[at]: value}, at + 1)
            else:
                yield from extend(point, at + 1)

        return extend({}, 0)

    @staticmethod
    def _levels(parameter: Parameter, steps: int) -> Sequence[Any]:
        if isinstance(parameter, Choice) or (isinstance(parameter, Int) and len(parameter.options) <= steps):
            return parameter.forms
        return list(dict.fromkeys(parameter.decode(np.linspace(0, 1, steps))))

    def actual(self, point: Params) -> dict[str, Any]:
        """The point as the user's code takes it, with the very values of the choices."""
        return actual(point, self.parameters)

    def to_spec(self) -> dict[str, Any]:
        return {name: parameter.to_spec() for name, parameter in self.parameters.items()}


class Vector:
    """`size` real numbers between `low` and `high`: numbers, or one bound for each."""

    size: int
    low: Array
    high: Array

    def __init__(self, size: int, low: ArrayLike, high: ArrayLike) -> None:
        if not isinstance(size, Integral) or not 1 <= size <= MAX_VECTOR_SIZE:
            raise InputError(f"A vector has 1 to {MAX_VECTOR_SIZE:,} numbers, but its size is {size!r}.")
        self.size = int(size)
        try:
            self.low, self.high = (np.full(size, end, dtype=np.float64) for end in (low, high))
        except (TypeError, ValueError):
            raise InputError(f"A vector's bounds are numbers, or lists of {size} numbers.") from None
        if not (np.isfinite(self.high - self.low) & (self.low < self.high)).all():
            raise InputError("The vector's range is empty: each low must be finite and below its high.")

    def decode(self, genes: Array) -> Values:
        return genes

    def encode(self, values: Values, like: Array) -> Array:
        return np.asarray(values)

    def actual(self, point: Array) -> Array:
        return point.copy()

    def to_spec(self) -> dict[str, Any]:
        low, high = (end[0].item() if np.ptp(end) == 0 else end.tolist() for end in (self.low, self.high))
        return {"size": self.size, "low": low, "high": high}


Space: TypeAlias = Named | Vector


def take(values: Values, rows: Sequence[int] | Array) -> Values:
    """Some of the points in `values`."""
    return values[rows] if isinstance(values, np.ndarray) else [values[row] for row in rows]


def join(parts: Sequence[Values]) -> Values:
    """The points of several `Values`, in order."""
    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else [p for part in parts for p in part]
