"""`evoflock export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from evoflock.cli import options


def command(
    path: options.Folder,
    optuna: Annotated[Path, Option(metavar="FILE", help="A new file: SQLite if it ends in .db, or else a journal.")],
) -> None:
    """Write a run as a study that Optuna and optuna-dashboard open."""
    from evoflock.api.results.export import export_optuna

    print(f'Wrote the study "{export_optuna(path, optuna)}" to {optuna}.')
