"""What a run and a comparison share once their folder is opened. Opening one executes nothing from it."""

import json
import tomllib
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

from evoflock.search.folder import RESULT, SPEC, RunFolder


class Opened(ABC):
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
        *_, last = self.folder.journal.read("run", "begin", "end")
        if last["kind"] == "end" and last["error"] is None:
            return dict(json.loads((self.path / RESULT).read_bytes()))
        status = "failed" if last["kind"] == "end" else "running" if self.folder.owner() else "interrupted"
        return {"format": self.header["format"], "status": status, "error": last.get("error")} | self._so_far()

    @abstractmethod
    def _so_far(self) -> dict[str, Any]: ...

    @property
    def status(self) -> str:
        """One of complete, running, interrupted and failed."""
        return str(self.result["status"])
