"""Sizes a search's rounds, look-ahead, islands and stacks for the workers that the user asked for."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from evoflock.search.loop.plan import Evolution, Plan
from evoflock.search.strategy import LookaheadSettings, PopulationSettings, Strategy, StrategySettings

FILLED_ANYWAY = 2
"""Every strategy's defaults keep so many workers busy."""
TASKS_A_WORKER = 1.5
"""Rounds are told in order, so a slow task holds up the asking. With lengths within a factor of 3 this hides it."""
WORKERS_A_TASK, MANY_WORKERS = 8, 128
"""A round of look-ahead has one task for every so many workers. With more than many it has two, to spare the driver."""
WAVES = 3
"""A generation ends with its slowest task, so each worker gets several."""
FEWEST_LOOKS, FEWEST_GENERATIONS, ISLAND_GENERATIONS = 4, 8, 25
"""How often a search should be able to learn within its budget: with look-ahead, by generations, and on an island."""
ENOUGH = 0.75
"""A search that can use this share of its workers is not remarked on."""


def is_settled(strategy: Mapping[str, Any]) -> bool:
    """Whether this `[strategy]` table is one that a run wrote, and so must give that run's trials."""
    return strategy.keys() >= {"horizon", "population"}


class Sizes(NamedTuple):
    strategy: dict[str, int]
    most_stacked: int | None = None


@dataclass(frozen=True)
class Sizing:
    workers: int
    budget: int
    stack: int
    """About how many candidates one task would hold."""
    is_cheap: bool
    """A whole generation is one task."""
    given: Collection[str]
    """The keys of `[strategy]` that the user set, which stay as they are."""

    def sizes(self, kind: type[Strategy], usual: StrategySettings) -> Sizes:
        if self.workers <= FILLED_ANYWAY:
            return Sizes({})
        if self.is_cheap and isinstance(usual, PopulationSettings):
            islands = min(self.workers, self.budget // (ISLAND_GENERATIONS * usual.population))
            return Sizes(self._unless_given(islands=max(usual.islands, islands)))
        if "ahead" in kind.Settings.model_fields:
            return self._looking_ahead(usual)
        return Sizes({}) if self.is_cheap else self._by_generations(kind, usual)

    def _unless_given(self, **sizes: int) -> dict[str, int]:
        return {key: value for key, value in sizes.items() if key not in self.given}

    def _looking_ahead(self, usual: Any) -> Sizes:
        # A stack shrinks only as far as it must for each worker to get two.
        stack = max(1, min(self.stack, usual.population, self.budget // (2 * self.workers)))
        tasks = max(self.workers, min(TASKS_A_WORKER * self.workers, self.budget / (FEWEST_LOOKS * stack)))
        population = stack * math.ceil(self.workers / WORKERS_A_TASK) * (2 if self.workers > MANY_WORKERS else 1)
        if "population" in self.given:
            population = usual.population
        elif "ahead" in self.given:
            population = math.ceil(tasks * stack / (usual.ahead + 1))
        # The oldest round is half done on average, so one more is in flight than the tasks need.
        sizes = self._unless_given(population=population, ahead=min(1000, math.ceil(tasks * stack / population)))
        sizes |= self._unless_given(ramp=0) if isinstance(usual, LookaheadSettings) else {}
        return Sizes(sizes, stack if stack < self.stack else None)

    def _by_generations(self, kind: type[Strategy], usual: StrategySettings) -> Sizes:
        rounds = (kind.ahead + 1) * getattr(usual, "islands", 1)
        population = usual.population
        if "population" not in self.given:
            # Stints are equally long, and a strategy that learns nothing has no need of many rounds.
            affordable = WAVES if kind.ahead else self.budget // (FEWEST_GENERATIONS * self.workers)
            waves = 1 if kind.trains_in_stints else max(1, min(WAVES, affordable))
            population = max(population, math.ceil(waves * self.workers / rounds))
        stack = max(1, min(self.budget, population * rounds) // self.workers)
        return Sizes(self._unless_given(population=population), stack if stack < self.stack else None)


def tasks_at_once(plan: Plan, stack: int, is_cheap: bool) -> int:
    """The most that a search has in flight, half way through its budget."""
    settings, kind = plan.recipe.settings, plan.recipe.kind
    if plan.schedule == "async":
        return plan.budget
    size = settings.round_size(plan.budget // 2) if isinstance(settings, LookaheadSettings) else settings.population
    rounds = getattr(settings, "islands", 1)
    rounds *= getattr(settings, "ahead", kind.ahead) + 1 if plan.evolution is Evolution.ROUNDS else 1
    each = size if is_cheap else min(size, stack)
    return min(rounds * math.ceil(size / each), math.ceil(plan.budget / each))


def shortfall(plan: Plan, at_once: int, workers: int, remedy: str) -> list[str]:
    """A line for the user, if the search cannot use so many workers."""
    if workers <= FILLED_ANYWAY or at_once >= ENOUGH * workers:
        return []
    remedy = f"Raise the budget of {plan.budget:,}" if plan.budget < 2 * workers else remedy
    return [f"This search can keep only {at_once} of its {workers} workers busy. {remedy}, or ask for less."]
