"""Equal work: as many evaluations where they are alike, and otherwise as many passes over the data."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from evoflock.api.assembly.prepare import Prepared
from evoflock.api.assembly.strategy import default_budget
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


class Terms(NamedTuple):
    """The work of a problem's runs. A later start keeps these terms, so that finished runs stay comparable."""

    budget: int | None
    budget_passes: float | None
    passes_each: float
    """What an evaluation of the budget is worth."""
    unlike: bool
    """Whether evaluations differ in cost between the strategies."""

    @property
    def work(self) -> Work:
        if self.unlike and self.budget and not self.budget_passes:
            return Work(None, self.budget * self.passes_each)
        return Work(self.budget, self.budget_passes)


def equal_terms(asked: Work | None, samples: Sequence[Prepared], before: Terms | None) -> Terms:
    """The budget is that of the strategy whose evaluations are cheapest, and by default the smallest default."""
    plain = [each for each in samples if not each.plan.recipe.kind.descends] or samples
    default = min(default_budget(each.plan.recipe.kind, each.assembled) for each in plain)
    terms = before or Terms(default, None, min(each.plan.objective.max_passes for each in plain), False)
    terms = terms._replace(unlike=terms.unlike or len({_cost(each) for each in samples}) > 1)
    return terms._replace(**asked._asdict()) if asked else terms
