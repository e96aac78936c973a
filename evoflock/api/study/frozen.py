"""An Optuna trial as plain data, and as a row of our own tables."""

from datetime import datetime
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from evoflock.objectives.scores import metric
from evoflock.search.errors import InputError
from evoflock.search.results import Detail, Score
from evoflock.search.space.forms import form_of, has_object, value_of
from evoflock.search.space.parameters import Choice
from evoflock.strategies.samplers.learnt_space import parameter_of

RANGES = {"float": FloatDistribution, "int": IntDistribution}


def _plain_distribution(distribution: Any) -> list[Any]:
    if isinstance(distribution, CategoricalDistribution):
        return ["choice", *map(form_of, distribution.choices)]
    kind = "int" if isinstance(distribution, IntDistribution) else "float"
    return [kind, distribution.low, distribution.high, distribution.log, distribution.step]


def _distribution(name: str, kind: str, *arguments: Any) -> BaseDistribution:
    if kind in RANGES:
        return RANGES[kind](*arguments)
    if has_object(list(arguments)):
        raise InputError(
            f'The choices of "{name}" are Python objects, of which a run folder holds only the names, so this study '
            "cannot be loaded. Choose among their names instead."
        )
    return CategoricalDistribution([value_of(form) for form in arguments])


def to_plain(trial: FrozenTrial) -> dict[str, Any]:
    """Of an attribute that is an object, only the name is kept."""
    times = trial.datetime_start, trial.datetime_complete
    return {
        "number": trial.number,
        "state": trial.state.name,
        "values": trial.values,
        "times": [time and time.isoformat() for time in times],
        "params": {
            name: [each.to_internal_repr(trial.params[name]), *_plain_distribution(each)]
            for name, each in trial.distributions.items()
        },
        "reports": list(trial.intermediate_values.items()),
        "user": form_of(trial.user_attrs),
        "system": form_of(dict(trial.system_attrs)),
    }


def from_plain(plain: dict[str, Any]) -> FrozenTrial:
    distributions = {name: _distribution(name, *entry[1:]) for name, entry in plain["params"].items()}
    start, complete = (time and datetime.fromisoformat(time) for time in plain["times"])
    return FrozenTrial(
        number=plain["number"],
        trial_id=plain["number"],
        state=TrialState[plain["state"]],
        value=None,
        values=plain["values"],
        datetime_start=start,
        datetime_complete=complete,
        params={name: each.to_external_repr(plain["params"][name][0]) for name, each in distributions.items()},
        distributions=distributions,
        user_attrs=value_of(plain["user"]),
        system_attrs=value_of(plain["system"]),
        intermediate_values=dict(plain["reports"]),
    )


def detail_of(trial: FrozenTrial, score: Score) -> Detail:
    detail = Detail(optuna=to_plain(trial))
    if trial.user_attrs:
        detail["metrics"] = {str(key): metric(value) for key, value in trial.user_attrs.items()}
    if reports := trial.intermediate_values:
        detail["curve"] = [[step, score.as_loss(reports[step])] for step in sorted(reports)]
    return detail


def for_the_spec(distribution: BaseDistribution) -> Any:
    if isinstance(distribution, CategoricalDistribution):
        return Choice(distribution.choices).to_spec()
    return parameter_of(distribution).to_spec()
