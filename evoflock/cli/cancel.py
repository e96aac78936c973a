"""`evoflock cancel`."""

from evoflock.cli import options
from evoflock.cli.status import print_status


def command(path: options.Folder) -> None:
    """Stop a submitted job. What it finished is kept, and can be resumed or submitted again."""
    from evoflock.api.jobs.submit import submitted

    job = submitted(path)
    print_status(job, job.cancel())
