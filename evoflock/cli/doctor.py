"""`evoflock doctor`."""

import typer

from evoflock.cli import options


def command(address: options.Address = None) -> None:
    """Check the cores, the GPUs, Ray and Slurm, within a minute. Exit with 1 if one of them fails."""
    from evoflock.api.doctor import examine

    has_failed = False
    for finding in examine(address):
        typer.echo(f"{finding.state:<7}{finding.subject}: {finding.detail}")
        has_failed |= finding.state == "failed"
    raise typer.Exit(int(has_failed))
