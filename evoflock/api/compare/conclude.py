"""From the outcomes of a comparison's runs to its files."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

import evoflock
from evoflock.api.compare.ledger import Ledger
from evoflock.api.compare.plan import ComparedProblem, ComparisonPlan
from evoflock.api.results.comparison import CURVES, EXPORTS, RUNS_TABLE
from evoflock.report import statistics
from evoflock.report.comparison import claims, tables
from evoflock.report.comparison.verdict import BASELINE, judge_all, judge_problem, listed
from evoflock.report.markup import counted
from evoflock.search.errors import RunError
from evoflock.search.results import Score
from evoflock.search.store.csvfile import to_csv
from evoflock.search.store.folder import FORMAT, RESULT

FIGURES = ("score", "test", "status", "evaluations", "passes", "seconds", "settled_epoch", "stopped", "error")
UNEVEN = 0.1
"""A strategy is named if its runs did this much more or less than the work that they were given."""


def _measures(problem: ComparedProblem) -> dict[str, dict[str, Any]]:
    """Searched scores can be compared only if they are the same quantity."""
    objectives: list[Any] = [pairing.sample.plan.objective for pairing in problem.pairings]
    found = {}
    if modelled := problem.pairings[0].sample.spec.model is not None:
        test = objectives[0].problem.task.score
        found["test"] = {"name": f"test {test.name}", "maximize": test.maximize}
    if len({objective.scores[0] for objective in objectives}) == 1:
        score = objectives[0].scores[0]
        found["score"] = {"name": f"searched {score.name}" if modelled else score.name, "maximize": score.maximize}
    return found


def _tables(problem: ComparedProblem, design: ComparisonPlan, ledger: Ledger) -> tuple[pd.DataFrame, pd.DataFrame]:
    rows, curves = [], []
    for pairing in problem.pairings:
        for repeat in design.repeats:
            found = ledger.outcomes[pairing.key(repeat)]
            names = {"problem": pairing.problem, "strategy": pairing.strategy, "seed": repeat.seed}
            names |= {} if repeat.fold is None else {"fold": repeat.fold}
            rows.append(
                names
                | {key: getattr(found, key) for key in FIGURES}
                | {f"test_{name}": value for name, value in found.tests.items()}
                | {BASELINE + name: value for name, value in found.baselines.items()}
                | {"folder": pairing.path(repeat).as_posix()}
            )
            evaluations, passes, best = found.curve.T
            totals = {"evaluations": evaluations.astype(int), "passes": passes}
            curves.append(pd.DataFrame(names | {"work": totals[problem.terms.work.unit], "best": best} | totals))
    return pd.DataFrame(rows).astype({"score": float, "test": float}), pd.concat(curves, ignore_index=True)


def _with_target(runs: pd.DataFrame, curves: pd.DataFrame, target: float, score: Score) -> pd.DataFrame:
    keys = [name for name in ("strategy", "seed", "fold") if name in runs]
    there = score.as_loss(curves["best"]) <= score.as_loss(target)
    needed = curves[there].groupby(keys)["work"].min().astype(float).rename("work_to_target")
    return runs.join(needed, on=keys)


def _work_sentence(problem: ComparedProblem) -> str:
    own = [
        f"{pairing.strategy} had {pairing.work}" for pairing in problem.pairings if pairing.work != problem.terms.work
    ]
    if len(own) == len(problem.pairings):
        return f"In each run, {listed(own)}."
    return f"Each run had {problem.terms.work}{f', but {listed(own)}' if own else ''}."


def _warnings(problem: ComparedProblem, judged: dict[str, Any], design: ComparisonPlan) -> Iterator[str]:
    for pairing in problem.pairings:
        own, given = judged["strategies"][pairing.strategy], pairing.work.budget_passes or pairing.work.budget or 1
        where = f"{pairing.strategy} on {problem.label}"
        if own["failed"]:
            yield f"{own['failed']} of the runs of {where} failed, and count as the worst."
        if abs(own[pairing.work.unit] / given - 1) > UNEVEN and not design.spec.paper:
            did = f"{own[pairing.work.unit]:,.0f} {pairing.work.unit}"
            yield f"The median run of {where} took {did}, of {given:,.0f} allowed."


def _too_few(seeds: int, judged: Sequence[dict[str, Any]]) -> Iterator[str]:
    tests = max(len(each["pairs"]) for each in judged)
    if tests and seeds < (needed := statistics.seeds_needed(tests)):
        yield f"With {counted(seeds, 'seed')} hardly any difference can be clear. Use at least {needed}."
    if seeds < statistics.FEWEST_FOR_INTERVAL:
        yield f"With {counted(seeds, 'seed')} an interval is the range of the runs, and less sure than 95%."


def _judged(
    problem: ComparedProblem, design: ComparisonPlan, ledger: Ledger
) -> tuple[dict[str, Any], pd.DataFrame, pd.DataFrame]:
    runs, curves = _tables(problem, design, ledger)
    if (runs["status"] == "failed").all():
        raise RunError(f"Every run on {problem.label} failed. The first: {runs['error'].iloc[0]}")
    measures, target = _measures(problem), None
    if "score" in measures and runs["evaluations"].max() > 1:
        target = float(runs["score"].median() if problem.target_score is None else problem.target_score)
    searched = problem.pairings[0].sample.plan.objective.scores[0]
    runs = _with_target(runs, curves, np.nan if target is None else target, searched)
    about = {"label": problem.label, "unit": problem.terms.work.unit, "work": _work_sentence(problem), "target": target}
    return judge_problem(about | {"measures": measures}, runs, design.spec.outer_folds), runs, curves


def conclude(design: ComparisonPlan, ledger: Ledger) -> None:
    spec, folder = design.spec, ledger.folder
    judged, each_runs, each_curves = zip(
        *(_judged(problem, design, ledger) for problem in design.problems), strict=True
    )
    runs, labels = pd.concat(each_runs, ignore_index=True), [each["label"] for each in spec.strategies]
    overall = judge_all(judged, runs, spec.outer_folds) if judged[1:] and labels[1:] else None
    findings = [f"{each['label']}: {line}" if judged[1:] else line for each in judged for line in each["verdict"]]
    warnings = [line for pair in zip(design.problems, judged, strict=True) for line in _warnings(*pair, design)]
    warnings += [] if spec.outer_folds else _too_few(len(design.repeats), judged)
    result: dict[str, Any] = {
        "format": FORMAT,
        "version": evoflock.__version__,
        "status": "complete",
        "runs_done": len(runs),
        "runs_planned": len(runs),
        "evaluations": int(runs["evaluations"].sum()),
        "strategies": labels,
        "seeds": sorted({repeat.seed for repeat in design.repeats}),
        "outer_folds": spec.outer_folds,
        "findings": overall["verdict"] if overall and overall["verdict"] else findings,
        "warnings": warnings,
        "notes": list(
            dict.fromkeys(note for problem in design.problems for note in problem.pairings[0].sample.assembled.notes)
        ),
        "problems": judged,
        "overall": overall,
    }
    if spec.paper:
        paper = claims.judge(claims.Paper.parse(spec.paper), design.data_size(), each_runs[0], spec.outer_folds)
        result["paper"] = paper
        result["findings"] = [paper["verdict"], *findings]
    result["verdict"] = " ".join(result["findings"])
    last = ["stopped", "error", "folder"]
    runs = runs[[*runs.columns.difference(last, sort=False), *last]]
    unused = [name for name in ("settled_epoch", "error") if runs[name].isna().all()]
    folder.write(RUNS_TABLE, to_csv(runs.drop(columns=unused)))
    folder.write(CURVES, to_csv(pd.concat(each_curves)))
    folder.write_json(RESULT, result)
    for form, name in EXPORTS.items():
        folder.write(name, tables.export(result, form).encode())
