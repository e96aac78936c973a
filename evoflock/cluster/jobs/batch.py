"""What a job asks of Slurm, as options of sbatch and as a batch script."""

import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from evoflock.cluster.jobs.files import JobFiles
from evoflock.cluster.settings import Node
from evoflock.search.errors import InputError
from evoflock.search.settings import Seconds, Settings

SLURM_TIME = re.compile(r"(\d+-)?\d+(:\d+){0,2}|unlimited", re.IGNORECASE)
TAKEN = {
    "the job runs one task a node; use --nodes and --cpus-per-node": "-n --ntasks --ntasks-per-node --ntasks-per-gpu",
    "the log is job/log.txt in the run folder": "-o --output -e --error --open-mode",
    "a run folder has one job, on this cluster": "-a --array -M --clusters --wrap",
    "use the --wait or --dry-run of evoflock": "-W --wait --test-only -Q --quiet",
}
"""Why each of these options of sbatch cannot be passed through."""

TIME_LEFT, REQUEUE_CODE = "EVOFLOCK_TIME_LEFT", 75
_BEFORE = f"""# Python may run in a container that lacks Slurm's commands, so this script stands in for them.
export {TIME_LEFT}="$(date +%s) $(squeue --noheader --jobs="$SLURM_JOB_ID" --format=%L)\""""
_AFTER = f"""work=$!
set +e
trap 'kill -TERM $work' TERM INT
# A signal interrupts the waiting, but not the work.
while wait $work; code=$?; kill -0 $work 2>/dev/null; do :; done
if [ $code = {REQUEUE_CODE} ]; then scontrol requeue "$SLURM_JOB_ID"; fi
exit $code
"""

Lines = Annotated[list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]


class _Duration(Settings):
    time: Seconds


def _words(option: str) -> list[str]:
    """One option of sbatch, as typed: `--mem=8G`, `--mem 8G`, `-C a100` or `--exclusive`."""
    match = re.fullmatch(r"(--[\w-]+|-\w)(?:=|\s*)(.*)", option.strip())
    if match is None:
        raise InputError(
            f"--sbatch takes one option of sbatch on one line, such as --mem=16G, but was given {option!r}."
        )
    name, value = match.groups()
    for reason, names in TAKEN.items():
        if name in names.split():
            raise InputError(f"{name} cannot be passed to sbatch: {reason}.")
    return [name] if not value else [f"{name}={value}"] if name.startswith("--") else [name, value]


class SlurmSettings(Settings):
    """What is left out is left to the site's defaults."""

    nodes: int = Field(1, ge=1)
    gpus_per_node: str | None = None
    cpus_per_node: int | None = Field(None, ge=1)
    time: str | None = None
    partition: str | None = None
    account: str | None = None
    sbatch: Lines = []
    setup: Lines = []
    python: str | Path = sys.executable

    @field_validator("time", mode="before")
    @classmethod
    def _as_slurm_writes_it(cls, time: Any) -> str | None:
        """A bare number is minutes, as for sbatch."""
        if time is None or SLURM_TIME.fullmatch(str(time)):
            return time if time is None else str(time)
        try:
            return str(int(-(-_Duration.parse({"time": time}).time // 60)))
        except InputError:
            raise ValueError("a limit looks like 90m, 4h, 04:00:00 or 2-00:00") from None

    @field_validator("gpus_per_node", mode="before")
    @classmethod
    def _count_or_type_and_count(cls, gpus: Any) -> str | None:
        if gpus is not None and not re.fullmatch(r"(\w[\w.+-]*:)?[0-9]+", str(gpus)):
            raise ValueError("it is a number, or a type and a number such as a100:2")
        return str(gpus) if gpus is not None and int(str(gpus).rpartition(":")[2]) else None

    @property
    def gpu_type(self) -> str:
        return (self.gpus_per_node or "").rpartition(":")[0]

    @property
    def gpu_count(self) -> int:
        return int((self.gpus_per_node or "0").rpartition(":")[2])

    @property
    def names_cores(self) -> bool:
        names = {_words(option)[0].partition("=")[0] for option in self.sbatch}
        return bool(self.cpus_per_node or names & {"-c", "--cpus-per-task", "--cpus-per-gpu"})

    @property
    def may_get_gpus(self) -> bool:
        """The user's own options may ask in ways that only the site understands."""
        return bool(self.gpus_per_node or self.sbatch or self.partition)

    def known_nodes(self) -> list[Node]:
        """None where that is left to the site, or to the user's own options."""
        if any(re.match(r"--gres|--gpus|-G|-N|--nodes", option.strip()) for option in self.sbatch):
            return []
        return [Node(self.cpus_per_node, self.gpu_count)] * self.nodes if self.cpus_per_node else []

    def options(self, files: JobFiles) -> list[list[str]]:
        """The words of each option. A later one overrides an earlier."""
        if "\\" in str(files.log):
            raise InputError(f"Slurm cannot write a log under {files.folder.path}. Choose an --out with no backslash.")
        ours = {
            "job-name": "evoflock-" + re.sub(r"[^\w.-]", "_", files.folder.path.name),
            "nodes": self.nodes,
            "ntasks-per-node": 1,
            "cpus-per-task": self.cpus_per_node,
            "gpus-per-node": self.gpus_per_node,
            "time": self.time,
            "partition": self.partition,
            "account": self.account,
            "output": str(files.log).replace("%", "%%"),
            "open-mode": "append",
        }
        given = [f"--{name}={value}" for name, value in ours.items() if value is not None]
        for option in given:
            if not option.isprintable():
                raise InputError(f"An option of sbatch is one line of plain text, but this is {option!r}.")
        # --no-kill: the run goes on when a node other than the first is lost.
        return [[option] for option in (*given, "--requeue", "--no-kill")] + [_words(each) for each in self.sbatch]

    def script(self, files: JobFiles, work: Sequence[str]) -> str:
        """`work` is the arguments with which Python does the job's work."""
        # sbatch reads quotes as a shell does, except that a backslash escapes inside them too.
        directives = ["#SBATCH " + shlex.join(words).replace("\\", "\\\\") for words in self.options(files)]
        command = [str(self.python), "-P", "-m", "evoflock.cluster.jobs.allocation", str(files.folder.path), *work]
        lines = ["#!/bin/bash", *directives, "", _BEFORE, "set -e", *self.setup, f"{shlex.join(command)} &", _AFTER]
        return "\n".join(lines)
