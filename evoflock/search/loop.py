"""Chooses how a search is scheduled."""

from evoflock.search.errors import InputError
from evoflock.search.executor import Job
from evoflock.search.folder import RunFolder
from evoflock.search.islands import Islands
from evoflock.search.plan import Plan, Tally, Watcher
from evoflock.search.refill import Refill
from evoflock.search.rounds import Rounds
from evoflock.search.space import Vector
from evoflock.search.strategy import Population, PopulationSettings

LONG_RUN = 200_000
"""So many evaluations are cheap ones, and too many to journal one by one."""


def evolves_in_workers(plan: Plan) -> bool:
    """With one island, both ways give the same trials."""
    settings = plan.recipe.settings
    if not isinstance(settings, PopulationSettings):
        return False
    if plan.schedule == "async" or len(plan.objective.scores) > 1:
        return False
    quick = plan.objective.cheap or (settings.horizon or 0) >= LONG_RUN
    return settings.islands > 1 or (quick and isinstance(plan.objective.space, Vector))


def search(plan: Plan, folder: RunFolder, watch: Watcher) -> Job[Tally]:
    """Search until the budget is spent, going on from whatever the folder holds."""
    folder.journal.append("limit", trials=plan.budget)
    if evolves_in_workers(plan):
        return Islands(plan, folder, watch).run()
    return (Refill if plan.schedule == "async" else Rounds)(plan, folder.journal, watch).run()


def check_schedule(plan: Plan) -> None:
    settings, kind = plan.recipe.settings, plan.recipe.kind
    if getattr(settings, "islands", 1) > 1 and not evolves_in_workers(plan):
        raise InputError('Islands work neither with several objectives nor with schedule = "async". Use one island.')
    if plan.schedule == "async" and (kind.descends or (issubclass(kind, Population) and not kind.ahead)):
        raise InputError(
            f'{settings.name} needs each round whole before the next, so it cannot run with schedule = "async". '
            "Use tpe, gp, nsga2, random or grid."
        )


def remedy(plan: Plan) -> str:
    """The settings that would give more workers something to do."""
    settings = plan.recipe.settings
    if evolves_in_workers(plan) and plan.objective.cheap:
        return "Raise strategy.islands"
    choices = ["Raise strategy.population"]
    if isinstance(settings, PopulationSettings):
        choices.append("strategy.islands")
    elif hasattr(settings, "ahead"):
        choices.append("strategy.ahead")
    if getattr(settings, "ramp", 0):
        return " or ".join(choices) + ", with strategy.ramp = 0"
    return " or ".join(choices) + (", or lower training.stack" if plan.objective.stacked else "")
