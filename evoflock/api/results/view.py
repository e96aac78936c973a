"""What a run and a comparison share once their folder is opened. Opening one executes nothing from it."""

import json
import tomllib
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, NoReturn

from evoflock.search.errors import InputError
from evoflock.search.store.folder import REPORT, RESULT, SPEC, RunFolder
from evoflock.search.store.records import Begin, End, Header


class FolderView(ABC):
    """Finished, running or interrupted, as it stood when each attribute was first read."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.path = folder, folder.path
        self.header = folder.header()

    @cached_property
    def spec(self) -> dict[str, Any]:
        return tomllib.loads((self.path / SPEC).read_text(encoding="utf-8-sig"))

    @cached_property
    def result(self) -> dict[str, Any]:
        """What result.json holds; before the end, as much as the journal tells."""
        *_, last = self.folder.journal.read(Header, Begin, End)
        error = last.error if isinstance(last, End) else None
        if isinstance(last, End) and error is None:
            return dict(json.loads((self.path / RESULT).read_bytes()))
        status = "failed" if error else "running" if self.folder.owner() else "interrupted"
        return {"format": self.header.format, "status": status, "error": error} | self._so_far()

    @abstractmethod
    def _so_far(self) -> dict[str, Any]: ...

    @property
    def status(self) -> str:
        """One of complete, running, interrupted and failed."""
        return str(self.result["status"])

    def write_report(self, content: bytes) -> None:
        try:
            self.folder.write(REPORT, content)
        except OSError as error:
            raise InputError(f"Cannot write {self.path / REPORT}: {error.strerror}.") from None

    def refuse_held_out(self) -> NoReturn:
        raise InputError(f"{self.path} has no held-out predictions: only a completed run of a model has.")
