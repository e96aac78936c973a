"""Chooses how a search is scheduled."""

from evoflock.search.executor import Job
from evoflock.search.folder import RunFolder
from evoflock.search.islands import Islands
from evoflock.search.plan import Plan, Tally, Watcher
from evoflock.search.rounds import Rounds
from evoflock.search.space import Vector
from evoflock.search.strategy import PopulationSettings

LONG_RUN = 200_000
"""So many evaluations are cheap ones, and too many to journal one by one."""


def evolves_in_workers(plan: Plan) -> bool:
    """With one island, both ways give the same trials."""
    settings = plan.recipe.settings
    if not isinstance(settings, PopulationSettings):
        return False
    quick = plan.objective.cheap or (settings.horizon or 0) >= LONG_RUN
    return settings.islands > 1 or (quick and isinstance(plan.objective.space, Vector))


def search(plan: Plan, folder: RunFolder, watch: Watcher) -> Job[Tally]:
    """Search until the budget is spent, going on from whatever the folder holds."""
    folder.journal.append("limit", trials=plan.budget)
    if evolves_in_workers(plan):
        return Islands(plan, folder, watch).run()
    return Rounds(plan, folder.journal, watch).run()
