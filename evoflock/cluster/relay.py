"""Passes what a worker prints to the driver."""

import io
import sys
from collections.abc import Callable
from typing import NamedTuple


class Printed(NamedTuple):
    stream: str
    text: str


class Relay(io.RawIOBase):
    """It stands in for the standard stream of this name."""

    def __init__(self, stream: str, send: Callable[[Printed], None]) -> None:
        self._stream, self._send = stream, send

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 1 if self._stream == "stdout" else 2

    def write(self, chunk: object) -> int:
        assert isinstance(chunk, bytes | memoryview)
        self._send(Printed(self._stream, bytes(chunk).decode(errors="replace")))
        return len(chunk)


def relay_output(send: Callable[[Printed], None]) -> None:
    """From now on, line by line."""
    for name in ("stdout", "stderr"):
        raw = io.BufferedWriter(Relay(name, send))
        setattr(sys, name, io.TextIOWrapper(raw, "utf-8", "replace", line_buffering=True))
