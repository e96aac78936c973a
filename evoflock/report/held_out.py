"""The report's sections on the test rows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from markupsafe import Markup

from evoflock.report.axis import Axis, shortened
from evoflock.report.chart import BLUE, COLOURS, GREY, WIDE, WIDTH, Chart, intervals
from evoflock.report.ensemble import member_rows, members_in_words
from evoflock.report.facts import RunFacts
from evoflock.report.markup import number
from evoflock.report.page import figure, folded, paragraph, section, table, unbroken

SHOWN_FEATURES, SHOWN_TARGETS = 15, 200
Z = 1.96
SHARE = (0.0, 1.0)


def interval(ends: Sequence[float | None]) -> str:
    return "n/a" if None in ends else " to ".join(map(number, ends))


def _scores(result: Mapping[str, Any]) -> list[Markup]:
    metric, details = result["metric"], result["baseline_details"]
    names = list(details)
    values = [result["test"][metric], *(result["baselines"][name][metric] for name in names)]
    low, high = zip(result["test_interval"][metric], *(details[name]["interval"] for name in names), strict=True)
    scores = intervals(["winner", *names], values, (low, high), metric, colours=[BLUE, *[GREY] * len(names)])
    charts = [figure(f"Test {metric}", scores, "Lines are 95% bootstrap intervals.")]
    if names:
        low, high = zip(*(details[name]["gain_interval"] for name in names), strict=True)
        gains = intervals(names, [details[name]["gain"] for name in names], (low, high), f"gain in {metric}")
        caption = "On the same rows, with 95% intervals. Right of the dashed line, the winner is better."
        charts.append(figure("The winner's gain over each baseline", gains.rule(x=0), caption))
    rows = [
        [
            name,
            value,
            unbroken(interval(result["test_interval"][name])),
            *(result["baselines"][each][name] for each in names),
        ]
        for name, value in result["test"].items()
    ]
    for name, (value, *ends) in result.get("test_calibration", {}).items():
        rows.append([name, value, interval(ends), *[""] * len(names)])
    columns = ["metric", "winner", "95% interval", *(name.replace("_", " ") for name in names)]
    return [*charts, table(columns, rows, bold=list(result["test"]).index(metric))]


def _targets(result: Mapping[str, Any], own_threshold: bool) -> Markup | None:
    if not (targets := result.get("targets")):
        return None
    if len(targets) == 1:
        [cut] = (each["threshold"] for each in targets.values())
        how = "as was set" if own_threshold else "chosen on the validation rows"
        chosen = f"A row is called positive from a probability of {number(cut)}, {how}."
        return None if cut is None else paragraph(chosen)
    rows = [[name, *each["test"].values()] for name, each in list(targets.items())[:SHOWN_TARGETS]]
    return folded(f"By target ({len(rows)} of {len(targets)})", table(["target", *result["test"]], rows))


def _area(result: Mapping[str, Any], name: str, hits: Sequence[float], of_classes: bool) -> float:
    """The figure of the table where it has one for this curve, or else the area under the curve as drawn."""
    scores = result["test"] if name == "winner" else result["baselines"].get(name, {})
    is_whole = not of_classes and "pooled" not in result["curves"]["test"][0]["name"]
    return float(scores["auc"] if is_whole else np.trapezoid(hits, dx=1 / (len(hits) - 1)))


def _roc(result: Mapping[str, Any], outputs: Sequence[Mapping[str, Any]]) -> Markup | None:
    curves = {each["name"]: each["roc"]["winner"] for each in outputs} if outputs[1:] else outputs[0]["roc"]
    if not any(curves.values()):
        return None
    chart = Chart(Axis("1 – specificity", limits=SHARE), Axis("sensitivity", limits=SHARE), height=360)
    chart.line(SHARE, SHARE, colour=GREY, thickness=1, dashed=True)
    for name, hits in curves.items():
        if hits:
            thickness = 2.5 if outputs[1:] or name == "winner" else 1.1
            label = f"{shortened(name, 18)}, AUC {_area(result, name, hits, len(outputs) > 1):.3f}"
            chart.line(np.r_[0, np.linspace(0, 1, len(hits))], [0, *hits], label, thickness=thickness)
    return figure(
        "ROC curve", chart, "The winner, each class against the rest." if outputs[1:] else f"For {outputs[0]['name']}."
    )


def _calibration(outputs: Sequence[Mapping[str, Any]]) -> Markup:
    chart = Chart(Axis("predicted probability", limits=SHARE), Axis("observed share", limits=SHARE), height=360)
    chart.line(SHARE, SHARE, colour=GREY, thickness=1, dashed=True)
    for at, each in enumerate(outputs):
        predicted, share, rows = (np.array(each["groups"][key]) for key in ("predicted", "actual", "rows"))
        # Wilson's interval.
        centre, reach = rows * share + Z**2 / 2, Z * np.sqrt(rows * share * (1 - share) + Z**2 / 4)
        ends = (centre - reach) / (rows + Z**2), (centre + reach) / (rows + Z**2)
        chart.segments((predicted, predicted), ends, colour=COLOURS[at], thickness=0.8)
        chart.line(predicted, share, colour=COLOURS[at]).points(
            predicted, share, each["name"], colour=COLOURS[at], size=8
        )
    return figure("Calibration", chart, "A dot is a group of at least 10 test rows, with a 95% interval.")


def _against_actual(output: Mapping[str, Any]) -> Markup:
    predicted, actual, spread = (np.array(output["groups"][key]) for key in ("predicted", "actual", "spread"))
    ends = min(predicted.min(), (actual - spread).min()), max(predicted.max(), (actual + spread).max())
    chart = Chart("predicted", "actual", height=360).line(ends, ends, colour=GREY, thickness=1, dashed=True)
    chart.segments((predicted, predicted), (actual - spread, actual + spread), thickness=1.2)
    caption = "A dot is the mean of at least 10 test rows, and its line one standard deviation either way."
    return figure(f"Predicted against actual: {output['name']}", chart.points(predicted, actual, size=8), caption)


def _curves(result: Mapping[str, Any]) -> list[Markup | None]:
    outputs = result.get("curves", {}).get("test", [])
    grouped = [each for each in outputs if each["groups"]["rows"]]
    if outputs and "roc" in outputs[0]:
        return [_roc(result, outputs), _calibration(grouped) if grouped else None]
    return [_against_actual(each) for each in grouped]


def held_out(run: RunFacts) -> Markup | None:
    result, own_threshold = run.result, "threshold" in run.spec.get("training", {})
    return section("Test", *_scores(result), _targets(result, own_threshold)) if result["test"] else None


def subgroups(run: RunFacts) -> Markup | None:
    if not (found := [each for each in run.result.get("subgroups", []) if each["score"] is not None]):
        return None
    metric, names = run.result["metric"], [f"{each['feature']} = {each['value']}" for each in found]
    low, high = zip(*(each["interval"] for each in found), strict=True)
    chart = intervals(names, [each["score"] for each in found], (low, high), metric).rule(x=run.result["test"][metric])
    rows = [
        [name, each["rows"], each["score"], interval(each["interval"]), "too few to judge" * each["too_few"]]
        for name, each in zip(names, found, strict=True)
    ]
    caption = "With 95% intervals. The dashed line is all test rows. For another column, see: evoflock evaluate --by."
    columns = ["subgroup", "test rows", metric, "95% interval", ""]
    return section("Subgroups", figure(f"Test {metric} by subgroup", chart, caption), table(columns, rows))


def ensemble(run: RunFacts) -> Markup | None:
    if not (found := run.result.get("ensemble")):
        return None
    metric = run.result["metric"]
    said = (
        f"The winner is a weighted mean of {members_in_words(found)}. Its validation {metric} is "
        f"{number(found['validation'])}, which is optimistic, since those rows chose the weights."
    )
    return section(
        "The ensemble",
        paragraph(said),
        table(["member", "trial", "weight", f"validation {metric}"], member_rows(found, run.trial_name)),
    )


def _importance(run: RunFacts, width: int) -> Markup | None:
    found = run.result.get("importance", {})
    if "skipped" in found:
        return paragraph(f"Permutation importance was not computed: {found['skipped']}.")
    every = [each for each in found.get("features", []) if each["loss"] is not None]
    if not every:
        return None
    shown, metric = every[:SHOWN_FEATURES], run.result["metric"]
    low, high = zip(*(each["range"] for each in shown), strict=True)
    names, losses = ([each[key] for each in shown] for key in ("name", "loss"))
    caption = (
        f"{f'The first {len(shown)} of {len(every)} features. ' if every[SHOWN_FEATURES:] else ''}Mean and range of "
        f"{found['shuffles']} shuffles on {found['rows']:,} test rows. Features that carry the same information "
        "hide each other. Choosing features by this figure spends the test set."
    )
    chart = intervals(names, losses, (low, high), f"{metric} worse by, when shuffled", width=width).rule(x=0)
    return figure("Permutation importance", chart, caption)


def predictions(run: RunFacts) -> Markup | None:
    charts = [chart for chart in _curves(run.result) if chart]
    return section("The winner's predictions", *charts, _importance(run, WIDTH if len(charts) % 2 else WIDE))
