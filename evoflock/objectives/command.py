"""A user's script as an objective: each trial is a process, whose printed JSON lines hold the scores."""

import json
import math
import os
import selectors
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from evoflock.objectives.function import Function
from evoflock.objectives.output import OUTPUT
from evoflock.objectives.scores import metric
from evoflock.objectives.template import Template
from evoflock.objectives.trial import Paused, Pruned, Trial
from evoflock.search.errors import InputError
from evoflock.search.results import Score
from evoflock.search.space.base import Space
from evoflock.search.space.nesting import by_dotted_name

STEPS = ("step", "epoch")
"""A line with one of these keys is also a report for pruning."""
SCRIPTS = (".py", ".sh", ".r", ".jl")
TAIL_BYTES, LAST_LINE = 2000, 200
TIME_TO_END_S = 3.0
"""A script that falls short, at what may be its last step, has this and as long again as it has run to end."""
LAST_STEP_PATIENCE = 20
"""It has so many times as long at the step where complete trials ended, since it may be scoring or saving."""
QUIET_S, LONGEST_DRAIN_S = 1.0, 5.0
"""After a script's end its output may still be passing through a child, such as tee."""
LOOK_EVERY_S, LARGEST_PIPE = 0.05, 2**20
SIGNAL_S = 2.0
_GUARD = "exec 3<&0; (read _ <&3; kill -s KILL 0) & wait"
"""Kills its process group when its input closes. It waits in a subshell, since Ray kills a dying worker's children."""


class CommandError(Exception):
    def __init__(self, problem: str, output: str) -> None:
        super().__init__(problem)
        self.output = output


@contextmanager
def _process(argv: list[str], folder: Path, log: BinaryIO) -> Iterator["subprocess.Popen[bytes]"]:
    """A process that ends, with all it started, when this block does or this process is killed."""
    with subprocess.Popen(["/bin/sh", "-c", _GUARD], stdin=subprocess.PIPE, process_group=0) as guard:
        assert guard.stdin
        with subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            # A worker that shares no disk with the driver starts among its copies of the user's files.
            cwd=folder if folder.is_dir() else None,
            env=os.environ | {"PYTHONUNBUFFERED": "1"},
            process_group=guard.pid,
        ) as process:
            try:
                yield process
            finally:
                guard.stdin.close()


def _lines(process: "subprocess.Popen[bytes]") -> Iterator[bytes]:
    """What it prints until it ends, and nothing now and then while it is silent.

    A child that it leaves behind may hold the pipe open for ever.
    """
    assert process.stdout
    pipe, unfinished = process.stdout.fileno(), b""
    with selectors.DefaultSelector() as selector:
        selector.register(pipe, selectors.EVENT_READ)
        ended_at, heard_at = math.inf, 0.0
        while time.monotonic() < min(ended_at + LONGEST_DRAIN_S, max(ended_at, heard_at) + QUIET_S):
            if process.poll() is not None:
                ended_at = min(ended_at, time.monotonic())
            if not selector.select(LOOK_EVERY_S):
                yield b""
            elif printed := os.read(pipe, LARGEST_PIPE):
                *lines, unfinished = (unfinished + printed).split(b"\n")
                yield from (line + b"\n" for line in lines)
                heard_at = time.monotonic()
            else:
                break
    yield unfinished


def _record(line: bytes) -> dict[str, Any]:
    """A progress bar may have left text before a carriage return."""
    try:
        found = json.loads(line.strip().rpartition(b"\r")[2])
    except ValueError:
        return {}
    return found if isinstance(found, dict) else {}


def _tail(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - TAIL_BYTES))
        return file.read().decode(errors="replace")


class Command(Function):
    copies_output = False

    def __init__(
        self, command: str | list[str], folder: Path, space: Space, scores: tuple[Score, ...], seed: int, device: str
    ) -> None:
        self.template, self.folder = Template(command, space), folder
        super().__init__(self._run, space, scores, seed, device)

    def check_program(self) -> None:
        program, *arguments = self.template.argv
        if not self.folder.is_dir():
            raise InputError(f"The command is to run in {self.folder}, which is no folder. Set workdir.")
        if "{" not in program and not shutil.which(self.folder / program if "/" in program else program):
            raise InputError(
                f'The command starts with "{program}", which is no program on the PATH or in {self.folder}.'
            )
        for word in arguments[:1]:
            if word.lower().endswith(SCRIPTS) and "{" not in word and not (self.folder / word).is_file():
                raise InputError(f"The command runs {word}, but there is no such file in {self.folder}.")

    def check_stints(self, changing: Collection[str]) -> None:
        if not {"dir", "until"} <= self.template.used:
            raise InputError(
                "This strategy pauses trainings, so the command needs {dir} for its checkpoint and {until} for the "
                "step after which it is to exit."
            )

    def files(self) -> list[Path]:
        scripts = [self.folder / word for word in self.template.argv if word.lower().endswith(SCRIPTS)]
        return [path for path in scripts if os.path.isfile(path)]

    def _traceback(self, error: BaseException) -> str:
        """The script's own last lines say more than our frames would."""
        return error.output if isinstance(error, CommandError) else super()._traceback(error)

    def _follow(self, process: "subprocess.Popen[bytes]", log: BinaryIO, trial: Trial, last: dict[str, Any]) -> None:
        """Pass on its reports, and keep the `last` value that it prints for each key."""
        name, began, deadline = self.scores[0].name, time.monotonic(), math.inf
        for line in _lines(process):
            log.write(line)
            record = _record(line)
            last |= record
            if name in record and (step := next((key for key in STEPS if key in record), None)):
                trial.report(step=record[step], value=record[name])
                if trial.falls_short:
                    grace = time.monotonic() - began + TIME_TO_END_S
                    deadline = time.monotonic() + grace * (1 if trial.may_go_on else LAST_STEP_PATIENCE)
            if time.monotonic() > deadline and process.poll() is None:
                raise Pruned

    def _run(self, point: Any, trial: Trial) -> dict[str, Any]:
        params = point.tolist() if isinstance(point, np.ndarray) else point
        values = {"params": params, "trial": trial.number, "seed": trial.seed, "device": trial.device, "dir": trial.dir}
        values |= {} if trial.until is None else {"until": trial.until}
        trial.ends_by_itself = True
        argv = self.template.fill(values | (by_dotted_name(point, self.space.paths) if isinstance(point, dict) else {}))
        names, output = [score.name for score in self.scores], trial.dir / OUTPUT
        last: dict[str, Any] = {}
        with output.open("ab", buffering=0) as log, _process(argv, self.folder, log) as process:
            try:
                self._follow(process, log, trial, last)
            except Paused:
                raise CommandError(
                    f"The command went on past step {trial.until}, which is its {{until}}.", ""
                ) from None
            except Pruned as pruned:
                pruned.metrics = {key: metric(value) for key, value in last.items() if key not in names}
                raise
            code = process.wait()
        if code in (-signal.SIGTERM, 128 + signal.SIGTERM):
            # A scheduler ends a job's processes one by one. If ours is next, this trial is run again, not failed.
            time.sleep(SIGNAL_S)
        missing = [name for name in names if name not in last]
        if not code and not missing:
            return last
        tail = _tail(output).rstrip()
        if code:
            last_line = tail.rpartition("\n")[2].strip()[:LAST_LINE]
            problem = f"The command ended with code {code}" + (f": {last_line}" if last_line else ".")
        else:
            hint = f" It printed the keys {', '.join(last)}: name the score with --metric." if last else ""
            problem = f'The command printed no JSON line such as {{"{missing[0]}": 0.5}}.{hint}'
        raise CommandError(problem, f"$ {shlex.join(argv)}\n{tail}\n{problem}")
