"""Lets the workers of one node hold a large value once.

The first to need it writes it into memory that has no name on any disk, and all of them map that. It goes when the
last of them does, however they end. A worker that writes to an array gets a copy of that page for itself.
"""

import hashlib
import mmap
import os
import pickle
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle
from filelock import FileLock

T = TypeVar("T")

ALIGNMENT = 64
"""The last bits of a matrix product depend on it."""
_folder: Path | None = None


def share_through(folder: str | Path) -> None:
    """In a worker. The folder is its node's, and holds only locks and links."""
    global _folder
    if hasattr(os, "memfd_create"):
        _folder = Path(folder)
        _folder.mkdir(0o700, exist_ok=True)


def _written(name: str, value: Any) -> int:
    """A descriptor of memory that holds the arrays, then the pickle and their places, and last where that begins."""
    buffers: list[pickle.PickleBuffer] = []
    pickled, places = cloudpickle.dumps(value, buffer_callback=buffers.append), []
    descriptor = os.memfd_create(name)
    with open(descriptor, "wb", closefd=False) as file:
        for buffer in buffers:
            file.write(bytes(-file.tell() % ALIGNMENT))
            places.append((file.tell(), file.write(buffer.raw())))
        start = file.tell()
        pickle.dump((pickled, places), file)
        file.write(start.to_bytes(8))
    return descriptor


def _opened(link: Path) -> int | None:
    """The link may have outlived its worker, whose process number another may have by now."""
    with suppress(OSError):
        if os.readlink(link.readlink()).startswith(f"/memfd:{link.name}"):
            return os.open(link, os.O_RDONLY)
    return None


def _mapped(descriptor: int) -> Any:
    memory = mmap.mmap(descriptor, 0, access=mmap.ACCESS_COPY)
    weakref.finalize(memory, os.close, descriptor)
    view = memoryview(memory)
    pickled, places = pickle.loads(view[int.from_bytes(view[-8:]) : -8])
    return pickle.loads(pickled, buffers=[view[start : start + size] for start, size in places])


def once_a_node(key: str, make: Callable[[], T]) -> T:
    """`make()`, unless a worker on this node holds the value of this key, which no other run may have."""
    if _folder is None:
        return make()
    link = _folder / hashlib.sha256(key.encode()).hexdigest()
    with FileLock(link.with_suffix(".lock")):
        descriptor = _opened(link) or _written(link.name, make())
        link.unlink(missing_ok=True)
        link.symlink_to(f"/proc/{os.getpid()}/fd/{descriptor}")
        value: T = _mapped(descriptor)
    return value
