"""`evoflock resume`."""

from evoflock.cli import options
from evoflock.cli.show import print_summary


def command(
    path: options.Folder,
    budget: options.Budget = None,
    timeout: options.Timeout = None,
    workers: options.Workers = None,
    address: options.Address = None,
    data: options.Data = None,
    stop_score: options.StopScore = None,
    stop_patience: options.StopPatience = None,
    same_code: options.SameCode = False,
    assignments: options.Set = None,
    quiet: options.Quiet = False,
) -> None:
    """Go on with a run, perhaps with a higher budget."""
    given = options.keywords(locals())
    with options.resumable():
        from evoflock.api.run import resume

        print_summary(resume(**given))
