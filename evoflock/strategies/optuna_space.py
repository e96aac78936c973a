"""What every strategy that is built on Optuna needs."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from evoflock.search.space import Array, Choice, Int, Named, Parameter, Params, Space, Values


def distribution(parameter: Parameter) -> BaseDistribution:
    if isinstance(parameter, Choice):
        return CategoricalDistribution(range(len(parameter.options)))
    if isinstance(parameter, Int):
        return IntDistribution(int(parameter.low), int(parameter.high), log=parameter.log)
    return FloatDistribution(parameter.low, parameter.high, log=parameter.log)


class OptunaSpace:
    """A space as Optuna sees it: every free parameter in every trial, and a choice by its index."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.distributions: dict[str, BaseDistribution] = (
            {name: distribution(parameter) for name, parameter in space.free.items()}
            if isinstance(space, Named)
            else {f"x{i}": FloatDistribution(*ends) for i, ends in enumerate(zip(space.low, space.high, strict=True))}
        )

    def values(self, drawn: list[Params]) -> Values:
        space = self.space
        if not isinstance(space, Named):
            return np.array([[params[name] for name in self.distributions] for params in drawn])
        choices = {name: p.options for name, p in space.free.items() if isinstance(p, Choice)}
        return [space.complete(params | {name: choices[name][params[name]] for name in choices}) for params in drawn]

    def params(self, values: Values, random: np.random.Generator) -> list[Params]:
        """A parameter that was not in use gets a random value, so that it tells the sampler nothing."""
        space = self.space
        if not isinstance(space, Named):
            return [
                dict(zip(self.distributions, row, strict=True)) for row in values.clip(space.low, space.high).tolist()
            ]
        rows: list[Params] = [{} for _ in values]
        for name, parameter in space.free.items():
            for row, point, filler in zip(rows, values, parameter.decode(random.random(len(values))), strict=True):
                value = point.get(name, filler)
                row[name] = parameter.index(value) if isinstance(parameter, Choice) else value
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
