"""Copies what a trial prints to a file."""

import codecs
import io
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, BinaryIO

OUTPUT = "output.txt"


class _Copy:
    """The file, which is made only if something is printed."""

    def __init__(self, path: Callable[[], Path]) -> None:
        self._path: Callable[[], Path] | None = path
        self._file: BinaryIO | None = None

    def write(self, chunk: bytes) -> None:
        if self._path:
            self._file = self._file or self._path().open("ab", buffering=0)
            self._file.write(chunk)

    def close(self) -> None:
        self._path = None
        if self._file:
            self._file.close()


class _Fork(io.RawIOBase):
    """It lies below Python's own buffers, so that a `print` runs none of our code."""

    def __init__(self, stream: Any, copy: _Copy) -> None:
        self._stream, self._copy = stream, copy
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return bool(self._stream.isatty())

    def fileno(self) -> int:
        return int(self._stream.fileno())

    def write(self, chunk: Any) -> int:
        self._copy.write(chunk)
        self._stream.write(self._decode(bytes(chunk)))
        self._stream.flush()
        return len(chunk)


def _is_watched(stream: Any) -> bool:
    """Whether each line is to be passed on at once, as to a terminal or a notebook."""
    if isinstance(stream, io.TextIOWrapper):
        return stream.line_buffering or stream.write_through
    return type(stream) is not io.StringIO


def _forked(stream: Any, copy: _Copy) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BufferedWriter(_Fork(stream, copy)), "utf-8", "replace", "", _is_watched(stream))


@contextmanager
def copying_output(path: Callable[[], Path]) -> Iterator[None]:
    copy = _Copy(path)
    out, err = _forked(sys.stdout, copy), _forked(sys.stderr, copy)
    try:
        with redirect_stdout(out), redirect_stderr(err):
            yield
    finally:
        # This flushes them. A logging handler may keep one long after its trial.
        for stream in (out, err):
            if not stream.closed:
                stream.reconfigure(line_buffering=True)
        copy.close()
