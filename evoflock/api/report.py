"""Writing a run's report, and its predictions for the test rows."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from evoflock.api.built import Built
from evoflock.api.output import check_output
from evoflock.api.result import Run, load
from evoflock.api.resuming.released import as_it_was_read
from evoflock.api.spec import IN_MEMORY, PATHS, Spec, collect
from evoflock.report.record import Record
from evoflock.report.run_page import render
from evoflock.search.csvfile import write_csv
from evoflock.search.errors import InputError
from evoflock.search.folder import REPORT, SPEC, RunFolder

if TYPE_CHECKING:
    from evoflock.models.data.dataset import Dataset
    from evoflock.models.objective import ModelObjective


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


def _data_again(run: Run, given: Mapping[str, Any]) -> "Dataset":
    """The run's data, split as it was. What decides that comes from the journal, since spec.toml can be edited."""
    from evoflock.api.objectives import build_objective

    identity, settings = run.header["identity"], collect(run.path / SPEC, given)
    paths = {key: settings["data"][key] for key in PATHS if key in settings["data"]}
    if any(isinstance(path, str) and path == IN_MEMORY for path in paths.values()):
        raise InputError("This run was given a DataFrame, which its folder does not hold. Call run.held_out(data=...).")
    table = {key.removeprefix("data."): value for key, value in identity.items() if key.startswith("data.")}
    settings |= {"data": table | paths, "seed": identity["seed"], "device": "cpu"}

    def make(settings: Mapping[str, Any]) -> tuple[Built, Built]:
        return (built := build_objective(Spec.parse(settings))), built

    built = as_it_was_read(settings, identity["the data"], make)[0] if run.header["format"] == 1 else make(settings)[0]
    if built.data_fingerprint != identity["the data"]:
        raise InputError("The data has changed since the run, so its test rows cannot be found again.")
    return cast("ModelObjective", built.objective).problem.data


def held_out(path: str | Path, **given: Any) -> pd.DataFrame:
    """The test rows' labels, actual values and predictions. A run folder holds no data, so this reads it again.

    `given` is `data` and `test_data` where they were DataFrames or have moved, and `model` for a user's module.
    """
    run = load(path, given.get("model"), given.get("space", {}))
    if run.header.get("comparison") or not run.result["test"]:
        raise InputError(f"{run.path} has no held-out predictions: only a completed run of a model has.")
    # The model comes first: it refuses a user's module that was not named, before the spec can import it.
    model, data = run.model, _data_again(run, given)
    table = model.tabulate(data.raw(data.test))
    actual = {}
    for target, truth in zip(data.task.targets, data.truth[data.test].T, strict=True):
        name = f"actual_{target.name}" if data.task.targets[1:] else "actual"
        actual[name] = np.array(target.classes)[truth.astype(int)] if target.classes else truth
    return pd.concat([data.row_labels(data.test), table.reset_index(drop=True), pd.DataFrame(actual)], axis=1)


def export_held_out(path: str | Path, out: Path, **given: Any) -> int:
    """Gives the number of rows written."""
    check_output(out, "--predictions")
    return write_csv(out, held_out(path, **given))
