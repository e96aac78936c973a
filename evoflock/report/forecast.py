"""The report's section on a series: its test period over time, and how often the intervals held."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from markupsafe import Markup

from evoflock.report.axis import Axis
from evoflock.report.chart import BLUE, GREY, INK, WIDE, WIDTH, Chart
from evoflock.report.facts import RunFacts
from evoflock.report.page import figure, paragraph, section

LEVELS = ("95", "80")


def _chart(picture: Mapping[str, Any], target: str, width: int) -> Chart:
    actual, origins = np.array(picture["actual"], np.float64), np.array(picture["origins"])
    ahead = np.arange(len(picture["prediction"][0]))
    # Forecasts of one step make one line. Longer ones make a line each, since each rests on other values.
    pieces = [[row] for row in range(len(origins))] if len(ahead) > 1 else [list(range(len(origins)))]
    chart, steps = Chart(Axis(times=picture["times"]), target, width), np.arange(len(actual))
    for at, rows in enumerate(pieces):
        x = (origins[rows, None] + ahead).ravel()
        for level in (level for level in LEVELS if f"low_{level}" in picture):
            low, high = (np.array(picture[f"{side}_{level}"])[rows] for side in ("low", "high"))
            chart.band(x, low, high, BLUE)
        chart.line(x, np.array(picture["prediction"])[rows], "" if at else "forecast", colour=BLUE)
    first = origins[0]
    chart.line(steps[: first + 1], actual[: first + 1], "history", colour=GREY, thickness=1.4)
    return chart.line(steps[first:], actual[first:], "truth", colour=INK, thickness=1.4).rule(x=first - 0.5)


def forecast(run: RunFacts) -> Markup | None:
    if not (found := run.result.get("forecast")):
        return None
    horizon, pictures, coverage = found["horizon"], found["pictures"], found["coverage"]
    said = "Each step is forecast from the true values before it."
    if horizon > 1:
        said = f"Forecasts of {horizon} steps are drawn one after another, each from the true values before it."
    if coverage:
        said += (
            f" The shades are the 80% and 95% intervals. Over all test forecasts they held {coverage['80']:.0%} and "
            f"{coverage['95']:.0%} of the true values."
        )
    if (regions := run.result["data"].get("regions", 1)) > len(pictures):
        said += f" These are the {len(pictures)} largest of {regions:,} regions."
    width = WIDTH if pictures[1:] else WIDE
    charts = [
        figure(each["region"] or f"{found['target']} over time", _chart(each, found["target"], width))
        for each in pictures
    ]
    return section("The forecast", paragraph(said), *charts)
