"""Builds the strategy that a spec asks for."""

from typing import Any

from evoflock.api.spec import Spec
from evoflock.search.errors import InputError
from evoflock.search.objective import Objective
from evoflock.search.plan import Recipe
from evoflock.search.space import Vector
from evoflock.search.strategy import Population, Strategy
from evoflock.search.usercode import Reference
from evoflock.strategies import STRATEGIES


def strategy_class(name: Any) -> type[Strategy]:
    """From a registered name, FILE.py:NAME, a `Strategy`, a DEAP toolbox or a function from seed to Optuna sampler."""
    reference = Reference.parse(name)
    given = reference.load() if reference else STRATEGIES.load(name) if isinstance(name, str) else name
    if isinstance(given, type) and issubclass(given, Strategy):
        return given
    if callable(given):
        from evoflock.strategies.sampled import from_sampler

        return from_sampler(given)
    from deap.base import Toolbox

    from evoflock.strategies.toolbox import from_toolbox

    if isinstance(given, Toolbox):
        return from_toolbox(given)
    raise InputError(
        "A strategy is a name, a subclass of evoflock.GA, a DEAP toolbox or a function from a seed to an Optuna "
        f"sampler, but it is {given!r}."
    )


def _own_defaults(objective: Objective) -> dict[str, Any]:
    return dict(getattr(objective, "search_defaults", {}))


def default_budget(kind: type[Strategy], objective: Objective) -> int:
    if budget := _own_defaults(objective).get("budget"):
        return int(budget)
    if kind.descends:
        return 256
    return 10_000 if issubclass(kind, Population) and isinstance(objective.space, Vector) else 100


def build_recipe(kind: type[Strategy], name: Any, spec: Spec, objective: Objective, budget: int) -> Recipe:
    given = spec.strategy | {"name": name if isinstance(name, str) else kind.__name__}
    if "preset" in kind.Settings.model_fields:
        given = {"preset": spec.preset} | given
    if len(objective.scores) > 1 and not kind.several_objectives:
        raise InputError(f"The strategy {given['name']} takes one objective, but there are {len(objective.scores)}.")
    wished = _own_defaults(objective).get("strategy", {})
    defaults = kind.defaults(objective.space, given) | {
        k: v for k, v in wished.items() if k in kind.Settings.model_fields
    }
    settings = kind.Settings.parse({"horizon": budget} | defaults | given, "strategy")
    return Recipe(kind, settings, spec.seed)
