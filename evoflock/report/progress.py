"""The report's sections on how the search went: convergence, learning curves and populations."""

from collections.abc import Iterator

import numpy as np
from markupsafe import Markup

from evoflock.report.axis import LARGEST, LOG_RATIO, Axis
from evoflock.report.chart import BLUE, COLOURS, GREY, INK, NARROW, ORANGE, WIDE, WIDTH, Chart
from evoflock.report.facts import RunFacts
from evoflock.report.markup import counted, number
from evoflock.report.page import figure, paragraph, section
from evoflock.search.results import Score
from evoflock.search.space.base import Array

SHOWN_CURVES, SHOWN_ISLANDS = 60, 32
EARLY = 5
NOT_COUNTING = {"pruned": GREY, "paused": GREY, "failed": GREY, "infeasible": COLOURS[3]}
BOOKKEEPING = {"island", "generation", "evaluations", "failed", "passes", "score", "seconds", "worker"}
COLUMNS = {
    "best": ("Best of the population", "", None),
    "mean": ("Mean of the population", "", None),
    "spread": ("Spread of the scores", "standard deviation", None),
    "diversity": ("Diversity of the genes", "deviation / range", None),
    "crossover_rate": ("Crossover rate", "rate", False),
    "mutation_rate": ("Mutation rate", "rate", False),
    "sigma": ("Step size", "sigma", None),
    "radius": ("Radius of the starts", "share of the range", False),
    "minima": ("Distinct minima", "count", False),
}
"""For the figures that strategies log: a title, a label unless it is the score, and whether the axis is logarithmic."""


def score_axis(score: Score, values: Array) -> tuple[Axis, str]:
    """An axis on which a few dreadful scores do not flatten the rest, and a sentence that says so if needed."""
    known = values[np.isfinite(values)].clip(-LARGEST, LARGEST)
    if not len(known):
        return Axis(score.name), ""
    if not score.maximize and known.min() >= 0 and known.any() and known.max() > LOG_RATIO * known[known > 0].min():
        ends = float(known[known > 0].min()), float(known.max())
        return Axis(score.name, log=True, limits=ends), "" if known.all() else "Zero is drawn at the lower edge."
    losses = score.as_loss(known)
    # Once a search has converged nearly all its scores are alike, so the typical early one stays in view too.
    best, most = losses.min(), max(np.quantile(losses, 0.9, method="higher"), np.median(losses[:EARLY]))
    fence = float(most + (most - best))
    if most == best or losses.max() <= fence:
        return Axis(score.name), ""
    low, high = sorted(map(score.from_loss, [float(best), fence]))
    return Axis(
        score.name, limits=(low, high)
    ), f"Scores worse than {number(score.from_loss(fence))} are drawn at the edge."


def _convergence(score: Score, at: Array, values: Array, kinds: Array, winner: Array, width: int) -> Markup:
    """`kinds` has for each point its status, or what else it is if it counts as complete."""
    axis, edge = score_axis(score, values)
    counts = ~np.isin(kinds, list(NOT_COUNTING))
    size = 5 if len(at) < 1000 else 3
    chart = Chart(Axis("evaluations", whole=True), axis, width)
    for kind in np.unique(kinds).tolist():
        rows = kinds == kind
        chart.points(at[rows], values[rows], kind, colour=NOT_COUNTING.get(kind, BLUE), size=size, faint=True)
    chart.line(at, score.best_so_far(np.where(counts, values, np.nan)), "best so far", steps=True, colour=ORANGE)
    chart.points(at[winner], values[winner], "winner", colour=INK, size=10)
    return figure(f"Best {score.name} so far", chart, f"{'Higher' if score.maximize else 'Lower'} is better. {edge}")


def _learning_curves(run: RunFacts) -> Markup | None:
    rows = [row for row, trial in enumerate(run.trials) if trial.detail.get("curve")]
    if not rows:
        return None
    shown = rows[:: -(-len(rows) // SHOWN_CURVES)]
    best = [row for row in run.winner.tolist() if run.trials[row].detail.get("curve")]
    # The journal holds a curve as losses, also where the user's function reports a score to maximise.
    score = Score("validation loss") if run.model else run.scores[0]
    curves = {row: np.array(run.trials[row].detail["curve"]) * [1, score.from_loss(1)] for row in shown + best}
    axis, edge = score_axis(score, np.concatenate([curve[:, 1] for curve in curves.values()]))
    chart = Chart(Axis("epoch" if run.model else "step", whole=True), axis)
    for label, colour, complete in (("pruned", GREY, False), ("complete", COLOURS[5], True)):
        for at, row in enumerate(row for row in shown if run.complete[row] == complete):
            chart.line(curves[row][:, 0], curves[row][:, 1], "" if at else label, colour=colour, thickness=0.8)
    for row in best:
        chart.line(curves[row][:, 0], curves[row][:, 1], "winner", colour=ORANGE, thickness=2.5)
    return figure("Learning curves", chart, f"{len(curves):,} of {counted(len(rows), 'trial')}. {edge}")


def _final_training(run: RunFacts) -> Markup | None:
    curves = run.result.get("curves", {}).get("learning")
    if not curves:
        return None
    chart = Chart(Axis("epoch", whole=True), Axis("validation loss", log=None))
    for name, curve in curves.items():
        chart.line(curve["epoch"], curve["loss"], name)
    return figure("Learning curves", chart, "The final training, validated on rows that the search did not see.")


def convergence(run: RunFacts) -> Markup | None:
    if not run.result["best"]:
        return None
    curves = _learning_curves(run) or _final_training(run)
    width = WIDTH if curves or run.scores[1:] else WIDE
    if run.trials:
        at = np.arange(1, len(run.trials) + 1)
        kinds = np.where(run.complete, "trial", [trial.status for trial in run.trials])
        charts = [
            _convergence(score, at, values, kinds, run.winner, width)
            for score, values in zip(run.scores, run.values.T, strict=True)
        ]
    else:
        at, values = run.generations["evaluations"].to_numpy().cumsum(), run.generations["score"].to_numpy(float)
        kinds = np.full(len(at), "best of a generation")
        charts = [_convergence(run.scores[0], at, values, kinds, np.empty(0, int), width)]
    return section("Convergence", *charts, curves)


def _by_island(run: RunFacts) -> Iterator[Markup]:
    table = run.generations
    island, generation = table["island"].to_numpy(), table["generation"].to_numpy()
    numbers = np.unique(island)[:SHOWN_ISLANDS].tolist()
    for column in (name for name in table.columns if name not in BOOKKEEPING):
        values = table[column].to_numpy(float)
        title, label, log = COLUMNS.get(column, (column.replace("_", " ").capitalize(), column, None))
        if np.count_nonzero(values[np.isfinite(values)]) < 2:
            continue
        axis = Axis(label or run.scores[0].name, log=log, whole=label == "count")
        chart = Chart(Axis("generation", whole=True), axis, NARROW, 220)
        for each in numbers:
            name = f"{'' if each else 'island '}{each}" if 1 < len(numbers) <= len(COLOURS) else ""
            rows = island == each
            chart.line(generation[rows], values[rows], name, colour=COLOURS[each % len(COLOURS)], thickness=1.4)
        yield figure(title, chart)


def populations(run: RunFacts) -> Markup | None:
    charts = list(_by_island(run))
    islands = run.generations["island"].nunique()
    crowded = islands > len(COLOURS) and charts
    note = paragraph(f"A line is an island: {min(islands, SHOWN_ISLANDS)} of {islands}.") if crowded else None
    return section("Generations", note, *charts)
