"""`evoflock reproduce`."""

from typing import Annotated

from typer import Argument

from evoflock.cli import options
from evoflock.cli.compare import Form, Format, Seeds, print_comparison


def command(
    model: Annotated[str, Argument(metavar="MODEL", help="A paper's model: see `evoflock list`.")],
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
    seeds: Seeds = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    address: options.Address = None,
    device: options.Device = None,
    out: options.Out = None,
    assignments: options.Set = None,
    form: Format = Form.text,
    quiet: options.Quiet = False,
) -> None:
    """Run a paper's experiment over many seeds, and test its claims."""
    given = options.keywords(locals())
    del given["form"]
    with options.resumable():
        from evoflock.api.reproduce.start import reproduce

        print_comparison(reproduce(**given), form)
