"""The report's section on a restart search's minima, and whether a search of generations had converged."""

import numpy as np
from markupsafe import Markup

from evoflock.report.axis import Axis
from evoflock.report.chart import BLUE, ORANGE, WIDE, Chart
from evoflock.report.facts import RunFacts
from evoflock.report.markup import counted, number
from evoflock.report.page import figure, folded, section, table

SHOWN_MINIMA, USUAL_RECURRENCES = 10, 5
LAST_SHARE, SETTLED, NOTHING_LEFT = 0.25, 0.01, 1e-9
"""A search has converged if so much of its end gains under a share of its best score, or of all that it gained."""


def _of_restarts(run: RunFacts) -> str:
    found = run.result["findings"]
    ended, needed = found["minima"][0]["count"], run.spec["strategy"].get("recurrences") or USUAL_RECURRENCES
    among = f"the best of {counted(found['distinct_minima'], 'minimum', 'minima')}"
    if ended >= needed:
        return f"The search had converged: {counted(ended, 'descent')} ended at {among}."
    return f"The search had not converged: only {counted(ended, 'descent')} ended at {among}, so a lower one may exist."


def _of_generations(run: RunFacts) -> str | None:
    score, log = run.scores[0], run.generations.sort_values("generation", kind="stable")
    losses = np.fmin.accumulate(score.as_loss(log["score"].to_numpy(float)))
    spent = log["evaluations"].to_numpy().cumsum()
    earlier = losses[(spent <= (1 - LAST_SHARE) * spent[-1]) & np.isfinite(losses)]
    if log["generation"].nunique() < 1 / LAST_SHARE or not len(earlier):
        return "The search had too few generations to tell whether it had converged."
    before, best = earlier[-1], losses[-1]
    margin = max(SETTLED * abs(best), NOTHING_LEFT * (earlier[0] - best))
    change = f"from {number(score.from_loss(before))} to {number(score.from_loss(best))}"
    if before - best > margin:
        return f"The search had not converged: its last quarter still improved {score.name} {change}."
    ends = score.as_loss(log["score"].astype(float)).groupby(log["island"]).min()
    agreed = f", and {(ends <= best + margin).sum()} of {len(ends)} islands ended that near the best" * (len(ends) > 1)
    return f"The search had converged: its last quarter changed {score.name} by under {SETTLED:.0%}{agreed}."


def convergence_in_words(run: RunFacts) -> str | None:
    if run.result.get("findings", {}).get("minima"):
        return _of_restarts(run)
    has_generations = "islands" in run.spec["strategy"] and run.strategy != "random" and not run.scores[1:]
    return _of_generations(run) if has_generations and run.result["best"] and len(run.generations) else None


def minima(run: RunFacts) -> Markup | None:
    findings = run.result.get("findings", {})
    if not (found := findings.get("minima")):
        return None
    scores, counts = (np.array([each[key] for each in found], np.float64) for key in ("score", "count"))
    chart = Chart(Axis(run.scores[0].name, log=None), Axis("descents", whole=True), WIDE, 240)
    chart.segments((scores, scores), (0, counts), thickness=1.2).points(scores, counts, colour=BLUE)
    chart.points(scores[0], counts[0], "best", colour=ORANGE, size=9)
    caption = counted(findings["distinct_minima"], "distinct minimum", "distinct minima")
    caption += f", of which the best {len(found)} are shown" * (len(found) < findings["distinct_minima"])
    columns = ["rank", run.scores[0].name, "descents that ended there"]
    rows = [[rank, number(each["score"], 6), each["count"]] for rank, each in enumerate(found, 1)]
    return section(
        "Minima",
        figure("Minima found", chart, f"{caption}."),
        table(columns, rows[:SHOWN_MINIMA], bold=0),
        folded("The others", table(columns, rows[SHOWN_MINIMA:])) if rows[SHOWN_MINIMA:] else None,
    )
