"""A paper's claims, each set beside what the runs show."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from evoflock.report import statistics
from evoflock.report.comparison.tables import with_interval
from evoflock.report.comparison.verdict import BASELINE, contests, losses
from evoflock.report.markup import counted, number
from evoflock.search.results import Score
from evoflock.search.settings import Settings

HOLDS, CONTRADICTED, UNCLEAR, UNTESTED = "holds", "does not hold", "no clear difference", "needs the paper's data"
PARTLY, NOT_RUN = "holds in part", "not run"


class Claim(Settings):
    """Either that one strategy is ahead of others, or that it reaches a figure."""

    says: str
    measure: str = "test"
    """A column of runs.csv."""
    maximize: bool
    of: str
    ahead_of: list[str] = []
    """Strategies, or baselines of its own runs."""
    figure: float | None = None

    @property
    def score(self) -> Score:
        return Score(self.measure, self.maximize)


class Paper(Settings):
    """The `[paper]` table."""

    title: str
    data: str
    size: tuple[int, int, float] | None = None
    """If its data is public: the rows, the numeric features and the sum of the target, by which it is known."""
    zero_is_missing: list[int] = []
    """In that data: the features, counted from 1, in which a zero stands for a missing value."""
    claims: list[Claim]


def _losses(claim: Claim, runs: pd.DataFrame) -> pd.DataFrame | None:
    """A column for each that the claim names."""
    if claim.measure not in runs or claim.of not in set(runs["strategy"]):
        return None
    table = losses(runs, claim.measure, claim.score)
    if claim.measure == "work_to_target":
        table = table.fillna(float("inf"))
    for name in claim.ahead_of:
        if claim.measure == "test" and BASELINE + name in runs:
            table[name] = losses(runs, BASELINE + name, claim.score)[claim.of]
    return table[[claim.of, *claim.ahead_of]] if set(claim.ahead_of) <= set(table) else None


def _outcome(claim: Claim, aheads: set[str | None]) -> str:
    if aheads - {claim.of, None}:
        return CONTRADICTED
    return UNCLEAR if claim.of not in aheads else PARTLY if None in aheads else HOLDS


def _judge(claim: Claim, runs: pd.DataFrame, original: bool, folds: int | None) -> dict[str, Any]:
    table, score = _losses(claim, runs), claim.score
    if table is None:
        return {"ours": "", "outcome": NOT_RUN}
    found = {name: statistics.estimate(table[name].to_numpy(), folds) for name in table}
    if claim.figure is not None:
        value, *interval = found[claim.of].times(score.from_loss(1))
        outcome = HOLDS if found[claim.of].low <= score.as_loss(claim.figure) else CONTRADICTED
        if len(table) < statistics.FEWEST_FOR_INTERVAL and not folds:
            outcome = UNCLEAR
        return {"ours": with_interval(value, interval), "outcome": outcome if original else UNTESTED}
    tests = contests([(claim.measure, table, claim.of, other) for other in claim.ahead_of], folds)
    others = (
        f"{test['second']} {number(score.from_loss(found[test['second']].value))} (p = {test['p_holm']:.2g})"
        for test in tests
    )
    return {
        "ours": f"{claim.of} {number(score.from_loss(found[claim.of].value))}; {', '.join(others)}",
        "outcome": _outcome(claim, {test["ahead"] for test in tests}),
        "tests": tests,
    }


def judge(paper: Paper, size: tuple[Any, ...], runs: pd.DataFrame, folds: int | None) -> Mapping[str, Any]:
    """`size` is that of the data that was used. Holm's correction covers the comparisons of one claim."""
    original = size == paper.size
    claims = [{"says": claim.says} | _judge(claim, runs, original, folds) for claim in paper.claims]
    outcomes = [claim["outcome"] for claim in claims]
    tested = len(outcomes) - outcomes.count(UNTESTED) - outcomes.count(NOT_RUN)
    counts = {"confirmed": HOLDS, "confirmed in part": PARTLY, "contradicted": CONTRADICTED, "left open": UNCLEAR}
    told = ", ".join(f"{outcomes.count(outcome)} {word}" for word, outcome in counts.items() if outcome in outcomes)
    where = "the paper's own data" if original else "stand-in data"
    return {
        "title": paper.title,
        "original_data": original,
        "data": f"This is the paper's data: {paper.data}."
        if original
        else f"The data is a stand-in. The paper used {paper.data}.",
        "claims": claims,
        "verdict": f"Of {counted(tested, 'claim')} tested on {where}: {told or 'none'}.",
    }
