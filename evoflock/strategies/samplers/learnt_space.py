"""The space of a define-by-run objective, worked out from what its trials asked for."""

from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from evoflock.search.space.base import Params
from evoflock.search.space.parameters import Choice, Float, Int, Parameter

CHANGES_BY_HAND = 2
"""A range that has changed more often depends on other parameters, and is taken to be as wide as it ever was."""
MOST_PARENT_VALUES, EVIDENCE = 64, 300


def _labels(choices: Sequence[Any]) -> list[Any]:
    """Any value can be a choice, so the model sees ranks in place of numbers, and places in place of all else."""
    if all(isinstance(choice, Real) for choice in choices):
        return list(np.argsort(np.argsort(np.array(choices, float), kind="stable")).tolist())
    return [str(place) for place in range(len(choices))]


def parameter_of(distribution: BaseDistribution, when: Mapping[str, Any] | None = None) -> Parameter:
    if isinstance(distribution, CategoricalDistribution):
        return Choice(_labels(distribution.choices), when=when)
    if isinstance(distribution, IntDistribution):
        step = distribution.step if distribution.step > 1 else None
        return Int(distribution.low, distribution.high, log=distribution.log, step=step, when=when)
    assert isinstance(distribution, FloatDistribution)
    return Float(distribution.low, distribution.high, log=distribution.log, step=distribution.step, when=when)


def for_optuna(distribution: BaseDistribution, value: Any) -> Any:
    """From a value of `parameter_of` this distribution."""
    if isinstance(distribution, CategoricalDistribution):
        return distribution.choices[_labels(distribution.choices).index(value)]
    return value


def _widest(first: Any, second: Any) -> BaseDistribution:
    if isinstance(second, CategoricalDistribution) or type(first) is not type(second) or first.log != second.log:
        return second  # type: ignore[no-any-return]
    # Two ranges' steps need not line up.
    return type(second)(min(first.low, second.low), max(first.high, second.high), log=second.log)  # type: ignore[no-any-return]


class LearntSpace:
    def __init__(self) -> None:
        self.distributions: dict[str, BaseDistribution] = {}
        """In the order in which they were first asked for."""
        self._latest: dict[str, BaseDistribution] = {}
        self._widest: dict[str, BaseDistribution] = {}
        self._changes: Counter[str] = Counter()
        self._complete: list[Params] = []

    def add(self, trial: FrozenTrial) -> None:
        for name, distribution in trial.distributions.items():
            if (before := self._latest.get(name)) != distribution:
                self._latest[name] = distribution
                self._widest[name] = _widest(self._widest[name], distribution) if before else distribution
                self._changes[name] += before is not None
                self.distributions[name] = self._widest[name] if self._changes[name] > CHANGES_BY_HAND else distribution
        # Any other trial may have ended before it asked for all its parameters.
        if trial.state == TrialState.COMPLETE:
            self._complete.append(trial.params)

    def point(self, params: Params) -> Params | None:
        """A trial's parameters as values of `parameters`, or None if one lies outside them."""
        point = {}
        for name, value in params.items():
            distribution: Any = self.distributions.get(name)
            if isinstance(distribution, CategoricalDistribution):
                try:
                    point[name] = _labels(distribution.choices)[int(distribution.to_internal_repr(value))]
                except ValueError:
                    return None
            elif distribution is not None:
                if not (isinstance(value, Real) and distribution.low <= value <= distribution.high):
                    return None
                point[name] = value
        return point

    def parameters(self) -> dict[str, Parameter]:
        latest, parameters = self._complete[-EVIDENCE:], dict[str, Parameter]()
        sometimes = {name for name in self.distributions if not all(name in params for params in latest)}
        points = [point for params in latest if (point := self.point(params)) is not None] if sometimes else []
        for name, distribution in self.distributions.items():
            when = _condition(name, parameters, points) if name in sometimes else None
            parameters[name] = parameter_of(distribution, when)
        return parameters


def _condition(name: str, earlier: Mapping[str, Parameter], points: Sequence[Params]) -> dict[str, list[Any]] | None:
    """The earlier parameter, with the fewest values, that tells without fail whether a trial asks for this one."""
    parents = {
        parent: each.options
        for parent, each in earlier.items()
        if not isinstance(each, Float) and len(each.options) <= MOST_PARENT_VALUES
    }
    for parent in sorted(parents, key=lambda parent: len(parents[parent])):
        asking = {point.get(parent) for point in points if name in point}
        not_asking = {point[parent] for point in points if name not in point and parent in point}
        if asking and not_asking and None not in asking and not asking & not_asking:
            # A value that no trial has had yet may ask for it.
            allowed = [value for value in parents[parent] if value not in not_asking]
            if allowed:
                return {parent: allowed}
    return None
