"""`evoflock predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from evoflock.cli import options


def command(
    path: options.ModelFolder,
    file: Annotated[Path, Argument(help="The rows to predict.")],
    out: Annotated[Path, Option(metavar="FILE.csv", help="Where to write the predictions.")],
    horizon: Annotated[int | None, Option(metavar="N", help="For a series: forecast N steps past its end.")] = None,
    threshold: options.Threshold = None,
    model: options.Factory = None,
    accept: options.Accept = None,
    force: Annotated[bool, Option("--force", help="Replace the output file if it exists.")] = False,
    assignments: options.Reading = None,
) -> None:
    """Predict with a saved model."""
    from evoflock.api.results.predict import predict

    reading = options.reading(assignments, accept)
    with options.warnings_printed():
        rows = predict(path, file, out, model, force, horizon=horizon, threshold=threshold, **reading)
    print(f"Wrote {rows:,} rows to {out}.")
