"""Lets a trial go on from its checkpoint, and end as it would have undisturbed.

A trial that uses its folder has its reports kept beside the run's journal until it ends. The next attempt takes
them in, and checks that it follows on from them. If it does not, the trial starts over in an empty folder.
"""

import json
import math
import shutil
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, TextIO

from evoflock.objectives.archive import holds_checkpoint
from evoflock.objectives.isolation import generators_digest
from evoflock.objectives.output import OUTPUT
from evoflock.search.store.trial_folders import reports_file

WORTH_KEEPING_S = 600
"""A trial with more work behind it goes on even so. It might otherwise never end within a job's time limit."""


class StartOver(BaseException):
    """Passes through the user's code, as an interrupt does."""


class Report(NamedTuple):
    step: float
    loss: float
    generators: int
    seconds: float


def _read(path: Path) -> list[Report]:
    lines = path.read_text().splitlines(keepends=True) if path.exists() else []
    return [Report(*json.loads(line)) for line in lines if line.endswith("\n")]


class Attempt:
    def __init__(self, folder: Path, reports: Path | None) -> None:
        self.folder, self._path = folder, reports
        self.resumed = holds_checkpoint(folder)
        """Whether it has a checkpoint, from which it has yet to report."""
        self.note = ""
        self._was_recorded = bool(self.resumed and reports and reports.exists())
        self._reports = _read(reports) if reports and self._was_recorded else []
        self._began = time.monotonic() - (self._reports[-1].seconds if self._reports else 0)
        self._file: TextIO | None = None
        self._uses_folder = False
        self._seeded = generators_digest() if self.resumed else 0

    def output_file(self) -> Path:
        self.folder.mkdir(parents=True, exist_ok=True)
        return self.folder / OUTPUT

    def checkpoint_folder(self) -> Path:
        self.folder.mkdir(parents=True, exist_ok=True)
        if not self._uses_folder and not self.resumed:
            self._start_file()
        self._uses_folder = True
        return self.folder

    def _start_file(self) -> None:
        if self._path:
            self._path.parent.mkdir(exist_ok=True)
            self._file = self._path.open("w", buffering=1)
            self._file.writelines(json.dumps(report) + "\n" for report in self._reports)

    def record(self, step: float, loss: float) -> None:
        # Only the first two digests are compared, and taking one costs more than the rest of a report.
        digest = generators_digest() if self._uses_folder and len(self._reports) < 2 else 0
        self._reports.append(report := Report(step, loss, digest, round(time.monotonic() - self._began, 1)))
        if self._file:
            self._file.write(json.dumps(report) + "\n")

    def _break_before(self, step: float, earlier: list[Report]) -> str | None:
        if not earlier:
            lost_the_first = self._was_recorded and not self._reports and 1 < step <= 2
            return "a report was lost" if lost_the_first else None
        strides = [later.step - report.step for report, later in pairwise(self._reports)] or [max(1, earlier[0].step)]
        if step > earlier[-1].step + 1.001 * max(strides):
            return "a report was lost"
        # Generators that stand as they did at the first report have repeated the first step's draws.
        first, *second = self._reports[:2]
        draws = second[0].generators != first.generators if second else first.generators != self._seeded
        return "its random numbers were not restored" if draws and generators_digest() == first.generators else None

    def earlier_reports(self, step: float) -> list[tuple[float, float]]:
        """Once, when it first reports this step or ends: the steps and losses that came before."""
        if not self.resumed:
            return []
        earlier = [report for report in self._reports if report.step < step]
        if math.isfinite(step) and (reason := self._break_before(step, earlier)):
            if not earlier or earlier[-1].seconds < WORTH_KEEPING_S:
                raise StartOver
            self.note = f"went on from a checkpoint, and {reason}"
        self.resumed, self._reports = False, earlier
        self._start_file()
        return [(report.step, report.loss) for report in earlier]

    def close(self) -> None:
        if self._file:
            self._file.close()

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


@contextmanager
def attempting(folders: Path, number: int) -> Iterator[Attempt]:
    """Call it with the generators seeded. On a worker that cannot see the run folder, nothing outlasts the trial."""
    if folders.parent.is_dir():
        with closing(Attempt(folders / str(number), reports_file(folders, number))) as attempt:
            yield attempt
    else:
        with TemporaryDirectory(prefix="evoflock-trial-", ignore_cleanup_errors=True) as scratch:
            yield Attempt(Path(scratch), None)
