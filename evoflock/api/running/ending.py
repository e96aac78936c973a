"""The files that a search ends with. All are derived from its journal and its tally."""

import platform
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from evoflock.api.results.run import Run, readable
from evoflock.search.loop.tally import Tally
from evoflock.search.results import Score
from evoflock.search.space.base import Params
from evoflock.search.space.forms import for_spec
from evoflock.search.store import tables
from evoflock.search.store.csvfile import to_csv
from evoflock.search.store.folder import FORMAT, REPORT, RESULT, TRIALS, RunFolder

LIBRARIES = ("numpy", "deap", "optuna")


@cache
def _version(library: str) -> str | None:
    try:
        return version(library)
    except PackageNotFoundError:
        return None


def search_summary(tally: Tally, by_name: Callable[[Any], Params], libraries: Sequence[str] = ()) -> dict[str, Any]:
    """The entries of result.json that every search has. `libraries` are those that matter beside the usual ones."""
    leaders, score, best = tally.leaders, tally.leaders.score, None
    if len(leaders):
        best = {
            "trial": int(leaders.trials[0]),
            "params": by_name(leaders.values[0]),
            "score": float(leaders.scores[0]),
        }
    installed = {name: found for name in (*LIBRARIES, *libraries) if (found := _version(name))}
    return {
        "format": FORMAT,
        "version": _version("evoflock"),
        "versions": {"Python": platform.python_version()} | installed,
        "status": "complete",
        "stopped": tally.stopped,
        "evaluations": tally.evaluations,
        "failures": tally.failures,
        "first_failure": tally.first_failure and {key: tally.first_failure.get(key) for key in ("error", "traceback")},
        "passes": tally.passes,
        "score_name": score.name,
        "direction": "maximize" if score.maximize else "minimize",
        "best": best,
        "test": {},
        "baselines": {},
        "findings": tally.findings,
        "data": None,
        "notes": [],
    }


def _front(folder: RunFolder, names: list[str]) -> list[dict[str, Any]]:
    rows = Run(folder).front[["trial", *names]].itertuples(index=False)
    return [{"trial": int(trial), "scores": dict(zip(names, scores, strict=True))} for trial, *scores in rows]


def schedule_of(folder: RunFolder, trial: int) -> list[dict[str, Any]]:
    """The stints that led to a trial, as the strategy `replay` takes them."""
    return [
        {"until": each.detail["stint"]["until"], "trial": each.trial, "params": for_spec(each.params)}
        for each in tables.ancestry(tables.evaluations(folder.journal), trial)
    ]


def write_trials(folder: RunFolder) -> None:
    folder.write(TRIALS, to_csv(tables.for_file(tables.trials(folder.journal))))


def write_result(
    folder: RunFolder, summary: Mapping[str, Any], scores: Sequence[Score], seconds: Mapping[str, float]
) -> None:
    front = {"front": _front(folder, [score.name for score in scores])} if scores[1:] else {}
    best = summary["best"] and readable(summary["best"])
    folder.write_json(RESULT, {**summary, **front, "best": best, "seconds": seconds})


def report_or_warn(folder: RunFolder) -> None:
    """A run's results must not depend on whether they can be drawn."""
    try:
        (folder.path / REPORT).unlink(missing_ok=True)
        Run(folder).report()
    except Exception as error:
        message = f"The results are in {folder.path}, but the report could not be written: {error!r}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
