"""The report's section on a search in stints: which training went on from which, and the winner's schedule."""

import numpy as np
from markupsafe import Markup

from evoflock.report.axis import Axis
from evoflock.report.chart import GREY, NARROW, ORANGE, WIDE, Chart
from evoflock.report.facts import RunFacts
from evoflock.report.page import figure, section
from evoflock.report.progress import score_axis
from evoflock.search.space.nesting import flattened
from evoflock.search.store import tables

SHOWN_STINTS, SHOWN_PARAMETERS = 3000, 9


def _until(trial: tables.Evaluation) -> int:
    return trial.detail["stint"]["until"]


def _tree(run: RunFacts, winner: list[tables.Evaluation]) -> Markup:
    scored = {trial.trial: trial for trial in run.trials if np.isfinite(trial.scores[0])}
    shown = list(scored.values())[-SHOWN_STINTS:]
    axis, edge = score_axis(run.scores[0], run.values[:, 0])
    chart = Chart(Axis("epoch" if run.model else "step", whole=True), axis, WIDE)
    if pairs := [(scored[parent], each) for each in shown if (parent := each.detail["stint"]["parent"]) in scored]:
        steps = np.array([[_until(each) for each in pair] for pair in pairs]).T
        scores = np.array([[each.scores[0] for each in pair] for pair in pairs]).T
        chart.segments(tuple(steps), tuple(scores), colour=GREY, thickness=0.8)
    chart.points([_until(each) for each in shown], [each.scores[0] for each in shown], "stint", colour=GREY, size=4)
    ancestors = [_until(each) for each in winner], [each.scores[0] for each in winner]
    chart.line(*ancestors, "the winner and its ancestors", colour=ORANGE, thickness=2.5)
    return figure("Lineage", chart, f"A line joins a stint to the one whose checkpoint it went on from. {edge}")


def _schedule(run: RunFacts, winner: list[tables.Evaluation], name: str) -> Markup:
    entry = flattened(run.spec.get("space", {})).get(name)
    values = [each.params[name] for each in winner]
    axis = Axis(name, log=isinstance(entry, dict) and bool(entry.get("log")))
    chart = Chart(Axis("epoch" if run.model else "step", whole=True), axis, NARROW, 220)
    chart.line([0, *map(_until, winner)], [*values, values[-1]], steps=True, colour=ORANGE)
    return figure(f"The winner's {name}", chart)


def lineage(run: RunFacts) -> Markup | None:
    if not (winner := tables.ancestry(run.trials, (run.result["best"] or {}).get("trial"))):
        return None
    columns = {name: [each.params.get(name) for each in winner] for name in run.varied}
    numeric = [name for name, column in columns.items() if all(isinstance(value, int | float) for value in column)]
    changed = [name for name in numeric if len(set(columns[name])) > 1][:SHOWN_PARAMETERS]
    return section("Lineage", _tree(run, winner), *(_schedule(run, winner, name) for name in changed))
