"""Talks to Slurm through its own commands."""

import os
import re
import subprocess
from collections.abc import Sequence
from contextlib import suppress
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
CPUS_A_GPU = 8
"""The most that a job asks for unless it is told to."""


class NoSlurm(RunError):
    """Its commands are missing, as in most containers."""


def call(*command: str) -> str:
    """The output of a Slurm command, untouched by the user's default filters or by an enclosing job."""
    hidden = ("SQUEUE_", "SCANCEL_", "SINFO_", *(["SLURM_"] if "SLURM_JOB_ID" in os.environ else []))
    environment = {k: v for k, v in os.environ.items() if k in FOR_CLIENTS or not k.startswith(hidden)}
    try:
        done = subprocess.run(command, capture_output=True, errors="replace", env=environment, timeout=ANSWER_S)
    except FileNotFoundError:
        raise NoSlurm(f"There is no {command[0]} here. Run this on a login node of the Slurm cluster.") from None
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
    def preempted(self) -> bool:
        return self.preempt_time[:1].isdigit()


def seconds_in(time_left: str) -> float:
    """From squeue's spelling."""
    days, _, within_the_day = time_left.rpartition("-")
    if not within_the_day[:1].isdigit():
        return 0 if within_the_day == "INVALID" else float("inf")  # INVALID is a limit that has passed.
    return int(days or 0) * 86400 + sum(int(n) * 60.0**i for i, n in enumerate(reversed(within_the_day.split(":"))))


def _on(cluster: str | None) -> list[str]:
    """A site may send a job to another cluster than the one that it was submitted on."""
    return [f"--clusters={cluster}"] if cluster else []


def look_up(job: str, cluster: str | None = None) -> Queued | None:
    """None once Slurm has forgotten the job."""
    fields = "State:|,TimeLeft:|,PreemptTime:|,RestartCnt:|,NodeList:|,Reason:|,Command:"
    try:
        answer = call("squeue", *_on(cluster), "--noheader", "--states=all", f"--jobs={job}", f"--Format={fields}")
    except RunError as error:
        if "Invalid job id" in str(error):
            return None
        raise
    # With a cluster named, a line with its name comes first.
    rows = [line for line in answer.splitlines() if "|" in line]
    return Queued(*rows[0].strip().split("|", len(Queued._fields) - 1)) if rows else None


class NodeKind(NamedTuple):
    partition: str
    nodes: int
    cpus: int
    gpus: dict[str, int]
    """By type, which may be empty."""


def node_kinds(partition: str | None = None) -> list[NodeKind]:
    where = [f"--partition={partition}"] if partition else []
    kinds = []
    for line in call("sinfo", "--noheader", "--exact", *where, "--format=%R|%D|%c|%G").splitlines():
        if line.count("|") == 3:
            name, count, cpus, resources = line.split("|")
            found = re.findall(r"(?:^|,)gpu:(?:([^:,]+):)?(\d+)(?=$|[,(])", resources)
            kinds.append(NodeKind(name, int(count), int(cpus), {kind: int(number) for kind, number in found}))
    return kinds


def with_cores_for_gpus(batch: SlurmSettings, needed: int) -> SlurmSettings:
    """Unless it names its cores, a job gets its GPUs' share of a node's, and at least those `needed` by its workers."""
    if batch.names_cores or not batch.gpu_count:
        return batch
    shares = []
    with suppress(RunError):
        for kind in node_kinds(batch.partition):
            if (kind.gpus.get(batch.gpu_type, 0) if batch.gpu_type else sum(kind.gpus.values())) >= batch.gpu_count:
                shares.append(kind.cpus * batch.gpu_count // sum(kind.gpus.values()))
    share = min(CPUS_A_GPU * batch.gpu_count, min(shares, default=0))
    return batch.model_copy(update={"cpus_per_node": max(needed, share)})


class SlurmJob(Submitted):
    def _row(self) -> Queued | None:
        try:
            row = look_up(self.id, self.record.get("cluster"))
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
        # One worker killed for its memory marks the whole job, even if the run went on to its end.
        if outcome and (outcome.state == "complete" or row.state in ("COMPLETED", "FAILED")):
            return outcome
        unseen = "" if self.files.log.exists() else ", with no log: the nodes must be able to write to this folder"
        return self.files.write_outcome(Status("failed", f"Slurm ended it as {row.state}{unseen}", 1))

    def _stop(self) -> None:
        call("scancel", *_on(self.record.get("cluster")), self.id)


def submit(files: JobFiles, batch: SlurmSettings, work: Sequence[str]) -> None:
    write_whole(files.script, batch.script(files, work).encode())
    # The options are repeated here because SBATCH_* variables override those in a script.
    options = [word for words in batch.options(files) for word in words]
    try:
        answer = call("sbatch", "--parsable", *options, str(files.script))
    except RunError as error:
        raise InputError(str(error)) from None
    job, _, cluster = answer.split()[-1].partition(";")
    files.write_record(scheduler="Slurm", id=job, cluster=cluster or None, script=str(files.script))
