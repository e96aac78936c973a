"""The report's sections on parameters: the best ones, and which of them mattered."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from markupsafe import Markup

from evoflock.report.axis import Axis, shortened
from evoflock.report.chart import BLUE, GREY, NARROW, ORANGE, WIDE, WIDTH, Chart, bars
from evoflock.report.effects import binned, main_effects
from evoflock.report.facts import UNUSED, RunFacts
from evoflock.report.markup import number
from evoflock.report.page import figure, paragraph, section, table, unbroken
from evoflock.report.progress import score_axis
from evoflock.search.space.base import Array
from evoflock.search.space.nesting import flattened

SHOWN_SLICES, SHOWN_EFFECTS, SHOWN_PARAMETERS = 9, 15, 12
FEWEST_TRIALS, MOST_TRIALS = 20, 5000
"""Importance needs so many trials, and is estimated from an even sample of at most so many."""
FEWEST_SLICED, JITTER = 5, 0.5
SPOKEN_PARAMETERS = 4
"""Up to so many are named in the first sentence."""


@dataclass(frozen=True)
class _Column:
    """One parameter over the trials as numbers: its values or the indices of its choices, and NaN where unused."""

    values: Array
    axis: Axis

    @classmethod
    def of(cls, run: RunFacts, name: str) -> "_Column":
        given, space = run.varied[name], flattened(run.spec.get("space", {}))
        # A model draws width_1, width_2 and so on from the one entry "width".
        entry = space.get(name, space.get(name.rpartition("_")[0]))
        if isinstance(entry, dict) and "low" in entry:
            values = np.array([np.nan if value is UNUSED else value for value in given], np.float64)
            return cls(values, Axis(name, log=bool(entry.get("log")), whole=isinstance(entry["low"], int)))
        options = {repr(value): value for value in given if value is not UNUSED}
        numeric = all(isinstance(value, int | float) for value in options.values())
        order = sorted(options, key=lambda key: options[key] if numeric else key)
        places = {key: at for at, key in enumerate(order)}
        values = np.array([places.get(repr(value), np.nan) for value in given], np.float64)
        return cls(values, Axis(name, categories=[setting(options[key]) for key in order]))

    def levels(self, rows: Array) -> Array:
        values = self.values[rows]
        return np.nan_to_num(values, nan=-1).astype(int) if self.axis.categories else binned(values)


def setting(value: Any) -> str:
    return "None" if value is None else number(value)


def trial_table(run: RunFacts, rows: Array) -> Markup:
    names = list(run.varied)[:SHOWN_PARAMETERS]
    lines = [
        [
            str(run.trials[row].trial),
            *run.trials[row].scores,
            *(setting(run.varied[n][row]) for n in names),
        ]
        for row in rows
    ]
    return table(["trial", *(score.name for score in run.scores), *names], lines)


def assignments(params: Mapping[str, Any]) -> Markup:
    return Markup(", ").join(unbroken(f"{name} = {shortened(setting(params[name]), 60)}") for name in params)


def best_parameters(run: RunFacts) -> Markup | None:
    best = run.result["best"] or {}
    if not (params := best.get("params")) or (run.scores[1:] and not run.model):
        return None
    if run.named and "ensemble" in run.result:
        return section(
            "The best single network", paragraph(assignments(params)), paragraph(f"It is trial {best['trial']}.")
        )
    if run.named and "retrained" in best:
        why = f"It is trial {best['trial']}: of the best trials, the one that did best when they were trained again."
        return section("The winner", paragraph(assignments(params)), paragraph(why))
    if run.named:
        return section("Best parameters", paragraph(assignments(params))) if len(params) > SPOKEN_PARAMETERS else None
    vector = params["x"]
    if len(vector) <= SHOWN_PARAMETERS:
        return section("Best vector", table([f"x[{at}]" for at in range(len(vector))], [vector]))
    chart = Chart(Axis("index", whole=True), "value", WIDE, 200).points(np.arange(len(vector)), vector, size=5)
    return section("Best vector", figure(f"Its {len(vector):,} numbers", chart, "result.json holds them in full."))


def _slice(run: RunFacts, column: _Column, scores: Axis) -> Markup:
    x, y = column.values, run.values[:, 0]
    if column.axis.categories:
        x = x + JITTER * (np.arange(len(x)) * 0.618034 % 1 - 0.5)
    size, best = 5 if len(x) < 1000 else 2.5, run.winner if len(run.winner) else run.ranking[:1]
    chart = Chart(column.axis, scores, NARROW, 230)
    chart.points(x[~run.complete], y[~run.complete], colour=GREY, size=size, faint=True)
    chart.points(x[run.complete], y[run.complete], colour=BLUE, size=size, faint=True)
    return figure(column.axis.title, chart.points(x[best], y[best], colour=ORANGE, size=9))


def _importance(run: RunFacts, names: list[str], shares: Array, score: str) -> Markup:
    order, width = np.argsort(-shares, kind="stable")[:SHOWN_EFFECTS], WIDTH if run.scores[1:] else WIDE
    chart = bars([names[at] for at in order], 100 * shares[order], "% of the variation explained", width=width)
    caption = (
        f"Each parameter's own effect on the trials' rank by {score}, over the values that were tried. Together they "
        f"explain {shares.sum():.0%}; the rest is interaction, noise and finer detail."
    )
    return figure(f"Importance for {score}" if run.scores[1:] else "Parameter importance", chart, caption)


def parameters(run: RunFacts) -> Markup | None:
    if not run.varied or len(run.ranking) < FEWEST_SLICED:
        return None
    names = list(run.varied)
    columns = [_Column.of(run, name) for name in names]
    rows = np.flatnonzero(np.isfinite(run.losses).all(axis=1))
    rows = rows[:: -(-len(rows) // MOST_TRIALS)]
    shares = np.zeros((len(run.scores), len(names)))
    if len(rows) >= FEWEST_TRIALS and names[1:]:
        levels = [column.levels(rows) for column in columns]
        shares = np.array([main_effects(levels, losses) for losses in run.losses[rows].T])
    charts = [_importance(run, names, s, score.name) for s, score in zip(shares, run.scores, strict=True) if s.any()]
    if not charts and names[1:]:
        charts = [paragraph("These trials do not show which parameters matter: they are too few, or too alike.")]
    axis, edge = score_axis(run.scores[0], run.values[:, 0])
    pruned = " Those that were pruned or infeasible are grey." * bool(np.isfinite(run.values[~run.complete]).any())
    return section(
        "Which parameters matter",
        *charts,
        paragraph(f"Below, a dot is a trial, and the best is orange.{pruned} {edge}"),
        *(_slice(run, columns[at], axis) for at in np.argsort(-shares[0], kind="stable")[:SHOWN_SLICES]),
    )
