"""`evoflock predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from evoflock.cli import options


def command(
    path: options.Folder,
    file: Annotated[Path, Argument(help="The rows to predict.")],
    out: Annotated[Path, Option(metavar="FILE.csv", help="Where to write the predictions.")],
) -> None:
    """Predict with a run's saved model."""
    from evoflock.api.predict import predict

    print(f"Wrote {predict(path, file, out):,} rows to {out}.")
