"""What the loop is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Literal

from evoflock.search.objective import Objective
from evoflock.search.strategy import Context, Strategy, StrategySettings

NO_BUDGET = 2**53


@dataclass(frozen=True)
class Recipe:
    """Makes the run's strategy, on the driver or in a worker."""

    kind: type[Strategy]
    settings: StrategySettings
    seed: int
    start: Sequence[Any] = ()
    """Points to try first."""

    def make(self, objective: Objective, island: int = 0) -> Any:
        context = Context(objective.space, self.seed, objective.scores, island, self.start, objective.is_rough)
        return self.kind(context, self.settings)


class Evolution(Enum):
    """Where generations are asked and told. All three give the same trials."""

    ROUNDS = auto()
    """On the driver, and every candidate is journalled."""
    ISLANDS = auto()
    """Inside workers while generations are quick, and otherwise on the driver."""
    CAREFUL_ISLANDS = auto()
    """On the driver, since each candidate must be a task that can be stopped or resumed."""


@dataclass(frozen=True)
class Plan:
    objective: Objective
    recipe: Recipe
    budget: int
    budget_passes: float | None = None
    timeout_s: float | None = None
    trial_timeout_s: float | None = None
    schedule: Literal["rounds", "async"] = "rounds"
    keep_trials: int = 3
    evolution: Evolution = Evolution.ROUNDS
    noisy: bool = False
