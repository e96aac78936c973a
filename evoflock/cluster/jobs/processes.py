"""Lets a job's process end all that it started, and nothing else."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

PR_SET_CHILD_SUBREAPER = 36


def end_children() -> None:
    """The run has saved by now, and Ray holds nothing worth a slow goodbye."""
    while left := psutil.Process().children(recursive=True):
        for process in left:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(left, timeout=1)


@contextmanager
def leaving_no_process() -> Iterator[None]:
    """For a process of its own on Linux. Orphans become its children, so none escapes, whatever Slurm tracks."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        yield
    finally:
        end_children()
