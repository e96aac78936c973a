"""What a job asks of Slurm, as options of sbatch and as a batch script."""

import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from evoflock.cluster.jobs.files import JobFiles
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
    gpus_per_node: int | None = Field(None, ge=0)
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

    @property
    def may_get_gpus(self) -> bool:
        """The user's own options may ask in ways that only the site understands."""
        return bool(self.gpus_per_node or self.sbatch or self.partition)

    def options(self, files: JobFiles) -> list[list[str]]:
        """The words of each option. A later one overrides an earlier."""
        if "\\" in str(files.log):
            raise InputError(f"Slurm cannot write a log under {files.folder.path}. Choose an --out with no backslash.")
        ours = {
            "job-name": "evoflock-" + re.sub(r"[^\w.-]", "_", files.folder.path.name),
            "nodes": self.nodes,
            "ntasks-per-node": 1,
            "cpus-per-task": self.cpus_per_node or self.gpus_per_node or None,
            "gpus-per-node": self.gpus_per_node or None,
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
        return "\n".join(["#!/bin/bash", *directives, "", "set -e", *self.setup, f"exec {shlex.join(command)}", ""])
