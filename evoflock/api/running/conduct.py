"""One run as a workflow: search, finish, and write the folder. The caller holds the folder's lock."""

import platform
import time
import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from evoflock.api.assembly.prepare import Prepared
from evoflock.api.results.run import Run, readable
from evoflock.api.resuming.behaviour import SelfChanges
from evoflock.api.running.progress import Display
from evoflock.search.errors import is_full_disk
from evoflock.search.executor import Workflow
from evoflock.search.loop.start import search
from evoflock.search.loop.tally import Tally
from evoflock.search.objective import Finishing
from evoflock.search.store import tables
from evoflock.search.store.csvfile import to_csv
from evoflock.search.store.folder import FORMAT, REPORT, RESULT, TRIALS, RunFolder
from evoflock.search.store.products import Products
from evoflock.search.store.records import End, Finished, Look

LIBRARIES, MODEL_LIBRARIES = ("numpy", "deap", "optuna"), ("torch", "scikit-learn", "lightgbm", "gensim")


@cache
def _version(library: str) -> str | None:
    try:
        return version(library)
    except PackageNotFoundError:
        return None


def _versions(prepared: Prepared) -> dict[str, str]:
    libraries = LIBRARIES + MODEL_LIBRARIES * (prepared.spec.model is not None)
    installed = {name: found for name in libraries if (found := _version(name))}
    return {"Python": platform.python_version()} | installed


def _front(folder: RunFolder, names: list[str]) -> list[dict[str, Any]]:
    rows = Run(folder).front[["trial", *names]].itertuples(index=False)
    return [{"trial": int(trial), "scores": dict(zip(names, scores, strict=True))} for trial, *scores in rows]


def _summary(prepared: Prepared, tally: Tally) -> dict[str, Any]:
    leaders, score = tally.leaders, prepared.plan.objective.scores[0]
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
            "params": prepared.plan.objective.space.by_name(leaders.values[0]),
            "score": float(leaders.scores[0]),
        },
        "test": {},
        "baselines": {},
        "findings": tally.findings,
        "data": prepared.assembled.data_summary,
        "notes": prepared.assembled.notes,
    }


def _finish(
    prepared: Prepared, folder: RunFolder, tally: Tally, display: Display, finishing: Finishing
) -> Workflow[Mapping[str, Any]]:
    """The honest finish, unless the folder already holds it for these very evaluations."""
    looks = {record.evaluations for record in folder.journal.read(Look)}
    for record in folder.journal.read(Finished):
        if record.evaluations == tally.evaluations == max(looks):
            return dict(record.summary)
    display.finishing()
    objective = prepared.plan.objective
    products = Products(folder, objective.scores).for_the_finish(tally.leaders, tally.last_trial)
    finish = yield from objective.finish(tally.leaders, tally.passes, replace(finishing, products=products))
    if finish is None:
        return {}
    folder.journal.append(Look(tally.evaluations))
    folder.write_model(finish.files)
    summary = finish.summary | {"test_looks": len(looks | {tally.evaluations})}
    folder.journal.append(Finished(tally.evaluations, summary))
    return summary


def _search_and_finish(prepared: Prepared, folder: RunFolder, display: Display, finishing: Finishing) -> Workflow[None]:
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


def _report_or_warn(folder: RunFolder) -> None:
    """A run's results must not depend on whether they can be drawn."""
    try:
        (folder.path / REPORT).unlink(missing_ok=True)
        Run(folder).report()
    except Exception as error:
        message = f"The results are in {folder.path}, but the report could not be written: {error!r}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)


def conduct(
    prepared: Prepared, folder: RunFolder, display: Display, finishing: Finishing | None = None
) -> Workflow[None]:
    journal, finishing = folder.journal, finishing or Finishing()

    def end(error: str | None) -> None:
        journal.append(End(error))
        if finishing.report:
            _report_or_warn(folder)

    folder.begin(prepared.spec.to_toml(), **prepared.header())
    try:
        yield from _search_and_finish(prepared, folder, display, finishing)
    except Exception as error:
        if is_full_disk(error):
            raise
        end(str(error) or repr(error))
        raise
    end(None)
