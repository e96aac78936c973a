"""Waiting on a job of the real Slurm cluster."""

import time

from evoflock.cluster.jobs import slurm
from tests.support import wait_until


def until(job, condition):
    def met():
        assert not job.files.outcome(), job.logs()
        return condition()

    wait_until(met, 240)


def start_again(job):
    """Slurm holds a requeued job back for two minutes."""
    until(job, lambda: job.status().state == "queued")
    time.sleep(2)  # A node refuses a job that starts in the second in which it last ended.
    slurm.call("scontrol", "update", f"JobId={job.id}", "StartTime=now")
