"""From the runs of a comparison to the entries of its result.json.

`runs` is the table of runs.csv. A problem is a dict with its `label`, the `unit` and `work` of its budget, and its
`measures`: for each of the columns "test" and "score" that can be compared, a name and whether to maximise.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from evoflock.report import statistics
from evoflock.report.markup import counted, number
from evoflock.report.statistics import ALPHA
from evoflock.search.results import Score

BASELINE = "baseline_"
Contest = tuple[str, pd.DataFrame, str, str]
"""A measure, its losses, and two of their columns."""


def listed(names: Iterable[str]) -> str:
    *most, last = names
    return f"{', '.join(most)} and {last}" if most else last


def losses(runs: pd.DataFrame, column: str, score: Score) -> pd.DataFrame:
    """For one problem: a row for each seed and fold, and a column a strategy. A failed run is the worst."""
    values = score.as_loss(runs[column].astype(float)).mask(runs["status"] == "failed", np.inf)
    repeat = [name for name in ("seed", "fold") if name in runs]
    return runs.assign(loss=values).pivot(index=repeat, columns="strategy", values="loss")[runs["strategy"].unique()]


def contests(wanted: Sequence[Contest], folds: int | None) -> list[dict[str, Any]]:
    """Paired tests, corrected together. `ahead` names the better of the two, if that is clear."""
    tests = [statistics.paired(table[a].to_numpy(), table[b].to_numpy(), folds) for _, table, a, b in wanted]
    adjusted = statistics.holm(np.array([test.p for test in tests]))
    return [
        {
            "measure": measure,
            "first": first,
            "second": second,
            "gain": test.gain.value,
            "interval": test.gain[1:],
            "effect": test.effect,
            "p": test.p,
            "p_holm": float(p),
            "ahead": None if p >= ALPHA else first if (test.gain.value if folds else test.effect) > 0 else second,
        }
        for (measure, _, first, second), test, p in zip(wanted, tests, adjusted, strict=True)
    ]


def _all_pairs(tables: Mapping[str, pd.DataFrame], folds: int | None) -> list[dict[str, Any]]:
    return contests([(name, t, *pair) for name, t in tables.items() for pair in combinations(t.columns, 2)], folds)


def _lead(centres: "pd.Series[float]", what: str, score: Score) -> str:
    """Who has the lowest of these losses, unless all do."""
    leaders = centres.index[centres == centres.min()]
    if len(leaders) in (0, len(centres)):
        return ""
    return f"{listed(leaders)} led with a {what} of {number(score.from_loss(centres.min()))}"


def _sentence(pairs: Sequence[Mapping[str, Any]], measure: str, name: str, lead: str) -> str:
    """`lead` is what `_lead` says, for when no test names anyone."""
    pairs = [pair for pair in pairs if pair["measure"] == measure]
    everyone = list(dict.fromkeys(pair[side] for pair in pairs for side in ("first", "second")))
    winners: dict[tuple[str, ...], list[str]] = {}
    for label in everyone:
        won = {pair[side] for pair in pairs if pair["ahead"] == label for side in ("first", "second")}
        if won:
            winners.setdefault(tuple(other for other in everyone if other in won - {label}), []).append(label)
    if not winners:
        return f"In {name}{f', {lead}, but' * bool(lead)} there is no clear difference between {listed(everyone)}."
    clauses: list[str] = []
    for beaten, labels in sorted(winners.items(), key=lambda item: -len(item[0])):
        verb = f"{'are' if labels[1:] else 'is'} {'ahead' if clauses else 'clearly ahead'}"
        others = "all the others" if 2 < len(beaten) == len(everyone) - len(labels) else listed(beaten)
        clauses.append(f"{listed(labels)} {verb} of {others}")
    return f"In {name}, {'; '.join(clauses)}."


def _summary(values: "pd.Series[float]", score: Score, folds: int | None) -> dict[str, Any]:
    found = statistics.estimate(values.to_numpy(), folds).times(score.from_loss(1))
    return {"median": score.from_loss(values.median()), "mean": score.from_loss(values.mean()), "interval": found[1:]}


def _baselines(runs: pd.DataFrame, tests: pd.DataFrame, score: Score, folds: int | None) -> list[dict[str, Any]]:
    """Each strategy against the baselines of its own runs."""
    wanted, summaries = [], []
    for column in runs.columns[runs.columns.str.startswith(BASELINE)]:
        theirs = losses(runs.assign(status=""), column, score).dropna(axis="columns", how="all")
        for label in theirs:
            wanted.append(("test", pd.DataFrame({"own": tests[label], "other": theirs[label]}), "own", "other"))
            names = {"strategy": label, "baseline": column.removeprefix(BASELINE)}
            summaries.append(names | {"test": _summary(theirs[label], score, folds)})
    sides = {"own": "strategy", "other": "baseline", None: None}
    return [
        summary
        | {key: pair[key] for key in ("gain", "interval", "effect", "p", "p_holm")}
        | {"ahead": sides[pair["ahead"]]}
        for summary, pair in zip(summaries, contests(wanted, folds), strict=True)
    ]


def _against_baselines(label: str, baselines: Sequence[Mapping[str, Any]]) -> str:
    forms = {"strategy": "is clearly ahead of", "baseline": "is clearly behind", None: "shows no clear difference from"}
    groups = {form: [each["baseline"] for each in baselines if each["ahead"] == side] for side, form in forms.items()}
    return f"Against the baselines, {label} {'; it '.join(f'{f} {listed(n)}' for f, n in groups.items() if n)}."


def _effort(runs: pd.DataFrame) -> dict[str, Any]:
    """A run that never reached the target counts as having needed more work than any other."""
    needed = runs["work_to_target"].astype(float)
    medians = {name: float(runs[name].astype(float).median()) for name in ("evaluations", "passes", "seconds")}
    return medians | {
        "runs": len(runs),
        "failed": int((runs["status"] == "failed").sum()),
        "reached": int(needed.notna().sum()),
        "work_to_target": float(needed.fillna(np.inf).median()),
    }


def _tables(problem: Mapping[str, Any], runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {column: losses(runs, column, Score(**measure)) for column, measure in problem["measures"].items()}


def _tested(tables: Mapping[str, pd.DataFrame], folds: int | None) -> dict[str, pd.DataFrame]:
    """The searches of outer folds share most of their rows, so their searched scores allow no test."""
    return {column: table for column, table in tables.items() if not folds or column == "test"}


def judge_problem(problem: Mapping[str, Any], runs: pd.DataFrame, folds: int | None) -> dict[str, Any]:
    measures, tables = problem["measures"], _tables(problem, runs)
    strategies = {
        label: {column: _summary(table[label], Score(**measures[column]), folds) for column, table in tables.items()}
        | _effort(own)
        for label, own in runs.groupby("strategy", sort=False)
    }
    pairs = _all_pairs(_tested(tables, folds), folds)
    centre = "mean" if folds else "median"
    verdict = [
        _sentence(pairs, column, measures[column]["name"], _lead(table.agg(centre), centre, Score(**measures[column])))
        for column, table in _tested(tables, folds).items()
        if pairs
    ]
    if len(strategies) == 1:
        [(label, only)], column = strategies.items(), next(iter(tables))
        ends = f"{statistics.interval_name(len(runs), folds)} {' to '.join(map(number, only[column]['interval']))}"
        verdict = [f"The {centre} {measures[column]['name']} of {label} is {number(only[column][centre])} ({ends})."]
    baselines = _baselines(runs, tables["test"], Score(**measures["test"]), folds) if "test" in tables else []
    if baselines:
        best = (tables["test"].mean() if folds else tables["test"].median()).fillna(np.inf).idxmin()
        if own := [each for each in baselines if each["strategy"] == best]:
            verdict.append(_against_baselines(best, own))
    return {**problem, "strategies": strategies, "pairs": pairs, "baselines": baselines, "verdict": verdict}


def judge_all(problems: Sequence[Mapping[str, Any]], runs: pd.DataFrame, folds: int | None) -> dict[str, Any]:
    """Over several problems, by ranks.

    The paired tests take each seed's mean rank, and so speak of these very problems. Friedman's test takes each
    problem's ranks, and so speaks of problems like them.
    """
    each = [_tested(_tables(problem, runs[runs["problem"] == problem["label"]]), folds) for problem in problems]
    shared = [column for column in each[0] if all(column in tables for tables in each)]
    by_seed, verdict = {}, []
    measures: dict[str, dict[str, Any]] = {}
    for column in shared:
        like, stacked = each[0][column], np.array([tables[column] for tables in each])
        by_seed[column] = pd.DataFrame(statistics.ranks(stacked).mean(axis=0), like.index, like.columns)
        by_problem = statistics.ranks(np.array([tables[column].median() for tables in each]))
        measures[column] = {
            "name": "test score" if column == "test" else "searched score",
            "mean_ranks": dict(zip(like.columns, by_problem.mean(axis=0).tolist(), strict=True)),
            "friedman_p": statistics.friedman(by_problem),
        }
    pairs = _all_pairs(by_seed, folds)
    for column, measure in measures.items():
        name, p = f"{measure['name']} over these {counted(len(problems), 'problem')}", measure["friedman_p"]
        carries = "differ" if p < ALPHA else "may well be equal"
        lead = _lead(pd.Series(measure["mean_ranks"]), "mean rank", Score("rank"))
        verdict.append(_sentence(pairs, column, name, lead))
        verdict.append(f"By Friedman's test, the mean ranks {carries} on problems like these (p = {p:.2g}).")
    return {"measures": measures, "pairs": pairs, "verdict": verdict}
