"""Builds the strategy that a spec asks for."""

from collections.abc import Mapping
from typing import Any

from evoflock.api.assembly.assembled import Assembled
from evoflock.api.spec import Spec
from evoflock.cluster.machine import memory
from evoflock.objectives.reference import Reference
from evoflock.search.errors import InputError
from evoflock.search.loop.plan import Plan, Recipe
from evoflock.search.objective import Objective
from evoflock.search.strategy import Population, Strategy, StrategySettings
from evoflock.strategies import STRATEGIES
from evoflock.strategies.auto import AUTO, Chosen, Situation, choose

SMALLEST_POPULATION, FEW_GENERATIONS = 4, 4
SURELY_FITS = 10**8


def strategy_class(name: Any) -> type[Strategy]:
    """From a registered name, FILE.py:NAME, a `Strategy`, a DEAP toolbox or a function from seed to Optuna sampler."""
    reference = Reference.parse(name)
    given = reference.load() if reference else STRATEGIES.load(name) if isinstance(name, str) else name
    if isinstance(given, type) and issubclass(given, Strategy):
        return given
    if callable(given):
        from evoflock.strategies.samplers.sampled import from_sampler

        return from_sampler(given)
    from deap.base import Toolbox

    from evoflock.strategies.genetic.toolbox import from_toolbox

    if isinstance(given, Toolbox):
        return from_toolbox(given)
    raise InputError(
        "A strategy is a name, a subclass of evoflock.GA, a DEAP toolbox or a function from a seed to an Optuna "
        f"sampler, but it is {given!r}."
    )


def is_auto(name: Any) -> bool:
    return name is None or (isinstance(name, str) and name == AUTO)


def choose_strategy(spec: Spec, assembled: Assembled, budget: int, workers: int) -> Chosen:
    objective, horizon = assembled.objective, spec.strategy.get("horizon")
    planned = horizon if isinstance(horizon, int) else budget
    situation = Situation(objective.space, planned, len(objective.scores), bool(spec.noisy), spec.schedule != "async")
    situation = situation._replace(workers=1 if assembled.cheap else workers)
    return choose(situation, spec.strategy, assembled.default_strategy)


def default_budget(kind: type[Strategy] | None, assembled: Assembled, schedule: str = "rounds") -> int:
    """`kind` is None for `auto`."""
    objective = assembled.objective
    if budget := assembled.defaults.get("budget"):
        return int(budget)
    if kind is None:
        return 100 if objective.scores[1:] or schedule == "async" else objective.space.customs.budget
    if kind.descends:
        return 256
    return objective.space.customs.budget if issubclass(kind, Population) or kind.waits else 100


def build_recipe(
    kind: type[Strategy], name: Any, spec: Spec, assembled: Assembled, budget: int, sizes: Mapping[str, int] = {}
) -> Recipe:
    """`sizes` are keys of `[strategy]` that fill the workers."""
    objective = assembled.objective
    given = spec.strategy | {"name": name if isinstance(name, str) else kind.__name__}
    if "preset" in kind.Settings.model_fields:
        given = {"preset": spec.preset} | given
    if len(objective.scores) > 1 and not kind.several_objectives:
        raise InputError(f"The strategy {given['name']} takes one objective, but there are {len(objective.scores)}.")
    if objective.space.size > kind.most_genes:
        raise InputError(
            f"{given['name']} handles up to {kind.most_genes:,} dimensions, but this space has "
            f"{objective.space.size:,}. Use separable or de."
        )
    wishes = assembled.defaults.get("strategy", {})
    wishes = wishes | (assembled.defaults.get("stints", {}) if kind.trains_in_stints else {})
    wished = {key: value for key, value in wishes.items() if key in kind.Settings.model_fields}
    defaults = kind.defaults(objective.space, given) | wished
    settings = kind.Settings.parse({"horizon": budget} | defaults | dict(sizes) | given, "strategy")
    if kind.trains_in_stints:
        _check_stints(settings, spec, objective)
    islands, horizon = getattr(settings, "islands", 1), settings.horizon or budget
    if kind.evolves and "population" not in {*given, *sizes} and horizon <= settings.population * islands:
        fitted = max(SMALLEST_POPULATION, getattr(settings, "elite", 0) + 2, horizon // (FEW_GENERATIONS * islands))
        settings = settings.model_copy(update={"population": fitted})
    point = 8 * objective.space.size
    needed = kind.memory(objective.space, settings) + 2 * islands * settings.population * point
    # A function's slope takes a point for each gene, and with several objectives every point is kept.
    needed += 2 * objective.space.size * point if kind.descends and spec.model is None else 0
    _check_memory(needed + (4 * budget * point if objective.scores[1:] else 0))
    return Recipe(kind, settings, spec.seed)


def _check_stints(settings: StrategySettings, spec: Spec, objective: Objective) -> None:
    if spec.noisy:
        raise InputError(f"noisy scores points again from their start, so it does not go with {settings.name}.")
    objective.check_stints(getattr(settings, "mutate", ()))


def _check_memory(needed: int) -> None:
    if needed > SURELY_FITS and needed > (free := memory()):
        raise InputError(
            f"This search needs about {needed / 1e9:.1f} GB of memory, but {free / 1e9:.1f} GB is free. "
            "Lower strategy.population or strategy.islands, or search a shorter vector."
        )


def check_evolves(plan: Plan, given: Mapping[str, Any]) -> None:
    """For a new run, whose `[strategy]` table was `given`."""
    settings = plan.recipe.settings
    first_generation = settings.population * getattr(settings, "islands", 1)
    if (
        plan.recipe.kind.evolves
        and given.keys() & {"population", "islands"}
        and "horizon" not in given
        and plan.budget < first_generation
    ):
        raise InputError(
            f"The budget of {plan.budget:,} ends within the first generation of {first_generation:,}, so nothing would "
            "evolve. Raise the budget, or lower strategy.population."
        )
