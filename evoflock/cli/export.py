"""`evoflock export`."""

import shlex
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
    mlflow: Annotated[str | None, Option(metavar="DIR", help="The trials, in a folder or at a tracking URI.")] = None,
) -> None:
    """Write a run's trials for Optuna or MLflow, or its model as ONNX."""
    if optuna is None and onnx is None and mlflow is None:
        raise InputError("Give --optuna FILE or --mlflow DIR for the trials, or --onnx FILE for the model.")
    if optuna is not None:
        from evoflock.api.results.export import export_optuna

        print(f'Wrote the study "{export_optuna(path, optuna)}" to {optuna}.')
    if onnx is not None:
        from evoflock.api.results.predict import export_onnx

        export_onnx(path, onnx)
        print(f"Wrote the model to {onnx}.")
    if mlflow is not None:
        from evoflock.api.results.mlflow import export_mlflow

        print(
            f"Logged the trials. To see them: mlflow ui --backend-store-uri {shlex.quote(export_mlflow(path, mlflow))}"
        )
