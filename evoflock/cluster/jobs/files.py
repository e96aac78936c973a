"""The job/ folder inside a submitted run folder."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, Literal, NamedTuple

from evoflock.search.errors import InputError
from evoflock.search.store.folder import JOURNAL, RunFolder, write_whole
from evoflock.search.store.journal import Journal
from evoflock.search.store.lock import acquired
from evoflock.search.store.records import Finished, Generations, RunOutcome, Scored

JOB = "job"
INTERRUPTED = 130
FINISHED_WORK = (Scored, Generations, Finished, RunOutcome)
"""The kinds of journal record that hold a result."""


class Status(NamedTuple):
    state: Literal["queued", "running", "complete", "failed", "cancelled"]
    detail: str = ""
    code: int | None = None
    """The run's exit code, once the job has ended."""

    @property
    def ended(self) -> bool:
        return self.code is not None

    @classmethod
    def of_exit(cls, code: int) -> "Status":
        if code in (0, INTERRUPTED):
            return cls("cancelled" if code else "complete", code=code)
        return cls("failed", f"exit code {code}", code)


class JobFiles:
    def __init__(self, folder: str | Path) -> None:
        self.folder = RunFolder(folder)
        self.path = self.folder.path / JOB
        self.settings = self.path / "settings.toml"
        self.script = self.path / "batch.sh"
        self.log = self.path / "log.txt"
        self.spent = self.path / "seconds.txt"
        """For how long the job has worked, over all its starts."""
        self.record = self.path / "record.json"
        """Where the job was sent, and its id there."""
        self._outcome = self.path / "outcome.json"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only one to submit or to fetch."""
        marker = self.path / ".evoflock"
        if not marker.exists() and any(path.exists() for path in (self.settings, self.script, self.log)):
            raise InputError(f"A job would overwrite files in {self.path}. Choose another --out.")
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            marker.touch()
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}. Choose another --out.") from None
        lock = acquired(self.path / ".lock", wait_s=-1)
        try:
            yield
        finally:
            lock.release()

    def begin(self, settings: bytes) -> None:
        """Forget any earlier job, and set its log aside."""
        if self.log.exists():
            self.log.rename(next(path for n in count(1) if not (path := self.path / f"log-{n}.txt").exists()))
        for earlier in (self.record, self._outcome, self.spent):
            earlier.unlink(missing_ok=True)
        write_whole(self.settings, settings)

    def write_record(self, **record: Any) -> None:
        write_whole(self.record, json.dumps(record, indent=2).encode())

    def write_spent(self, seconds: float) -> None:
        write_whole(self.spent, str(seconds).encode())

    def outcome(self) -> Status | None:
        """How the job ended. Schedulers forget that within minutes."""
        return Status(**json.loads(self._outcome.read_bytes())) if self._outcome.exists() else None

    def write_outcome(self, status: Status) -> Status:
        write_whole(self._outcome, json.dumps(status._asdict()).encode())
        return status

    def read_log(self, start: int = 0) -> bytes:
        if not self.log.exists():
            return b""
        with self.log.open("rb") as file:
            file.seek(start)
            return file.read()

    def progress(self) -> int:
        """A count that grows whenever work is saved in the folder."""
        journals = (path for path in self.folder.path.rglob(JOURNAL) if self.path not in path.parents)
        return sum(1 for path in journals for _ in Journal(path).read(*FINISHED_WORK))
