"""What a batch script runs: it does the job's work inside the allocation, and requeues it before that ends."""

import math
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress

from evoflock.cluster.capacity import JOB_NODES
from evoflock.cluster.jobs import nodes, slurm
from evoflock.cluster.jobs.batch import REQUEUE_CODE, TIME_LEFT
from evoflock.cluster.jobs.files import INTERRUPTED, JobFiles, Status
from evoflock.cluster.jobs.processes import leaving_no_process
from evoflock.search.errors import RunError

MARGIN_S = 120
"""The work stops this long before the time limit, or a quarter of the limit before it if that is less."""
ASK_EVERY_S = 30
"""Limits move: an administrator extends one, and pre-emption with a grace time shortens it."""
SAVE_S = 60


class Allocation:
    def __init__(self, job: str) -> None:
        self.job, self.signalled = job, False
        then, _, time_left = os.environ.get(TIME_LEFT, "0").partition(" ")
        self._end, self._asked = time.monotonic() + int(then) - time.time() + slurm.seconds_in(time_left), -math.inf
        self._has_slurm = True
        self._margin = min(MARGIN_S, self._seconds_left() / 4)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._on_signal)

    def _on_signal(self, *_: object) -> None:
        self.signalled = True

    def _row(self) -> slurm.Queued | None:
        try:
            return slurm.look_up(self.job)
        except slurm.NoSlurm:
            self._has_slurm = False
        except RunError as error:
            nodes.say(str(error))
        return None

    def _seconds_left(self) -> float:
        if time.monotonic() - self._asked > ASK_EVERY_S:
            row, self._asked = self._row(), time.monotonic()
            if row:
                self._end = self._asked + (0 if row.preempted else slurm.seconds_in(row.time_left))
        return self._end - time.monotonic()

    def ending(self) -> bool:
        return self.signalled or self._seconds_left() < self._margin

    def requeue(self, progressed: bool) -> Status | int:
        """Go back in the queue, and give the script an exit code; or else say how the job ends."""
        row, restarts = self._row(), os.environ.get("SLURM_RESTART_COUNT", "0")
        if row and row.restarts != restarts:
            return INTERRUPTED  # Slurm has requeued it already.
        if self.signalled and not (row and (row.preempted or row.state == "RUNNING")):
            # Slurm itself is ending the job, and knows whether that is a cancellation, a failure or a requeue.
            return INTERRUPTED
        if not progressed and restarts != "0" and not (self.signalled or (row and row.preempted)):
            return Status("failed", "nothing finished within the time limit: submit it again with more --time", 1)
        nodes.say("Saved. The allocation is ending, so the job goes back in the queue.")
        if not self._has_slurm:
            return REQUEUE_CODE
        try:
            slurm.call("scontrol", "requeue", self.job)
        except RunError as error:
            return Status("failed", f"it is saved, but must be submitted again: {error}", 1)
        return INTERRUPTED


def _work(allocation: Allocation, command: list[str]) -> int | None:
    """The command's exit code, or None if the allocation's end cut it short."""
    with ExitStack() as stack:
        stack.enter_context(leaving_no_process())
        environment = dict(os.environ)
        if (count := int(os.environ["SLURM_JOB_NUM_NODES"])) > 1:
            address, environment = stack.enter_context(nodes.cluster(count, allocation.ending))
            command, environment = [*command, "--address", address], environment | {JOB_NODES: str(count)}
        if allocation.ending():
            return None
        work = subprocess.Popen(command, env=environment | {"PYTHONUNBUFFERED": "1"})
        while work.poll() is None and not allocation.ending():
            time.sleep(0.1)
        # Slurm signals every process of a job, and a second signal would interrupt the saving.
        for stop, seconds in ((None, 3 * allocation.signalled), (work.terminate, SAVE_S), (work.kill, SAVE_S)):
            if stop:
                stop()
            with suppress(subprocess.TimeoutExpired):
                work.wait(seconds)
        code = work.returncode if work.returncode >= 0 else 128 - work.returncode
        return None if code and allocation.ending() else code


def main(folder: str, work: list[str]) -> int:
    files, allocation = JobFiles(folder), Allocation(os.environ["SLURM_JOB_ID"])
    nodes.say(f"Slurm job {allocation.job} starts on {os.environ['SLURM_JOB_NODELIST']}.")
    before = files.progress()
    try:
        code = _work(allocation, [sys.executable, *work, folder])
    except RunError as error:
        nodes.say(f"Error: {error}")
        code = None if allocation.ending() else 1
    status = allocation.requeue(files.progress() > before) if code is None else Status.of_exit(code)
    if isinstance(status, int):
        return status
    nodes.say(f"The job ends: {status.state}{', ' * bool(status.detail)}{status.detail}.")
    return files.write_outcome(status).code or 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
