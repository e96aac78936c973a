"""Predictions from a file, into a file."""

from pathlib import Path
from typing import Any

from evoflock.api.result import load
from evoflock.search.csvfile import write_csv
from evoflock.search.errors import InputError
from evoflock.search.folder import TRIALS


def predict(folder: Path, source: Path, out: Path, model: Any = None, **options: Any) -> int:
    """Gives the number of rows written. `model` is the factory of a user's own module."""
    run = load(folder, model)
    data = run.spec.get("data", {})
    precious = [source, run.path / TRIALS, *(Path(data[key]) for key in ("path", "test_path") if key in data)]
    if out.resolve() in {path.resolve() for path in precious}:
        raise InputError(f"Predictions would overwrite {out}. Choose another --out.")
    return write_csv(out, run.model.table(source, **options))
