"""`evoflock submit slurm` and `evoflock submit ray`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from evoflock.cli import options
from evoflock.cli.logs import follow
from evoflock.cli.status import print_status

if TYPE_CHECKING:
    from evoflock.cluster.jobs.submitted import Submitted

app = typer.Typer(help="Send a run or a comparison to a cluster.", no_args_is_help=True, rich_markup_mode=None)

Source = Annotated[Path, Argument(metavar="SPEC.toml|DIR", help="A spec, or a run folder to go on with.")]
Wait = Annotated[bool, Option("--wait", help="Show the log until the job ends, and exit with the run's code.")]
Python = Annotated[str | None, Option(metavar="PATH", help="The cluster's Python, with evoflock installed.")]


def _announce(job: "Submitted", wait: bool) -> None:
    typer.echo(f"Submitted {job}. Run folder: {job.path}")
    if wait:
        status = follow(job)
        print_status(job, status)
        raise typer.Exit(status.code or 0)
    folder = shlex.quote(str(job.path))
    typer.echo(f"Next: evoflock status {folder}, evoflock logs {folder} --follow, or evoflock cancel {folder}")


@app.command()
def slurm(
    spec: Source,
    out: options.Out = None,
    nodes: Annotated[int, Option(metavar="N", help="Nodes to use.")] = 1,
    gpus_per_node: Annotated[str | None, Option(metavar="[TYPE:]N", help="Each holds a worker.")] = None,
    cpus_per_node: Annotated[int | None, Option(metavar="N", help="By default the GPUs' share, or one.")] = None,
    time: Annotated[str | None, Option(metavar="T", help="90m, 4h or 04:00:00. The job requeues as needed.")] = None,
    partition: Annotated[str | None, Option(metavar="P", help="The partition.")] = None,
    account: Annotated[str | None, Option(metavar="A", help="The account to charge.")] = None,
    sbatch: Annotated[list[str] | None, Option(metavar="OPTION", help="For sbatch: --sbatch=--mem=16G.")] = None,
    setup: Annotated[list[str] | None, Option(metavar="LINE", help="Shell to run first: 'module load cuda'.")] = None,
    python: Python = None,
    budget: options.Budget = None,
    assignments: options.Set = None,
    wait: Wait = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Check, and print the batch script. Write nothing.")] = False,
) -> None:
    """Queue a job that requeues itself until the run is done."""
    given = options.keywords({name: value for name, value in locals().items() if name not in ("wait", "dry_run")})
    from evoflock.api.jobs.submit import slurm_script, submit_slurm

    if dry_run:
        typer.echo(slurm_script(**given), nl=False)
    else:
        _announce(submit_slurm(**given), wait)


@app.command()
def ray(
    spec: Source,
    address: Annotated[str, Option(metavar="URL", help="The dashboard: http://head:8265.")],
    out: options.Out = None,
    include: Annotated[list[Path] | None, Option(metavar="PATH", help="Also ship this file or folder.")] = None,
    on_cluster: Annotated[list[Path] | None, Option(metavar="PATH", help="The head has this: do not ship it.")] = None,
    runtime_env: Annotated[Path | None, Option(metavar="FILE", help="A Ray runtime environment, in YAML.")] = None,
    python: Python = None,
    budget: options.Budget = None,
    assignments: options.Set = None,
    wait: Annotated[bool, Option(help="Show the log, and bring the run folder back. Else `status` does that.")] = True,
) -> None:
    """Send a job to a running Ray cluster, and bring its run folder back."""
    given = options.keywords({name: value for name, value in locals().items() if name != "wait"})
    from evoflock.api.jobs.submit import submit_ray

    _announce(submit_ray(**given), wait)


@app.command(hidden=True)
def work(path: options.Folder, release: Annotated[str, Option()], address: options.Address = None) -> None:
    """What a job runs on the cluster."""
    try:
        from evoflock.api.jobs.submit import work

        work(path, release, address)
    except KeyboardInterrupt:
        raise typer.Exit(130) from None
