"""`evoflock resume`."""

from typing import Annotated

from typer import Option

from evoflock.cli import options
from evoflock.cli.show import print_summary


def command(
    path: options.Folder,
    budget: options.Budget = None,
    timeout: options.Timeout = None,
    workers: options.Workers = None,
    address: options.Address = None,
    data: options.Data = None,
    same_code: Annotated[bool, Option("--same-code", help="Your code has changed, but gives the same scores.")] = False,
    assignments: options.Set = None,
    quiet: options.Quiet = False,
) -> None:
    """Go on with a run, perhaps with a higher budget."""
    given = options.keywords(locals())
    with options.resumable():
        from evoflock.api.run import resume

        print_summary(resume(**given))
