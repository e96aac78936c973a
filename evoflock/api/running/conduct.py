"""One run as a workflow: search, finish, and write the folder. The caller holds the folder's lock."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from evoflock.api.assembly.prepare import Prepared
from evoflock.api.resuming.behaviour import SelfChanges
from evoflock.api.running.callbacks import steering_for
from evoflock.api.running.ending import report_or_warn, schedule_of, search_summary, write_result, write_trials
from evoflock.api.running.progress import Display
from evoflock.search.errors import is_full_disk
from evoflock.search.executor import Workflow
from evoflock.search.loop.start import search
from evoflock.search.loop.steering import Steering
from evoflock.search.loop.tally import Tally
from evoflock.search.objective import Finishing
from evoflock.search.store.folder import RunFolder
from evoflock.search.store.products import Products
from evoflock.search.store.records import End, Finished, Look

MODEL_LIBRARIES = ("torch", "scikit-learn", "lightgbm", "gensim")


def _summary(prepared: Prepared, tally: Tally) -> dict[str, Any]:
    libraries = MODEL_LIBRARIES * (prepared.spec.model is not None)
    of_the_data = {"data": prepared.assembled.data_summary, "notes": prepared.assembled.notes}
    return search_summary(tally, prepared.plan.objective.space.by_name, libraries) | of_the_data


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
    summary = finish.summary | {"test_looks": len(looks | {tally.evaluations}) + folder.header().earlier_looks}
    folder.journal.append(Finished(tally.evaluations, summary))
    return summary


def _search_and_finish(
    prepared: Prepared, folder: RunFolder, display: Display, finishing: Finishing, steering: Steering
) -> Workflow[None]:
    began = time.monotonic()
    self_changes = SelfChanges(prepared, folder.journal)

    def watch(tally: Tally) -> None:
        self_changes.notice(tally.finished)
        display.update(tally)

    try:
        tally = yield from search(prepared.plan, folder, watch, steering)
    finally:
        self_changes.at_the_end()
        write_trials(folder)
    searched = time.monotonic()
    summary = _summary(prepared, tally) | dict((yield from _finish(prepared, folder, tally, display, finishing)))
    if prepared.plan.recipe.kind.trains_in_stints and summary["best"]:
        summary["schedule"] = schedule_of(folder, summary["best"]["trial"])
    seconds = {"search": searched - began, "finish": time.monotonic() - searched}
    write_result(folder, summary, prepared.plan.objective.scores, seconds)


def conduct(
    prepared: Prepared,
    folder: RunFolder,
    display: Display,
    finishing: Finishing | None = None,
    steering: Steering | None = None,
) -> Workflow[None]:
    journal, finishing = folder.journal, finishing or Finishing()

    def end(error: str | None) -> None:
        journal.append(End(error))
        if finishing.report:
            report_or_warn(folder)

    folder.begin(prepared.spec.to_toml(), **prepared.header())
    if prepared.inherited:
        journal.append(prepared.inherited)
    try:
        yield from _search_and_finish(prepared, folder, display, finishing, steering or steering_for(prepared, folder))
    except Exception as error:
        if is_full_disk(error):
            raise
        end(str(error) or repr(error))
        raise
    end(None)
