"""What every strategy that is built on Optuna needs."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from evoflock.search.errors import InputError
from evoflock.search.space.base import Array, Params, Space, Values
from evoflock.search.space.parameters import Choice, Float, Int

MAX_DIMENSION = 10_000


def distribution(parameter: Float | Int) -> BaseDistribution:
    """Optuna has no steps in a log range, so there its draws are rounded afterwards."""
    low, high = parameter.extremes()
    step = None if parameter.log else parameter.step
    if isinstance(parameter, Int):
        return IntDistribution(int(low), int(high), log=parameter.log, step=int(step or 1))
    return FloatDistribution(low, high, log=parameter.log, step=step)


def _options_for_optuna(choice: Choice) -> list[Any]:
    """The options themselves, which a user's sampler may speak of; or their indices if Optuna cannot hold them."""
    plain = all(form == form and not isinstance(form, list | dict) for form in choice.forms)
    return list(choice.options if plain and len(set(choice.forms)) == len(choice.forms) else range(len(choice.forms)))


class OptunaSpace:
    """A space as Optuna sees it: every parameter in every trial."""

    def __init__(self, space: Space) -> None:
        if space.size > MAX_DIMENSION:
            raise InputError(
                f"Optuna's samplers handle up to {MAX_DIMENSION:,} dimensions, but this space has {space.size:,}. "
                "Use de or iga."
            )
        self.space = space
        self.distributions: dict[str, BaseDistribution] = {}
        self._choices: dict[str, tuple[Choice, list[Any]]] = {}
        self._stepped: dict[str, Float | Int] = {}
        for name, parameter in space.axes().items():
            if isinstance(parameter, Choice):
                self._choices[name] = parameter, _options_for_optuna(parameter)
                self.distributions[name] = CategoricalDistribution(self._choices[name][1])
            else:
                self.distributions[name] = distribution(parameter)
                self._stepped |= {name: parameter} if parameter.step else {}

    def values(self, drawn: list[Params]) -> Values:
        points = [dict(params) for params in drawn]
        for name, (choice, options) in self._choices.items():
            for point in points:
                point[name] = choice.forms[options.index(point[name])]
        for name, parameter in self._stepped.items():
            for point in points:
                point[name] = parameter.nearest(point[name])
        return self.space.from_axes(points)

    def params(self, values: Values, random: np.random.Generator) -> list[Params]:
        rows = self.space.on_axes(values, random)
        for name, (choice, options) in self._choices.items():
            for row in rows:
                row[name] = options[choice.index(row[name])]
        return rows


@contextmanager
def quiet_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)


def failures_as_worst(losses: Array, seen: Array) -> Array:
    """Optuna ignores failed trials, and would return to them. Here they are worse than all that was `seen`."""
    sound = seen[~np.isnan(seen[:, 0])]
    if not len(sound):
        return losses
    spread = np.ptp(sound, axis=0)
    return np.where(np.isnan(losses), sound.max(axis=0) + np.where(spread > 0, spread / 10, 1), losses)
