"""Predictions from a file, into a file."""

from pathlib import Path
from typing import Any

from evoflock.api.results.load import load
from evoflock.api.results.output import check_named_as_csv, check_output
from evoflock.api.spec import PATHS
from evoflock.objectives.reference import Reference
from evoflock.search.store.csvfile import write_csv


def predict(folder: Path, source: Path, out: Path, model: Any = None, force: bool = False, **options: Any) -> int:
    """Gives the number of rows written. `model` is the factory of a user's own module."""
    run, out = load(folder, model), out.expanduser()
    data, factory = run.spec.get("data", {}), Reference.parse(model)
    inputs = [source.expanduser(), *(run.path / data[key] for key in PATHS if key in data)]
    check_output(out, "--out", [*inputs, factory.path] if factory else inputs, force)
    check_named_as_csv(out, "--out")
    return write_csv(out, run.model.table(source, **options))


def export_held_out(folder: Path, out: Path, **given: Any) -> int:
    """Gives the number of rows written."""
    check_output(out, "--predictions")
    check_named_as_csv(out, "--predictions")
    return write_csv(out, load(folder).held_out(**given))
