"""Single parameters: a real number, a whole number or a choice. Each has one gene, in the unit interval."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from decimal import Decimal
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


MOST_STEPS = 10**15


def _exact(number: float) -> Decimal:
    """As it is written: 0.1 is a tenth."""
    return Decimal(str(number))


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
    step: float | None = None
    when: Condition | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "when", _condition(self.when))
        if not all(isinstance(end, Real) and math.isfinite(end) for end in (self.low, self.high)):
            raise InputError(f"A range needs two finite numbers, but has {self.low!r} and {self.high!r}.")
        if self.low > self.high:
            raise InputError(f"The range is empty: low ({self.low}) is above high ({self.high}).")
        if self.log and self.low <= 0:
            raise InputError(f"A log range must start above 0, but low is {self.low}.")
        if self.step is not None and not (isinstance(self.step, Real) and 0 < self.step < math.inf):
            raise InputError(f"A step is a number above 0, but it is {self.step!r}.")
        if self.step and (self.high - self.low) / self.step > MOST_STEPS:
            raise InputError(f"A step of {self.step} is too small for a range from {self.low} to {self.high}.")

    @property
    def stride(self) -> float:
        """The distance between its values, or 0 if it takes any."""
        return self.step or 0

    @cached_property
    def _strides(self) -> int:
        return int((_exact(self.high) - _exact(self.low)) / _exact(self.stride))

    @property
    def is_continuous(self) -> bool:
        return not self.stride

    @property
    def is_fixed(self) -> bool:
        return self.low == self.high or (not self.is_continuous and not self._strides)

    def extremes(self) -> Sequence[Any]:
        """Values that stand for all of its own, where each is to be checked."""
        return self.decode(np.array([0.0, 1.0])) if self.step else (self.low, self.high)

    def checked(self, value: Any) -> Any:
        """A value that a user gave, as it is inside a search."""
        if not isinstance(value, Real) or not self.low <= float(value) <= self.high:
            raise InputError(f"is a number from {self.low} to {self.high}")
        if not self.step:
            return float(value)
        nearest = self.nearest(float(value))
        if abs(nearest - value) > 1e-9 * self.step:
            raise InputError(f"is a number from {self.low} to {self.high} in steps of {self.step}")
        return nearest

    def nearest(self, value: float) -> Any:
        """The nearest of its values."""
        return self._after(self._strides_to(np.array([value])))[0] if self.stride else value

    @cached_property
    def _ends(self) -> tuple[float, float]:
        """Half a stride beyond its first and last value, so that these are as likely as their neighbours."""
        if self.is_continuous:
            return self.low, self.high
        low, high = self.low - self.stride / 2, self.low + self._strides * self.stride + self.stride / 2
        return max(low, self.low / 2) if self.log else low, high

    def _scale(self, genes: Array) -> Array:
        low, high = self._ends
        return low * (high / low) ** genes if self.log else low + (high - low) * genes

    def _strides_to(self, amounts: Array) -> Array:
        strides = np.rint((amounts - self.low) / self.step) if self.step else np.rint(amounts) - self.low
        return np.asarray(strides.clip(0, self._strides))

    def _after(self, strides: Array) -> list[Any]:
        low, stride = _exact(self.low), _exact(self.stride)
        return [float(low + int(count) * stride) for count in strides]

    def decode(self, genes: Array) -> list[Any]:
        amounts = self._scale(genes)
        if self.is_continuous:
            return list(np.clip(amounts, self.low, self.high).tolist())
        return self._after(self._strides_to(amounts))

    def encode(self, value: float) -> float:
        low, high = self._ends
        if low == high:
            return 0.5
        return math.log(value / low) / math.log(high / low) if self.log else (value - low) / (high - low)

    def snap(self, genes: Array) -> Array:
        """The genes that `encode` gives for the values of these."""
        if self.is_continuous:
            return genes
        (low, high), amounts = self._ends, self.low + self.stride * self._strides_to(self._scale(genes))
        return np.log(amounts / low) / math.log(high / low) if self.log else (amounts - low) / (high - low)

    def levels(self, steps: int) -> Iterable[Any]:
        """At most so many values, evenly spread."""
        if not self.is_continuous and self._strides < steps:
            return (self._after(np.array([count]))[0] for count in range(self._strides + 1))
        return list(dict.fromkeys(self.decode(np.linspace(0, 1, steps))))

    def _to_spec(self, number: Callable[[float], float]) -> Any:
        extra = {"log": self.log, "step": self.step and number(self.step), "when": _written(self.when)}
        ends = {"low": number(self.low), "high": number(self.high)}
        return ends | {key: value for key, value in extra.items() if value}


@dataclass(frozen=True)
class Float(_Range):
    """A real number from `low` to `high`; with `step`, one of low, low + step, ..., as written in decimals."""

    def to_spec(self) -> Any:
        return self._to_spec(float)


@dataclass(frozen=True)
class Int(_Range):
    """A whole number from `low` to `high`, both included; with `step`, one of low, low + step, ..."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.low % 1 or self.high % 1:
            raise InputError(f"An Int needs whole numbers, but has {self.low} and {self.high}.")
        if self.stride % 1:
            raise InputError(f"An Int needs a whole step, but has {self.step}.")

    @property
    def stride(self) -> float:
        return self.step or 1

    @property
    def options(self) -> range:
        return range(int(self.low), int(self.high) + 1, int(self.stride))

    forms = options

    def checked(self, value: Any) -> Any:
        if super().checked(value) % 1:
            raise InputError(f"is a whole number from {self.low} to {self.high}")
        return int(value)

    def _after(self, strides: Array) -> list[Any]:
        low, stride = int(self.low), int(self.stride)
        return [low + min(int(count), self._strides) * stride for count in strides.tolist()]

    def to_spec(self) -> Any:
        return self._to_spec(int)


@dataclass(frozen=True)
class Choice:
    """One of `options`, which may be any Python values. With a single option, the parameter is fixed."""

    options: Sequence[Any]
    _: KW_ONLY
    when: Condition | None = None
    forms: list[Any] = field(init=False, repr=False)
    is_continuous = False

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

    def levels(self, steps: int) -> Iterable[Any]:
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

    def indices(self, genes: Array) -> Array:
        count = len(self.forms)
        return np.asarray((genes * count).astype(np.int64).clip(0, count - 1))

    def decode(self, genes: Array) -> list[Any]:
        return [self.forms[index] for index in self.indices(genes)]

    def snap(self, genes: Array) -> Array:
        return (self.indices(genes) + 0.5) / len(self.forms)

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
        keys = ("options", "when") if "options" in given else ("low", "high", "log", "step", "when")
        for key in given:
            if key not in keys:
                raise InputError(f'There is no key "{key}". {suggest(key, keys)}')
        if "options" in given:
            return Choice(value_of(given["options"]), when=given.get("when"))
        if "low" not in given or "high" not in given:
            raise InputError("A range needs both low and high.")
        whole = all(isinstance(given.get(key, 1), Integral) for key in ("low", "high", "step"))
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
