"""A run's report: the answer first, and then every section that has something to show."""

from collections import Counter
from datetime import timedelta
from typing import Any

from markupsafe import Markup

from evoflock.report import (
    constraints,
    forecast,
    front,
    held_out,
    lineage,
    methods,
    minima,
    parameters,
    progress,
    trials,
    workers,
)
from evoflock.report.axis import shortened
from evoflock.report.facts import RunFacts
from evoflock.report.markup import counted, join, number
from evoflock.report.page import facts, page, paragraph, section, table, warning

SHOWN_ERRORS, LONGEST_ERROR = 10, 300
UNFINISHED = {
    "running": "This run is still going. ",
    "interrupted": "This run was interrupted. ",
    "failed": "This run failed. ",
}


def _answer(run: RunFacts) -> str:
    result, score = run.result, run.scores[0]
    spent, best = counted(result["evaluations"], "evaluation"), result["best"]
    if result["test"]:
        metric, ahead = result["metric"], result.get("forecast", {}).get("horizon", 1)
        over = f", as a mean over 1 to {ahead} steps ahead" * (ahead > 1)
        winner = f"The best {run.model} network of {result['evaluations']:,}"
        if "ensemble" in result:
            winner = f"The ensemble from {spent} of {run.model}"
        ends = held_out.interval(result["test_interval"][metric])
        return f"{winner} has a test {metric} of {number(result['test'][metric])} (95% interval {ends}){over}."
    if not best:
        return f"No trial has a score after {spent}."
    if run.scores[1:]:
        names = " against ".join(each.name for each in run.scores)
        return f"After {spent}, the front of {names} holds {counted(len(front.on_front(run)), 'trial')}."
    said = f"After {spent}, the {'highest' if score.maximize else 'lowest'} {score.name} is {number(best['score'], 6)}"
    if again := result.get("findings", {}).get("rescoring"):
        said += f" (the mean of {again['draws']} fresh scores)"
    spoken = run.named and len(best["params"]) <= parameters.SPOKEN_PARAMETERS
    return join([said, ", at ", parameters.assignments(best["params"]), "."]) if spoken else f"{said}."


def headline(run: RunFacts) -> Markup:
    return join([UNFINISHED.get(run.result["status"]), _answer(run)])


def _facts(run: RunFacts) -> Markup:
    result = run.result
    named: dict[str, Any] = {"strategy": run.strategy, "evaluations": result["evaluations"]}
    if best := result["best"]:
        name = run.scores[0].name
        named[f"{name} in the search" if result["test"] else f"best {name}"] = best["score"]
    if result.get("failures"):
        named["failed"] = result["failures"]
    if "seconds" in result:
        seconds = sum(result["seconds"].values())
        named["time"] = f"{seconds:.2g} s" if seconds < 90 else str(timedelta(seconds=round(seconds)))
    return facts(named | {"seed": str(run.spec["seed"])})


def _first_line(error: str) -> str:
    """What follows it is a traceback, or a command and its output."""
    return shortened(error.strip().partition("\n")[0], LONGEST_ERROR)


def _remarks(run: RunFacts) -> list[Markup]:
    result, stopped = run.result, run.result.get("stopped")
    said = [result["verdict"]] if result["test"] else []
    said += filter(None, [minima.convergence_in_words(run)])
    if stopped not in (None, "budget"):
        said.append("The search ran out of time." if stopped == "timeout" else f"The search ended early ({stopped}).")
    if result["status"] == "interrupted":
        said.append("Go on with: evoflock resume.")
    warnings = list(result.get("warnings", []))
    if result.get("test_looks", 1) > 1:
        warnings.append(f"The test rows have been scored {result['test_looks']} times, once for each budget.")
    if result.get("error"):
        cause = _first_line(result["error"]).removesuffix(" The first:")
        warnings.append(f"{cause} For the whole error, see: evoflock show.")
    return [*map(paragraph, said), *map(warning, warnings)]


def _failures(run: RunFacts) -> Markup | None:
    causes = Counter(
        _first_line(trial.detail.get("error") or "The score was not a finite number.")
        for trial in run.trials
        if trial.status == "failed"
    )
    return section("Failed trials", table(["cause", "trials"], causes.most_common(SHOWN_ERRORS))) if causes else None


def render(run: RunFacts) -> bytes:
    return page(
        f"evoflock run {run.folder.path.name}",
        headline(run),
        *_remarks(run),
        _facts(run),
        forecast.forecast(run),
        held_out.held_out(run),
        held_out.subgroups(run),
        constraints.constraints(run),
        front.front(run),
        lineage.lineage(run) or progress.convergence(run),
        held_out.ensemble(run),
        parameters.best_parameters(run),
        parameters.parameters(run),
        trials.all_trials(run),
        held_out.predictions(run),
        minima.minima(run),
        progress.populations(run),
        _failures(run),
        workers.workers(run),
        methods.data(run),
        methods.methods(run),
    )
