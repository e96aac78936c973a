"""`evoflock logs`."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from evoflock.cli import options

if TYPE_CHECKING:
    from evoflock.cluster.jobs.files import Status
    from evoflock.cluster.jobs.submitted import Submitted


def follow(job: "Submitted") -> "Status":
    try:
        return job.wait(lambda text: typer.echo(text, nl=False))
    except KeyboardInterrupt:
        typer.echo(f"{job} goes on. Use `evoflock status` or `evoflock cancel` on {job.path}.", err=True)
        raise typer.Exit(130) from None


def command(
    path: options.Folder,
    until_end: Annotated[bool, Option("--follow", "-f", help="Go on printing until the job ends.")] = False,
) -> None:
    """Print what a submitted job has printed."""
    from evoflock.api.jobs.submit import submitted

    job = submitted(path)
    if until_end:
        follow(job)
    elif text := job.logs():
        typer.echo(text, nl=False)
    else:
        typer.echo(f"{job} has printed nothing. It is {job.status().state}.", err=True)
