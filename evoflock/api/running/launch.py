"""What any start needs: a folder, and a clean end on a signal."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from evoflock.search.errors import InputError


@contextmanager
def interruptible() -> Iterator[None]:
    """Treat SIGTERM like Ctrl-C, so that a run saves its state and stops its workers."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before or signal.SIG_DFL)


def new_folder() -> Path:
    """Make a folder under runs/ that no other run has."""
    stem = Path("runs", time.strftime("%Y%m%d-%H%M%S"))
    for number in count(1):
        path = stem if number == 1 else Path(f"{stem}-{number}")
        try:
            path.mkdir(parents=True)
        except FileExistsError:
            continue
        except OSError as error:
            raise InputError(f"Cannot make {path}: {error.strerror}. Choose a folder with --out.") from None
        break
    return path
