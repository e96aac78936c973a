"""`evoflock refit`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from evoflock.cli import options


def command(
    path: options.Folder,
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the model.")],
    data: Annotated[Path | None, Option(metavar="FILE", help="The data, if it has moved.")] = None,
    test_data: Annotated[Path | None, Option(metavar="FILE", help="The test data, if it has moved.")] = None,
    model: options.Factory = None,
) -> None:
    """Train a run's model again on all rows, the test rows too."""
    from evoflock.api.results.predict import refit

    refit(path, out, **options.keywords({"data": data, "test_data": test_data, "model": model}))
    print(f"Wrote the model to {out}. It has seen the test rows, so the run's score is the one to report.")
