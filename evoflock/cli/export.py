"""`evoflock export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from evoflock.cli import options
from evoflock.search.errors import InputError


def command(
    path: options.ModelFolder,
    optuna: Annotated[
        Path | None, Option(metavar="FILE", help="The trials, in a new file: SQLite if it ends in .db, or a journal.")
    ] = None,
    onnx: Annotated[Path | None, Option(metavar="FILE", help="The model of a table, in a new file.")] = None,
) -> None:
    """Write a run's trials for Optuna and optuna-dashboard, or its model as ONNX."""
    if optuna is None and onnx is None:
        raise InputError("Give --optuna FILE for the trials, or --onnx FILE for the model.")
    if optuna is not None:
        from evoflock.api.results.export import export_optuna

        print(f'Wrote the study "{export_optuna(path, optuna)}" to {optuna}.')
    if onnx is not None:
        from evoflock.api.results.predict import export_onnx

        export_onnx(path, onnx)
        print(f"Wrote the model to {onnx}.")
