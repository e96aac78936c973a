"""`evoflock predict`."""

import sys
import warnings
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from evoflock.cli import options
from evoflock.search.errors import InputError


def command(
    path: options.Folder,
    file: Annotated[Path, Argument(help="The rows to predict.")],
    out: Annotated[Path, Option(metavar="FILE.csv", help="Where to write the predictions.")],
    horizon: Annotated[int | None, Option(metavar="N", help="For a series: forecast N steps past its end.")] = None,
    model: Annotated[str | None, Option(metavar="FILE.py:FUNCTION", help="For a run of your own module.")] = None,
    accept: Annotated[
        str | None, Option(metavar="A,B", help="Predict though these columns are unlike training.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace the output file if it exists.")] = False,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="data.KEY=VALUE", help="How to read the file: data.day_first=true.")
    ] = None,
) -> None:
    """Predict with a run's saved model."""
    from evoflock.api.results.predict import predict
    from evoflock.models.data.read.settings import ReadSettings

    given = options.keywords({"assignments": assignments})
    reading = given.pop("data", {})
    if given or not isinstance(reading, dict):
        raise InputError("Here --set says how to read the file, such as data.day_first=true.")
    ReadSettings.parse({key: value for key, value in reading.items() if key != "absent"}, "data")
    accepted = [name.strip() for name in (accept, *accept.split(","))] if accept else []
    with warnings.catch_warnings(record=True) as notes:
        rows = predict(path, file, out, model, force, horizon=horizon, accept=accepted, **reading)
    for note in notes:
        print(note.message, file=sys.stderr)
    print(f"Wrote {rows:,} rows to {out}.")
