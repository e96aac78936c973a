"""A job that was handed to a scheduler, whichever that is."""

import codecs
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from evoflock.cluster.jobs.files import JobFiles, Status
from evoflock.search.errors import RunError

SILENCE_S = 300
"""For how long a scheduler may fail to answer before waiting gives up."""


class Submitted(ABC):
    """The job of a run folder."""

    def __init__(self, files: JobFiles, record: dict[str, Any]) -> None:
        self.files, self.record = files, record
        self.path, self.id = files.folder.path, str(record["id"])

    def __repr__(self) -> str:
        return f"{self.record['scheduler']} job {self.id}"

    @abstractmethod
    def status(self) -> Status:
        """Ask the scheduler. Once the job has ended, its results are in the run folder."""

    @abstractmethod
    def _stop(self) -> None: ...

    def _read_log(self, start: int) -> bytes:
        return self.files.read_log(start)

    def logs(self) -> str:
        """All that the job has printed."""
        return self._read_log(0).decode(errors="replace")

    def wait(self, show: Callable[[str], object] | None = None) -> Status:
        """Wait for the job's end, and pass its log to `show` as it grows."""
        status, shown = self.status(), 0
        began = heard = time.monotonic()
        decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        while True:
            try:
                if show and (fresh := self._read_log(shown)):
                    shown += len(fresh)
                    show(decode(fresh))
                if status.ended:
                    return status
                # A scheduler serves a whole site: the longer the wait, the less often it is asked.
                time.sleep(min(30, 0.5 + (time.monotonic() - began) / 60))
                status, heard = self.status(), time.monotonic()
            except RunError:
                if time.monotonic() - heard > SILENCE_S:
                    raise
                time.sleep(5)

    def cancel(self) -> Status:
        """Stop the job, and return once it is gone. What it finished stays in the run folder."""
        if not self.status().ended:
            self._stop()
        return self.wait()
