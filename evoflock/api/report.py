"""Writing a run's report, and its predictions for the test rows."""

import warnings
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from evoflock.api.result import Run
from evoflock.report.record import Record
from evoflock.report.run_page import render
from evoflock.search.csvfile import to_csv
from evoflock.search.errors import InputError
from evoflock.search.folder import MODEL, REPORT, RunFolder, write_whole


def _write(folder: RunFolder) -> str:
    """Gives the status that the report shows."""
    run = Run(folder)
    content = render(Record(folder, run.header, run.spec, run.result))
    try:
        folder.write(REPORT, content)
    except OSError as error:
        raise InputError(f"Cannot write {folder.path / REPORT}: {error.strerror}.") from None
    return run.status


def report(path: str | Path) -> Path:
    """Write report.html for a run or a comparison as it stands, and give its path."""
    folder = RunFolder(path)
    if folder.header().get("comparison"):
        from evoflock.api.compare.result import Comparison

        return Comparison(folder).report()
    # A run that ended meanwhile has just lost its own report to this older one.
    if _write(folder) == "running" and not folder.owner():
        _write(folder)
    return folder.path / REPORT


def report_or_warn(folder: RunFolder) -> None:
    """At the end of a run, whose results must not depend on whether they can be drawn."""
    try:
        (folder.path / REPORT).unlink(missing_ok=True)
        _write(folder)
    except Exception as error:
        message = f"The results are in {folder.path}, but the report could not be written: {error!r}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)


def held_out(path: str | Path, **given: Any) -> pd.DataFrame:
    """The test rows' labels, actual values and predictions. A run folder holds no data, so this reads it again.

    DataFrames and factories that the run was given are passed again under the same keywords.
    """
    from evoflock.api.reopen import reopen
    from evoflock.models.ensemble import Ensemble
    from evoflock.models.objective import ModelObjective

    folder = RunFolder(path)
    run = Run(folder)
    if folder.header().get("comparison") or not run.result["test"]:
        raise InputError(f"{folder.path} has no held-out predictions: only a completed run of a model has.")
    problem = cast(ModelObjective, reopen(folder, given).plan.objective).problem
    data = problem.data
    table = Ensemble.load(folder.path / MODEL, type(problem.model)).tabulate(data.raw(data.test))
    actual = {}
    for target, truth in zip(data.task.targets, data.truth[data.test].T, strict=True):
        name = f"actual_{target.name}" if data.task.targets[1:] else "actual"
        actual[name] = np.array(target.classes)[truth.astype(int)] if target.classes else truth
    labels = pd.DataFrame({table.index.name or "row": table.index} | actual)
    return pd.concat([labels, table.reset_index(drop=True)], axis=1)


def export_held_out(path: str | Path, out: Path) -> int:
    """Gives the number of rows written."""
    if out.exists():
        raise InputError(f"{out} exists. Give --predictions a new file.")
    table = held_out(path)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        write_whole(out, to_csv(table))
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}.") from None
    return len(table)
