"""Single parameters: a real number, a whole number or a choice. Each has one gene, in the unit interval."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from enum import Enum
from functools import cached_property
from numbers import Integral, Real
from pathlib import PurePath
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evoflock.search.errors import InputError, suggest
from evoflock.search.space.forms import for_spec, form_of, has_object, own_copy, value_of

Array: TypeAlias = NDArray[Any]
Condition: TypeAlias = Mapping[str, Any]
"""Other parameters, each with the value or list of values for which a parameter is in use."""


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

    @property
    def is_fixed(self) -> bool:
        return self.low == self.high

    def extremes(self) -> Sequence[Any]:
        """Values that stand for all of its own, where each is to be checked."""
        return self.low, self.high

    def checked(self, value: Any) -> Any:
        """A value that a user gave, as it is inside a search."""
        if not isinstance(value, Real) or not self.low <= float(value) <= self.high:
            raise InputError(f"is a number from {self.low} to {self.high}")
        return float(value)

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

    def levels(self, steps: int) -> Sequence[Any]:
        """At most so many values, evenly spread."""
        return list(dict.fromkeys(self.decode(np.linspace(0, 1, steps))))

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

    def levels(self, steps: int) -> Sequence[Any]:
        few = len(self.options) <= steps
        return self.options if few else list(dict.fromkeys(self.decode(np.linspace(0, 1, steps))))

    def checked(self, value: Any) -> Any:
        if super().checked(value) % 1:
            raise InputError(f"is a whole number from {self.low} to {self.high}")
        return int(value)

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

    @property
    def is_fixed(self) -> bool:
        return len(self.options) == 1

    def extremes(self) -> Sequence[Any]:
        return self.forms

    def levels(self, steps: int) -> Sequence[Any]:
        return self.forms

    def checked(self, value: Any) -> Any:
        # A spec has no tuples, and a list stands for one.
        for form in (self.form_of(value), form_of(tuple(value) if isinstance(value, list) else value)):
            if form in self.forms:
                return self.forms[self.index(form)]
        raise InputError(f"is one of {self.options!r:.200}")

    @cached_property
    def _places(self) -> dict[str, int]:
        return {repr(form): place for place, form in enumerate(self.forms)}

    def index(self, form: Any) -> int:
        # By repr where it matters, since 1, 1.0 and True are equal.
        return self._places[repr(form)] if repr(form) in self._places else self.forms.index(form)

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
    is_code = hasattr(given, "__qualname__") and not isinstance(given, Iterable)
    if not isinstance(form_of(given), dict) or isinstance(given, Enum | PurePath) or is_code:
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


def actual(point: Mapping[str, Any], parameters: Mapping[str, Parameter]) -> dict[str, Any]:
    """An object comes back only if its choice is among the `parameters`, and otherwise its name does."""
    values = dict(point)
    for name, form in point.items():
        if isinstance(form, list | dict):
            choice = parameters.get(name)
            if isinstance(choice, Choice) and has_object(form) and form in choice.forms:
                values[name] = own_copy(choice.options[choice.index(form)])
            else:
                values[name] = value_of(form)
    return values
