"""`evoflock report`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from evoflock.cli import options

Predictions = Annotated[
    Path | None, Option(metavar="FILE.csv", help="Also write the test rows' predictions and actual values.")
]
Factory = Annotated[str | None, Option(metavar="FILE.py:FUNCTION", help="For the predictions of your own module.")]


def command(path: options.Folder, predictions: Predictions = None, model: Factory = None) -> None:
    """Write report.html for a run, finished or not."""
    from evoflock.api.results.load import load
    from evoflock.api.results.predict import export_held_out

    print(f"Wrote {load(path).report()}.")
    if predictions:
        print(f"Wrote {export_held_out(path, predictions, model=model):,} rows to {predictions}.")
