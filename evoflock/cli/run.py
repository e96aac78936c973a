"""`evoflock run`."""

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
    seed: options.Seed = None,
    workers: options.Workers = None,
    address: options.Address = None,
    device: options.Device = None,
    out: options.Out = None,
    assignments: options.Set = None,
    quiet: options.Quiet = False,
) -> None:
    """Run a search, then test and save its winner."""
    given = options.keywords(locals())
    with options.resumable():
        from evoflock.api.run import run

        print_summary(run(**given))
