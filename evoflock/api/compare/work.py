"""Equal work: as many evaluations where they are alike, and otherwise as many passes over the data."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from evoflock.api.prepare import Prepared
from evoflock.api.recipes import default_budget
from evoflock.report.markup import counted


class Work(NamedTuple):
    """The limits of a run. At least one is set."""

    budget: int | None = None
    budget_passes: float | None = None

    @property
    def unit(self) -> str:
        return "passes" if self.budget_passes else "evaluations"

    def __str__(self) -> str:
        limits = zip(self, (("evaluation",), ("pass", "passes")), strict=True)
        return " or ".join(counted(limit, *unit) for limit, unit in limits if limit)

    def for_run(self, sample: Prepared) -> "Work":
        """Both limits, where they differ. An evaluation costs at least one pass."""
        budget = math.ceil(min(limit for limit in self if limit))
        single = sample.plan.objective.max_passes == 1 and not sample.plan.recipe.kind.descends
        return Work(budget, None if single else self.budget_passes)

    def evaluations(self, sample: Prepared) -> int:
        """How many of them a run can count on."""
        affordable = (
            math.ceil(self.budget_passes / sample.plan.objective.max_passes) if self.budget_passes else math.inf
        )
        return int(min(self.budget or math.inf, affordable))

    def below(self, other: "Work") -> bool:
        return any(mine and theirs and mine < theirs for mine, theirs in zip(self, other, strict=True))


def own_work(table: Mapping[str, Any]) -> Work | None:
    work = Work(table.get("budget"), table.get("budget_passes"))
    return work if any(work) else None


def _cost(sample: Prepared) -> tuple[bool, float, bool]:
    plan = sample.plan
    prunes = plan.recipe.settings.pruning and plan.objective.max_passes > 1
    return plan.recipe.kind.descends, plan.objective.max_passes, prunes


def equal_work(asked: Work | None, samples: Sequence[Prepared]) -> tuple[Work, Work]:
    """What was asked, or its default, and what each run then gets: the work of the cheapest strategy."""
    plans = [each.plan for each in samples if not each.plan.recipe.kind.descends] or [each.plan for each in samples]
    asked = asked or Work(min(default_budget(plan.recipe.kind, plan.objective) for plan in plans))
    if asked.budget_passes or not asked.budget or len({_cost(each) for each in samples}) == 1:
        return asked, asked
    return asked, Work(None, asked.budget * min(plan.objective.max_passes for plan in plans))
