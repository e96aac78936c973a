"""Chooses where a run's generations are asked and told."""

from evoflock.api.assembly.assembled import Assembled
from evoflock.api.spec import Spec
from evoflock.search.errors import InputError
from evoflock.search.loop.plan import Evolution, Plan, Recipe
from evoflock.search.strategy import LONG_RUN, Population, PopulationSettings


def choose_evolution(spec: Spec, assembled: Assembled, recipe: Recipe) -> Evolution:
    settings, kind, objective = recipe.settings, recipe.kind, assembled.objective
    several_islands = getattr(settings, "islands", 1) > 1
    needs_rounds = spec.schedule == "async" or len(objective.scores) > 1
    if several_islands and needs_rounds:
        raise InputError('Islands work neither with several objectives nor with schedule = "async". Use one island.')
    if spec.schedule == "async" and (kind.descends or kind.waits or (issubclass(kind, Population) and not kind.ahead)):
        raise InputError(
            f'{settings.name} needs each round whole before the next, so it cannot run with schedule = "async". '
            "Use surrogate, tpe, gp, nsga2, random or grid."
        )
    quick = not objective.space.names and (assembled.cheap or (settings.horizon or 0) >= LONG_RUN)
    if needs_rounds or not isinstance(settings, PopulationSettings) or not (several_islands or quick):
        return Evolution.ROUNDS
    return Evolution.CAREFUL_ISLANDS if spec.trial_timeout or assembled.keeps_files else Evolution.ISLANDS


def remedy(spec: Spec, assembled: Assembled, plan: Plan) -> str:
    """The settings that would give more workers something to do."""
    settings = plan.recipe.settings
    if plan.evolution is not Evolution.ROUNDS and assembled.cheap:
        return "Raise strategy.islands"
    choices = ["Raise strategy.population"]
    if isinstance(settings, PopulationSettings):
        choices.append("strategy.islands")
    elif hasattr(settings, "ahead"):
        choices.append("strategy.ahead")
    if getattr(settings, "ramp", 0):
        return " or ".join(choices) + ", with strategy.ramp = 0"
    return " or ".join(choices) + ("" if spec.model is None else ", or lower training.stack")
