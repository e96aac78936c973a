"""`evoflock status`."""

import json
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from evoflock.cli import options
from evoflock.cli.show import print_summary

if TYPE_CHECKING:
    from evoflock.cluster.jobs.files import Status
    from evoflock.cluster.jobs.submitted import Submitted

LAST_LINES = 3


def print_status(job: "Submitted", status: "Status") -> None:
    from evoflock.api.results.load import load

    typer.echo(f"{job}: {status.state}" + (f" ({status.detail})" if status.detail else ""))
    if status.ended and job.files.folder.holds_run():
        print_summary(load(job.path))


def command(path: options.Folder, as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False) -> None:
    """Say how a submitted job stands. If a Ray job has ended, bring its run folder back."""
    from evoflock.api.jobs.submit import submitted

    job = submitted(path)
    status = job.status()
    if as_json:
        typer.echo(json.dumps({"scheduler": job.record["scheduler"], "id": job.id, **status._asdict()}, indent=2))
        return
    print_status(job, status)
    if status.state in ("running", "failed"):
        for line in job.logs().splitlines()[-LAST_LINES:]:
            typer.echo(f"  | {line}")
