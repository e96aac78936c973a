"""The second protocol: a strategy proposes candidates and learns from their losses."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from evoflock.search.results import INFEASIBLE_FROM, Results, Score
from evoflock.search.seeds import stream
from evoflock.search.settings import Settings
from evoflock.search.space.base import Array, Space, Values
from evoflock.search.stints import Stint

COPIES_OF_A_ROUND = 14
SMALLEST_ROUND = 2
LONG_RUN = 200_000
"""So many evaluations are cheap ones, and too many to journal one by one."""


def mean_and_spread(values: Array) -> tuple[float, float]:
    """NumPy's mean and standard deviation to the last bit, in a third of the time for a population's few values."""
    mean = np.add.reduce(values) / len(values)
    return mean, math.sqrt(np.add.reduce(np.square(values - mean)) / len(values))


class StrategySettings(Settings):
    """The `[strategy]` keys that every strategy has."""

    name: str
    population: int = Field(32, ge=1, le=100_000)
    pruning: bool = True
    prune_after: int = Field(5, ge=1)
    prune_factor: int = Field(2, ge=2)
    horizon: int | None = Field(None, ge=1)
    as_in_first_release: bool = Field(default=False, exclude=True)
    """Set for a run of format 1 whose journal has no points: they can only be found by asking for them as it did."""

    @property
    def planned(self) -> int | None:
        """The default budget, where these settings decide it."""
        return None


class LookaheadSettings(StrategySettings):
    """The further keys of a strategy that can ask while earlier rounds are being scored."""

    population: int = Field(16, ge=1, le=10_000)
    ahead: int = Field(1, ge=0, le=1000)
    history: int = Field(256, ge=32)
    ramp: int = Field(0, ge=0)
    """Rounds grow by one candidate with every so many, up to `population`. With 0 all rounds are full."""

    def round_size(self, asked: int) -> int:
        return min(self.population, SMALLEST_ROUND + asked // self.ramp) if self.ramp else self.population


class PopulationSettings(StrategySettings):
    """The further keys of a strategy that can run as islands."""

    islands: int = Field(1, ge=1, le=4096)
    migrate_every: int = Field(25, ge=1)
    migrants: int = Field(2, ge=0)
    islands_per_task: int = Field(1, ge=1)


@dataclass(frozen=True)
class Context:
    """All that a strategy may know of its run."""

    space: Space
    seed: int
    scores: tuple[Score, ...] = (Score("score"),)
    island: int = 0
    start: Sequence[Any] = ()
    """The user's points, which take the places of the first candidates."""
    rough: bool = False
    """Near points differ mostly by chance, so there is nothing to polish."""

    @property
    def objectives(self) -> int:
        return len(self.scores)


class Strategy(ABC):
    """Rounds are asked in order from 0, and told in order. Strategies always minimise.

    A strategy draws only from `self.random(round)`, so it has no random state to save.
    """

    Settings: ClassVar[type[StrategySettings]] = StrategySettings
    several_objectives: ClassVar[bool] = False
    descends: ClassVar[bool] = False
    """Its candidates are starting points for a local descent."""
    evolves: ClassVar[bool] = False
    """It learns only from whole generations, so it needs a budget of several."""
    most_genes: ClassVar[float] = math.inf
    waits: ClassVar[bool] = False
    """It can ask a round only once the one before has been told."""
    trains_in_stints: ClassVar[bool] = False
    """Its candidates go on from each other's checkpoints. It places the starting points itself."""
    ahead = 0
    """How many rounds may be asked before an earlier one is told."""
    finished: str | None = None
    """Set to the reason when there is nothing more to ask."""

    def __init__(self, context: Context, settings: Any) -> None:
        self.context, self.space, self.settings = context, context.space, settings

    @classmethod
    def defaults(cls, space: Space, given: dict[str, Any]) -> dict[str, Any]:
        """Defaults that depend on the space, or on the settings `given`."""
        return {}

    @classmethod
    def memory(cls, space: Space, settings: StrategySettings) -> int:
        """About the most bytes that it needs."""
        return COPIES_OF_A_ROUND * 8 * space.size * settings.population

    def random(self, *key: int | str) -> np.random.Generator:
        return stream(self.context.seed, "strategy", self.context.island, *key)

    def uniform(self, random: np.random.Generator, count: int) -> Array:
        """Genes drawn evenly from the whole space."""
        return self.space.genes_at(random.random((count, self.space.size)))

    @abstractmethod
    def ask(self, round: int) -> Values:
        """The candidates of a round: perhaps none."""

    @abstractmethod
    def tell(self, round: int, values: Values, results: Results) -> None:
        """Learn from a round. `values` are the points that were really scored, which evaluation may have moved."""

    def recall(self, round: int) -> None:
        """On resume, in place of `ask`: stand as after asking this round, whose candidates the journal holds."""
        self.ask(round)

    def will_score(self, round: int, values: Values) -> None:
        """The round just asked, with starting points put in and repeats replaced."""
        return

    def stints(self, round: int) -> list[Stint] | None:
        """Of the round just asked."""
        return None

    def spent(self) -> list[int]:
        """The trials whose checkpoints it has ceased to need since the last call."""
        return []

    def constrained(self, values: Values, results: Results) -> Results:
        """With the constraints of these candidates, if it is the strategy that knows them."""
        return results

    def generation(self) -> dict[str, float]:
        """Columns for the log of the round last told, such as the rates used. NaN where unknown."""
        return {}

    @staticmethod
    def loss_columns(losses: Array) -> dict[str, float]:
        """The best, mean and standard deviation of a population's losses, of those that are feasible."""
        known = losses[losses < INFEASIBLE_FROM]
        with np.errstate(over="ignore"):
            figures = (known.min(), *mean_and_spread(known)) if len(known) else (np.nan,) * 3
        return dict(zip(("best", "mean", "spread"), figures, strict=True))

    def findings(self, untold: Sequence[float] = ()) -> dict[str, Any]:
        """Entries for result.json, under "findings". `untold` holds the losses of a round that was cut short."""
        return {}


class Population(Strategy):
    """A strategy whose state is small enough to travel, so that it can evolve inside a worker."""

    Settings: ClassVar[type[StrategySettings]] = PopulationSettings
    saved: ClassVar[tuple[str, ...]]
    """The attributes that make up its state between rounds: arrays and JSON values only."""

    @property
    def largest_round(self) -> int:
        """The most candidates that one round can hold."""
        return int(self.settings.population)

    def state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*self.saved, "finished")}

    def restore(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            setattr(self, name, value.copy() if isinstance(value, np.ndarray) else value)

    @abstractmethod
    def emigrants(self, count: int) -> tuple[Array, Array]:
        """The genes and losses of its best individuals."""

    @abstractmethod
    def immigrate(self, genes: Array, losses: Array) -> None:
        """Take in another island's emigrants."""
