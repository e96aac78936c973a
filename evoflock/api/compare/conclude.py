"""From the outcomes of a comparison's runs to its files."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

import evoflock
from evoflock.api.compare.design import Design, Problem
from evoflock.api.compare.ledger import Ledger
from evoflock.api.compare.result import CURVES, EXPORTS, RUNS_TABLE
from evoflock.report import statistics
from evoflock.report.comparison import claims, tables
from evoflock.report.comparison.verdict import BASELINE, judge_all, judge_problem, listed
from evoflock.report.markup import counted
from evoflock.search.csvfile import to_csv
from evoflock.search.errors import RunError
from evoflock.search.folder import FORMAT, RESULT

FIGURES = ("score", "test", "status", "evaluations", "passes", "seconds", "settled_epoch", "stopped", "error")
UNEVEN = 0.1
"""A strategy is named if its runs did this much more or less than the work that they were given."""


def _measures(problem: Problem) -> dict[str, dict[str, Any]]:
    """Searched scores can be compared only if they are the same quantity."""
    objectives: list[Any] = [cell.sample.plan.objective for cell in problem.cells]
    found = {}
    if modelled := problem.cells[0].sample.spec.model is not None:
        test = objectives[0].problem.task.score
        found["test"] = {"name": f"test {test.name}", "maximize": test.maximize}
    if len({objective.scores[0] for objective in objectives}) == 1:
        score = objectives[0].scores[0]
        found["score"] = {"name": f"searched {score.name}" if modelled else score.name, "maximize": score.maximize}
    return found


def _tables(problem: Problem, design: Design, ledger: Ledger) -> tuple[pd.DataFrame, pd.DataFrame]:
    rows, curves = [], []
    for cell in problem.cells:
        for repeat in design.repeats:
            found = ledger.outcomes[cell.key(repeat)]
            names = {"problem": cell.problem, "strategy": cell.strategy, "seed": repeat.seed}
            names |= {} if repeat.fold is None else {"fold": repeat.fold}
            rows.append(
                names
                | {key: found.get(key) for key in FIGURES}
                | {f"test_{name}": value for name, value in found.get("tests", {}).items()}
                | {BASELINE + name: value for name, value in found.get("baselines", {}).items()}
                | {"folder": cell.path(repeat).as_posix()}
            )
            evaluations, passes, best = found.get("curve", np.empty((0, 3))).T
            totals = {"evaluations": evaluations.astype(int), "passes": passes}
            curves.append(pd.DataFrame(names | {"work": totals[problem.terms.work.unit], "best": best} | totals))
    return pd.DataFrame(rows).astype({"score": float, "test": float}), pd.concat(curves, ignore_index=True)


def _with_target(runs: pd.DataFrame, curves: pd.DataFrame, target: float | None, maximize: bool) -> pd.DataFrame:
    keys = [name for name in ("strategy", "seed", "fold") if name in runs]
    there = curves["best"] >= target if maximize else curves["best"] <= target
    needed = curves[there].groupby(keys)["work"].min().astype(float).rename("work_to_target")
    return runs.join(needed, on=keys)


def _work_sentence(problem: Problem) -> str:
    own = [f"{cell.strategy} had {cell.work}" for cell in problem.cells if cell.work != problem.terms.work]
    if len(own) == len(problem.cells):
        return f"In each run, {listed(own)}."
    return f"Each run had {problem.terms.work}{f', but {listed(own)}' if own else ''}."


def _warnings(problem: Problem, judged: dict[str, Any], design: Design) -> Iterator[str]:
    for cell in problem.cells:
        own, given = judged["strategies"][cell.strategy], cell.work.budget_passes or cell.work.budget or 1
        if own["failed"]:
            yield f"{own['failed']} of the runs of {cell.strategy} on {problem.label} failed, and count as the worst."
        if abs(own[cell.work.unit] / given - 1) > UNEVEN and not design.spec.paper:
            did = f"{own[cell.work.unit]:,.0f} {cell.work.unit}"
            yield f"The median run of {cell.strategy} on {problem.label} took {did}, of {given:,.0f} allowed."


def _too_few(seeds: int, judged: Sequence[dict[str, Any]]) -> Iterator[str]:
    tests = max(len(each["pairs"]) for each in judged)
    if tests and seeds < (needed := statistics.seeds_needed(tests)):
        yield f"With {counted(seeds, 'seed')} hardly any difference can be clear. Use at least {needed}."
    if seeds < statistics.FEWEST_FOR_INTERVAL:
        yield f"With {counted(seeds, 'seed')} an interval is the range of the runs, and less sure than 95%."


def _judged(problem: Problem, design: Design, ledger: Ledger) -> tuple[dict[str, Any], pd.DataFrame, pd.DataFrame]:
    runs, curves = _tables(problem, design, ledger)
    if (runs["status"] == "failed").all():
        raise RunError(f"Every run on {problem.label} failed. The first: {runs['error'].iloc[0]}")
    measures, target = _measures(problem), None
    if "score" in measures and runs["evaluations"].max() > 1:
        target = float(runs["score"].median() if problem.target_score is None else problem.target_score)
    runs = _with_target(
        runs, curves, np.nan if target is None else target, target is not None and measures["score"]["maximize"]
    )
    about = {"label": problem.label, "unit": problem.terms.work.unit, "work": _work_sentence(problem), "target": target}
    return judge_problem(about | {"measures": measures}, runs, design.spec.outer_folds), runs, curves


def conclude(design: Design, ledger: Ledger) -> None:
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
            dict.fromkeys(note for problem in design.problems for note in problem.cells[0].sample.built.notes)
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
