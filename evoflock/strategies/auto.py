"""Which strategy `auto` stands for."""

from collections.abc import Collection
from typing import NamedTuple

from evoflock.search.space.base import Space
from evoflock.search.strategy import LONG_RUN
from evoflock.strategies import STRATEGIES

AUTO = "auto"
LONGEST_PORTFOLIO = 200
"""Beyond so many genes, a full covariance takes more evaluations to learn than most budgets have."""
MODELLED_FRONT = 1000


class Situation(NamedTuple):
    space: Space
    budget: int
    objectives: int = 1
    noisy: bool = False
    waits: bool = True
    """Whether a round may wait for the whole of the one before."""
    workers: int = 1


class Chosen(NamedTuple):
    name: str
    reason: str


def _for_real_vectors(situation: Situation) -> Chosen:
    if situation.space.size > LONGEST_PORTFOLIO:
        return Chosen("separable", f"more than {LONGEST_PORTFOLIO} numbers")
    if situation.noisy:
        return Chosen("cma", "a noisy score")
    if situation.budget >= LONG_RUN:
        return Chosen("cma", "very many evaluations")
    # The portfolio's descents have about one candidate at a time for each number.
    if situation.workers > 2 * situation.space.size + 2:
        return Chosen("cma", "many workers")
    return Chosen("portfolio", "a vector and many evaluations")


def _best_suited(situation: Situation) -> Chosen:
    space, budget = situation.space, situation.budget
    modelled = space.customs.modelled_budget
    if situation.objectives > 1:
        return Chosen("surrogate" if modelled and budget <= MODELLED_FRONT else "nsga2", "several objectives")
    if budget <= modelled:
        return Chosen("surrogate", "named parameters" if space.names else "few evaluations")
    if not situation.waits:
        return Chosen("surrogate" if modelled else "tpe", 'schedule = "async"')
    if space.names:
        return Chosen(space.customs.strategy, "very many evaluations" if modelled else "very many parameters")
    return Chosen(space.customs.strategy, f"[{space.table}]") if space.operators else _for_real_vectors(situation)


def choose(situation: Situation, keys: Collection[str], usual: str | None = None) -> Chosen:
    """`keys` are those that the user gave in `[strategy]`. `usual` is the objective's own choice, if it has one."""
    best = Chosen(usual, "this search") if usual else _best_suited(situation)
    for name in (best.name, situation.space.customs.strategy, "tpe"):
        if STRATEGIES.load(name).Settings.model_fields.keys() >= set(keys):
            return best if name == best.name else Chosen(name, "the keys given in [strategy]")
    return best
