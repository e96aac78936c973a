"""The command line: parsing and printing only. Commands import the API when they run, to keep --help quick."""

import sys
from typing import Annotated

import typer

import evoflock
from evoflock.cli import (
    cancel,
    catalogue,
    compare,
    doctor,
    evaluate,
    export,
    logs,
    predict,
    refit,
    report,
    reproduce,
    resume,
    run,
    show,
    status,
    submit,
)
from evoflock.search.errors import InputError, RunError

app = typer.Typer(
    help="Fast, repeatable hyperparameter and evolutionary search.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command("run")(run.command)
app.command("resume")(resume.command)
app.command("show")(show.command)
app.command("predict")(predict.command)
app.command("evaluate")(evaluate.command)
app.command("refit")(refit.command)
app.command("report")(report.command)
app.command("compare")(compare.command)
app.command("reproduce")(reproduce.command)
app.add_typer(submit.app, name="submit")
app.command("status")(status.command)
app.command("logs")(logs.command)
app.command("cancel")(cancel.command)
app.command("export")(export.command)
app.command("doctor")(doctor.command)
app.command("list")(catalogue.command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"evoflock {evoflock.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    pass


def main() -> None:
    """Exit codes: 0 done, 1 the run failed, 2 bad input, 130 interrupted."""
    try:
        app()
    except (InputError, RunError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
