"""The report's section on several objectives."""

from itertools import combinations, islice

import numpy as np
from markupsafe import Markup

from evoflock.report.axis import Axis
from evoflock.report.chart import GREY, ORANGE, WIDE, WIDTH, Chart
from evoflock.report.facts import RunFacts
from evoflock.report.page import figure, paragraph, section
from evoflock.report.parameters import trial_table
from evoflock.search.results import pareto
from evoflock.search.space.base import Array

SHOWN_PAIRS, SHOWN_TRIALS = 6, 12
SKEWED = 10
"""An axis is logarithmic when its largest value is so many times the median."""


def on_front(run: RunFacts) -> Array:
    """The rows of the trials that no other beats in every objective, best first by the first."""
    return np.asarray(run.ranking[pareto(run.losses[run.ranking])])


def front(run: RunFacts) -> Markup | None:
    if not run.scores[1:] or not len(rows := on_front(run)):
        return None
    axes = [
        Axis(f"{name} ({'higher' if maximize else 'lower'} is better)", log=values.max() > SKEWED * np.median(values))
        for (name, maximize), values in zip(run.scores, run.values[run.ranking].T, strict=True)
    ]
    others, charts = np.setdiff1d(run.ranking, rows), []
    for pair in islice(combinations(range(len(axes)), 2), SHOWN_PAIRS):
        (x, y), (first, second) = run.values[:, pair].T, (run.scores[at].name for at in pair)
        chart = Chart(axes[pair[0]], axes[pair[1]], WIDTH if axes[2:] else WIDE, 340)
        chart.points(x[others], y[others], "other trials", colour=GREY, size=5)
        if len(axes) == 2:
            chart.line(x[rows], y[rows], steps=True, colour=ORANGE, thickness=1)
        charts.append(figure(f"{second} against {first}", chart.points(x[rows], y[rows], "front", colour=ORANGE)))
    shown = rows[np.linspace(0, len(rows) - 1, min(len(rows), SHOWN_TRIALS)).round().astype(int)]
    note = paragraph(f"{len(shown)} of its {len(rows):,} trials, from end to end:") if len(shown) < len(rows) else None
    return section("The front", *charts, note, trial_table(run, shown))
