"""One run as a job: search, finish, and write the folder. The caller holds the folder's lock."""

import platform
import time
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from evoflock.api.prepare import Prepared
from evoflock.api.progress import Display
from evoflock.api.report import report_or_warn
from evoflock.api.result import Run, readable
from evoflock.api.resuming.behaviour import SelfChanges
from evoflock.search import tables
from evoflock.search.csvfile import to_csv
from evoflock.search.errors import is_full_disk
from evoflock.search.executor import Job
from evoflock.search.finishing import Finishing
from evoflock.search.folder import FORMAT, RESULT, SPEC, TRIALS, RunFolder
from evoflock.search.loop import search
from evoflock.search.plan import Tally

LIBRARIES, MODEL_LIBRARIES = ("numpy", "deap", "optuna"), ("torch", "scikit-learn", "gensim")

_version = cache(version)


def _versions(prepared: Prepared) -> dict[str, str]:
    libraries = LIBRARIES + MODEL_LIBRARIES * (prepared.spec.model is not None)
    return {"Python": platform.python_version()} | {name: _version(name) for name in libraries}


def _front(folder: RunFolder, names: list[str]) -> list[dict[str, Any]]:
    rows = Run(folder).front[["trial", *names]].itertuples(index=False)
    return [{"trial": int(trial), "scores": dict(zip(names, scores, strict=True))} for trial, *scores in rows]


def _summary(prepared: Prepared, tally: Tally) -> dict[str, Any]:
    leaders, score = tally.leaders, prepared.plan.objective.scores[0]
    best = leaders.values[0]
    return {
        "format": FORMAT,
        "version": _version("evoflock"),
        "versions": _versions(prepared),
        "status": "complete",
        "stopped": tally.stopped,
        "evaluations": tally.evaluations,
        "failures": tally.failures,
        "first_failure": tally.first_failure and {key: tally.first_failure.get(key) for key in ("error", "traceback")},
        "passes": tally.passes,
        "score_name": score.name,
        "direction": "maximize" if score.maximize else "minimize",
        "best": {
            "trial": int(leaders.trials[0]),
            "params": {"x": best.tolist()} if isinstance(best, np.ndarray) else best,
            "score": float(leaders.scores[0]),
        },
        "test": {},
        "baselines": {},
        "findings": tally.findings,
        "data": prepared.built.data_summary,
        "notes": prepared.built.notes,
    }


def _finish(
    prepared: Prepared, folder: RunFolder, tally: Tally, display: Display, finishing: Finishing
) -> Job[Mapping[str, Any]]:
    """The honest finish, unless the folder already holds it for these very evaluations."""
    looks = {record["evaluations"] for record in folder.journal.read("look")}
    for record in folder.journal.read("finish"):
        if record["evaluations"] == tally.evaluations == max(looks):
            return dict(record["summary"])
    display.finishing()
    finish = yield from prepared.plan.objective.finish(tally.leaders, tally.passes, finishing)
    if finish is None:
        return {}
    folder.journal.append("look", evaluations=tally.evaluations)
    folder.write_model(finish.files)
    summary = finish.summary | {"test_looks": len(looks | {tally.evaluations})}
    folder.journal.append("finish", evaluations=tally.evaluations, summary=summary)
    return summary


def _search_and_finish(prepared: Prepared, folder: RunFolder, display: Display, finishing: Finishing) -> Job[None]:
    began = time.monotonic()
    self_changes = SelfChanges(prepared, folder.journal)

    def watch(tally: Tally) -> None:
        self_changes.notice(tally.finished)
        display.update(tally)

    try:
        tally = yield from search(prepared.plan, folder, watch)
    finally:
        self_changes.at_the_end()
        folder.write(TRIALS, to_csv(tables.for_file(tables.trials(folder.journal))))
    searched = time.monotonic()
    summary = _summary(prepared, tally) | dict((yield from _finish(prepared, folder, tally, display, finishing)))
    if len(scores := prepared.plan.objective.scores) > 1:
        summary["front"] = _front(folder, [score.name for score in scores])
    summary["best"] = readable(summary["best"])
    summary["seconds"] = {"search": searched - began, "finish": time.monotonic() - searched}
    folder.write_json(RESULT, summary)


def run_job(prepared: Prepared, folder: RunFolder, display: Display, finishing: Finishing | None = None) -> Job[None]:
    journal, finishing = folder.journal, finishing or Finishing()

    def end(error: str | None) -> None:
        journal.append("end", time=time.time(), error=error)
        if finishing.report:
            report_or_warn(folder)

    if folder.holds_run():
        folder.write(SPEC, prepared.spec.to_toml())
    else:
        folder.start(prepared.spec.to_toml(), **prepared.header())
    journal.append("begin", time=time.time())
    try:
        yield from _search_and_finish(prepared, folder, display, finishing)
    except Exception as error:
        if is_full_disk(error):
            raise
        end(str(error) or repr(error))
        raise
    end(None)
