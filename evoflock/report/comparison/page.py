"""A comparison's report.html."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from markupsafe import Markup

from evoflock.report import page
from evoflock.report.axis import Axis
from evoflock.report.chart import COLOURS, WIDE, Chart, bars
from evoflock.report.comparison import tables
from evoflock.report.comparison.tables import Entry, ResultTable
from evoflock.report.markup import counted
from evoflock.search.results import Score
from evoflock.search.space.base import Array

STEPS = 200


def _table(table: ResultTable) -> Markup:
    return page.table(table.columns, table.rows)


def _folded(table: ResultTable) -> Markup | None:
    return page.folded(table.title, _table(table)) if table.rows else None


def _colour(row: int) -> str:
    return COLOURS[row % len(COLOURS)]


def _spread(result: Entry, problem: Entry, runs: pd.DataFrame, column: str) -> Markup:
    measure, middle = problem["measures"][column], tables.centre(result)
    chart = Chart(Axis(measure["name"], log=None), Axis(categories=result["strategies"]))
    for row, (label, own) in enumerate(problem["strategies"].items()):
        values = runs.loc[runs["strategy"] == label, column]
        chart.points(values, row + 0.22, colour=_colour(row), size=4, faint=True)
        value, low, high = np.array([own[column][middle], *own[column]["interval"]], np.float64)
        chart.segments((low, high), (row - 0.1, row - 0.1), colour=_colour(row))
        chart.points(value, row - 0.1, colour=_colour(row), size=9)
    better = "Higher" if measure["maximize"] else "Lower"
    caption = f"The {middle} with its {tables.interval_name(result)}, above a dot for each run. {better} is better."
    return page.figure(measure["name"].capitalize(), chart, caption)


def _best_by(curves: pd.DataFrame, work: Array, worst: float) -> Array:
    """Shape (runs, work): each run's best score by then."""
    runs = curves.groupby([name for name in ("seed", "fold") if name in curves])
    return np.array([np.r_[worst, run["best"]][np.searchsorted(run["work"], work, side="right")] for _, run in runs])


def _convergence(result: Entry, problem: Entry, curves: pd.DataFrame) -> Markup | None:
    if problem["target"] is None or curves["work"].nunique() < 2:
        return None
    measure, work = problem["measures"]["score"], np.linspace(0, curves["work"].max(), STEPS + 1)
    worst = Score(**measure).from_loss(np.inf)
    bests = {label: _best_by(own, work, worst) for label, own in curves.groupby("strategy", sort=False)}
    lines = {label: np.quantile(best, [0.25, 0.5, 0.75], axis=0, method="nearest") for label, best in bests.items()}
    chart = Chart(Axis(problem["unit"], whole=True), Axis(f"best {measure['name']}", log=None), WIDE, 340)
    for label, (low, median, high) in lines.items():
        chart.line(work, median, label, band=(low, high), steps=True, colour=_colour(result["strategies"].index(label)))
    caption = "The median run, shaded between the quartiles. The dashed line is the target."
    return page.figure("Best so far against work", chart.rule(y=problem["target"]), caption)


def _gains(result: Entry, problem: Entry) -> Markup | None:
    """Only for a few strategies; the table has them all."""
    found = problem["baselines"]
    if not 0 < len(found) <= 12:
        return None
    labels = [
        each["baseline"] if len(problem["strategies"]) == 1 else f"{each['strategy']} – {each['baseline']}"
        for each in found
    ]
    chart = Chart(f"gain in {problem['measures']['test']['name']}", Axis(categories=labels))
    for row, each in enumerate(found):
        gain, low, high = np.array([each["gain"], *each["interval"]], np.float64)
        chart.segments((low, high), (row, row)).points(gain, row, colour=COLOURS[0], size=9)
    caption = f"Paired differences with {tables.interval_name(result)}s. Right of the dashed line, the search is ahead."
    return page.figure("Against the baselines", chart.rule(x=0), caption)


def _problem(result: Entry, problem: Entry, runs: pd.DataFrame, curves: pd.DataFrame) -> Iterator[Markup | None]:
    if len(result["problems"]) > 1:
        yield page.paragraph(" ".join(problem["verdict"]))
    yield page.paragraph(problem["work"])
    yield _table(tables.summary(result, problem))
    yield _convergence(result, problem, curves)
    yield from (_spread(result, problem, runs, column) for column in problem["measures"])
    yield _gains(result, problem)
    yield _folded(tables.pairs(problem["label"], problem))
    yield _folded(tables.baselines(result, problem))


def _overall(result: Entry) -> Iterator[Markup | None]:
    for measure in result["overall"]["measures"].values():
        ranks = dict(sorted(measure["mean_ranks"].items(), key=lambda item: item[1]))
        caption = f"1 is best. Friedman's test: p = {measure['friedman_p']:.2g}."
        yield page.figure(f"Ranks by {measure['name']}", bars(list(ranks), list(ranks.values()), "mean rank"), caption)
    yield _folded(tables.pairs("Ranks over the problems", result["overall"]))


def _methods(result: Entry) -> str:
    seeds, folds = counted(len(result["seeds"]), "seed"), result["outer_folds"]
    if folds:
        design = (
            f"The whole search was repeated on {folds} outer folds, with {seeds}. Means, intervals and paired t-tests "
            "use Nadeau and Bengio's correction for the training rows that folds share."
        )
    else:
        spread = "Intervals are those of the median, from order statistics."
        if tables.interval_name(result) == "range":
            spread = "So few give no 95% interval of the median, so their range is shown."
        design = (
            f"Each strategy ran with the same {seeds}, and a seed also chooses the splits of any data. {spread} "
            "Pairs were compared by Wilcoxon's signed-rank test."
        )
    return (
        f"{design} Holm's correction covers all pairs and measures of a problem together, and a difference is called "
        "clear at the 5% level. Effects are matched-pairs rank-biserial correlations. Seconds are those of the "
        f"search alone, added over the workers. Made with evoflock {result['version']}."
    )


def render(title: str, result: Entry, runs: pd.DataFrame | None, curves: pd.DataFrame | None) -> bytes:
    if runs is None or curves is None:
        done = f"{result['runs_done']:,} of {counted(result['runs_planned'], 'run')}"
        return page.page(title, f"This comparison is {result['status']}: {done} are done.")
    answer, *more = result["findings"]
    blocks = [page.paragraph(" ".join(more)) if more else None, *map(page.warning, result["warnings"])]
    if paper := result.get("paper"):
        blocks.append(page.section("The paper's claims", page.paragraph(paper["data"]), _table(tables.claims(result))))
    if result["overall"]:
        blocks.append(page.section("Over all problems", *_overall(result)))
    for problem in result["problems"]:
        own = (table[table["problem"] == problem["label"]] for table in (runs, curves))
        blocks.append(page.section(problem["label"], *_problem(result, problem, *own)))
    blocks.append(page.section("Methods", page.paragraph(_methods(result)), *map(page.paragraph, result["notes"])))
    return page.page(title, answer, *blocks)
