"""`evoflock run`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from evoflock.cli import options
from evoflock.cli.show import print_summary


def command(
    spec: options.SpecFile = None,
    model: options.Model = None,
    objective: options.Objective = None,
    command: options.Command = None,
    data: options.Data = None,
    target: options.Target = None,
    features: options.Features = None,
    drop: options.Drop = None,
    keep: options.Keep = None,
    group: options.Group = None,
    time: options.Time = None,
    horizon: Annotated[int | None, Option(metavar="N", help="For a series: the steps ahead to train for.")] = None,
    known: Annotated[str | None, Option(metavar="A,B", help="For a series: columns known in advance.")] = None,
    patient: options.Patient = None,
    visit: options.Visit = None,
    code: options.Code = None,
    positive: options.Positive = None,
    test_data: options.TestData = None,
    metric: options.Metric = None,
    threshold: options.Threshold = None,
    search: options.Search = None,
    strategy: Annotated[str | None, Option(metavar="NAME", help="See `evoflock list`; or FILE.py:NAME.")] = None,
    outer_folds: Annotated[
        int | None, Option(metavar="K", help="Repeat the search as nested cross-validation.")
    ] = None,
    direction: Annotated[str | None, Option(metavar="minimize|maximize", help="For your own code's score.")] = None,
    budget: options.Budget = None,
    timeout: options.Timeout = None,
    stop_score: options.StopScore = None,
    stop_patience: options.StopPatience = None,
    from_run: Annotated[Path | None, Option("--from", metavar="DIR", help="Start from this run's trials.")] = None,
    same_code: options.SameCode = False,
    was: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="With --from: the value that a new parameter had then.")
    ] = None,
    retry_failed: Annotated[bool, Option("--retry-failed", help="With --from: try its failed trials again.")] = False,
    seed: options.Seed = None,
    workers: options.Workers = None,
    address: options.Address = None,
    device: options.Device = None,
    out: options.Out = None,
    assignments: options.Set = None,
    quiet: options.Quiet = False,
) -> None:
    """Run a search, then test and save its winner."""
    given = options.keywords(locals() | {"was": was and dict(options.assignment("--was", each) for each in was)})
    with options.resumable():
        from evoflock.api.run import run

        print_summary(run(**given))
