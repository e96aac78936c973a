"""Talks to Slurm through its own commands."""

import os
import subprocess
from collections.abc import Sequence
from typing import NamedTuple

from evoflock.cluster.jobs.batch import SlurmSettings
from evoflock.cluster.jobs.files import INTERRUPTED, JobFiles, Status
from evoflock.cluster.jobs.submitted import Submitted
from evoflock.search.errors import InputError, RunError
from evoflock.search.store.folder import write_whole

ANSWER_S = 120
FINAL = {
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "TIMEOUT",
}
FOR_CLIENTS = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT")


def call(*command: str) -> str:
    """The output of a Slurm command, untouched by the user's default filters or by an enclosing job."""
    hidden = ("SQUEUE_", "SCANCEL_", *(["SLURM_"] if "SLURM_JOB_ID" in os.environ else []))
    environment = {k: v for k, v in os.environ.items() if k in FOR_CLIENTS or not k.startswith(hidden)}
    try:
        done = subprocess.run(command, capture_output=True, errors="replace", env=environment, timeout=ANSWER_S)
    except FileNotFoundError:
        raise RunError(f"There is no {command[0]} here. Run this on a login node of the Slurm cluster.") from None
    except subprocess.TimeoutExpired:
        raise RunError(f"{command[0]} did not answer within {ANSWER_S} s.") from None
    if done.returncode:
        raise RunError(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout


class Queued(NamedTuple):
    """A row of squeue."""

    state: str
    time_left: str
    preempt_time: str
    restarts: str
    nodes: str
    reason: str
    script: str

    @property
    def seconds_left(self) -> float:
        days, _, within_the_day = self.time_left.rpartition("-")
        if not within_the_day[:1].isdigit():
            return 0 if within_the_day == "INVALID" else float("inf")  # INVALID is a limit that has passed.
        return int(days or 0) * 86400 + sum(int(n) * 60.0**i for i, n in enumerate(reversed(within_the_day.split(":"))))

    @property
    def preempted(self) -> bool:
        return self.preempt_time[:1].isdigit()


def look_up(job: str) -> Queued | None:
    """None once Slurm has forgotten the job."""
    fields = "State:|,TimeLeft:|,PreemptTime:|,RestartCnt:|,NodeList:|,Reason:|,Command:"
    try:
        row = call("squeue", "--noheader", "--states=all", f"--jobs={job}", f"--Format={fields}").strip()
    except RunError as error:
        if "Invalid job id" in str(error):
            return None
        raise
    return Queued(*row.split("|", len(Queued._fields) - 1)) if row else None


class SlurmJob(Submitted):
    def _row(self) -> Queued | None:
        try:
            row = look_up(self.id)
        except RunError:
            if self.files.outcome():
                return None
            raise
        # Ids come round again, and another cluster has the same ones.
        return row if row and row.script == self.record["script"] else None

    def status(self) -> Status:
        row = self._row()
        if row and row.state not in FINAL:
            again = f", requeued {row.restarts} time{'s' * (row.restarts != '1')}" if row.restarts != "0" else ""
            if row.state == "COMPLETING":
                return Status("running", f"stopping on {row.nodes}{again}")
            if row.nodes:
                return Status("running", f"on {row.nodes}, {row.time_left.lower()} left{again}")
            return Status("queued", f"reason: {row.reason}{again}")
        outcome = self.files.outcome()
        if row is None:
            return outcome or Status("failed", "Slurm no longer lists it, and it recorded no end", 1)
        if row.state == "CANCELLED":
            return outcome or self.files.write_outcome(Status.of_exit(INTERRUPTED))
        if outcome and row.state in ("COMPLETED", "FAILED"):
            return outcome
        unseen = "" if self.files.log.exists() else ", with no log: the nodes must be able to write to this folder"
        return self.files.write_outcome(Status("failed", f"Slurm ended it as {row.state}{unseen}", 1))

    def _stop(self) -> None:
        call("scancel", self.id)


def submit(files: JobFiles, batch: SlurmSettings, work: Sequence[str]) -> None:
    write_whole(files.script, batch.script(files, work).encode())
    # The options are repeated here because SBATCH_* variables override those in a script.
    options = [word for words in batch.options(files) for word in words]
    try:
        answer = call("sbatch", "--parsable", *options, str(files.script))
    except RunError as error:
        raise InputError(str(error)) from None
    files.write_record(scheduler="Slurm", id=answer.split()[-1].partition(";")[0], script=str(files.script))
