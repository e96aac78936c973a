"""The append-only record of a run: one JSON object a line, with arrays in base64."""

import json
import os
import time
from base64 import b64decode, b64encode
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from evoflock.search.errors import InputError
from evoflock.search.store.records import Record

R = TypeVar("R", bound=Record)

SYNC_EVERY_S = 1.0


def _pack(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return {"$array": b64encode(value.tobytes()).decode(), "dtype": value.dtype.str, "shape": value.shape}
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"A run folder holds only arrays and JSON values, but was given {value!r}.")


def _unpack(table: dict[str, Any]) -> Any:
    if "$array" not in table:
        return table
    return np.frombuffer(b64decode(table["$array"]), table["dtype"]).reshape(table["shape"]).copy()


_encoder = json.JSONEncoder(default=_pack, separators=(",", ":"))
_decoder = json.JSONDecoder(object_hook=_unpack)


def dumps(value: Any) -> bytes:
    return _encoder.encode(value).encode() + b"\n"


def loads(line: bytes) -> Any:
    return _decoder.decode(line.decode())


class Journal:
    """Anyone may read it. Only the holder of the run folder's lock appends."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file: Any = None
        self._synced = 0.0

    def read(self, *kinds: type[R]) -> Iterator[R]:
        """The records of these kinds. A last line that was cut short is passed over."""
        if not self.path.exists():
            return
        by_name = {kind.kind: kind for kind in kinds}
        starts = tuple(dumps({"kind": name}).removesuffix(b"}\n") for name in by_name)
        with self.path.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                if line.endswith(b"\n") and line.startswith(starts):
                    try:
                        fields = loads(line)
                    except ValueError:
                        raise InputError(f"Line {number} of {self.path} is damaged.") from None
                    kind = by_name[fields.pop("kind")]
                    # A header from a later format may have more, and must still be read to say so.
                    yield kind(**{name: fields[name] for name in fields.keys() & kind.__match_args__})

    def append(self, record: Record) -> None:
        if self._file is None:
            with self.path.open("a+b") as lines:
                lines.seek(0)
                lines.truncate(sum(len(line) for line in lines if line.endswith(b"\n")))
            self._file = self.path.open("ab", buffering=0)
        unwritten = memoryview(dumps({"kind": record.kind, **vars(record)}))
        try:
            while unwritten:
                unwritten = unwritten[self._file.write(unwritten) :]
        except BaseException:
            # Opening it again takes off the line that was cut short.
            self.close()
            raise
        # A write survives a killed process. Syncing survives a lost machine, and is too slow to do each time.
        if time.monotonic() - self._synced > SYNC_EVERY_S:
            self.sync()

    def sync(self) -> None:
        if self._file is not None:
            os.fsync(self._file.fileno())
            self._synced = time.monotonic()

    def close(self) -> None:
        if self._file is not None:
            with self._file as file:
                self._file = None
                os.fsync(file.fileno())
