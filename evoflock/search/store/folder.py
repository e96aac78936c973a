"""The run folder: its lock, its format version, and files that are replaced whole."""

import json
import os
import shutil
import socket
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from filelock import Timeout

from evoflock.search.errors import InputError, RunError, is_full_disk
from evoflock.search.store.journal import Journal
from evoflock.search.store.lock import acquired
from evoflock.search.store.records import Begin, Header

FORMAT = 2
SPEC, RESULT, TRIALS, REPORT, MODEL = "spec.toml", "result.json", "trials.csv", "report.html", "model"
JOURNAL, CHECKPOINT, TRIAL_FOLDERS = "journal.jsonl", "checkpoint.json", "trials"
RESCORING_FOLDERS, PRODUCTS, CHECKPOINTS = ".rescoring", "trained", "paused"
DESCRIPTION, TENSORS = "model.json", "weights.safetensors"
"""The files of a saved model."""
OWN_NAMES = (SPEC, RESULT, TRIALS, REPORT, MODEL, CHECKPOINT, TRIAL_FOLDERS, PRODUCTS, CHECKPOINTS, JOURNAL)


def write_whole(path: Path, content: bytes) -> None:
    """Replace a file so that a reader, or a crash, sees either the old one or the new one."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_or_refuse(path: Path, content: bytes) -> None:
    """`write_whole`, to a path that the user chose."""
    try:
        write_whole(path, content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def check_new_folder(path: Path) -> None:
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise InputError(f"{path} exists already. Choose a new folder.")


def write_new_folder(path: Path, files: Mapping[str, bytes]) -> None:
    """It appears with all its files, or not at all."""
    check_new_folder(path)
    partial = path.absolute().with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.mkdir(parents=True)
        for name, content in files.items():
            write_whole(partial / name, content)
        partial.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def check_room(folder: Path) -> None:
    """Raise the system's error if this folder's disk, or the user's quota, is full."""
    if folder.is_dir():
        with TemporaryFile(dir=folder) as probe:
            probe.write(bytes(2**16))


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().absolute()
        self.journal = Journal(self.path / JOURNAL)

    def holds_run(self) -> bool:
        return self.path.is_dir() and any(self.journal.read(Header))

    def never_began(self) -> bool:
        """Whether a run was to start here, but its journal has no record."""
        return self.journal.path.is_file() and not self.holds_run()

    def check_free(self) -> None:
        """Refuse a folder in which a new run would overwrite something."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. Give --out a new folder.")
        leftovers = (SPEC, JOURNAL) if self.never_began() else ()
        in_the_way = [name for name in OWN_NAMES if name not in leftovers and (self.path / name).exists()]
        if self.journal.path.exists() and in_the_way:
            raise InputError(f"{self.path} already holds a run. Go on with `evoflock resume`, or choose another --out.")
        if in_the_way:
            raise InputError(f"A run would overwrite {self.path / in_the_way[0]}. Choose another --out.")

    def header(self) -> Header:
        """The journal's first record, after checking that this release can open the run."""
        header = next(self.journal.read(Header), None) if self.path.is_dir() else None
        if header is None:
            again = self.never_began() and (self.path / SPEC).exists()
            raise InputError(
                f"{self.path} holds no run." + " Its journal is empty: `evoflock resume` starts it again." * again
            )
        if header.format > FORMAT:
            raise InputError(f"{self.path} has format {header.format}, from a newer evoflock. Upgrade to open it.")
        return header

    def begin(self, spec: bytes, **header: Any) -> None:
        """Make this a run, or begin again with the one that it holds. The caller holds the lock."""
        if is_new := not self.holds_run():
            if not self.never_began():
                self.check_free()
            # The journal comes first, since it marks what follows as ours.
            self.journal.path.touch()
            (self.path / CHECKPOINT).unlink(missing_ok=True)
        self.write(SPEC, spec)
        if is_new:
            self.journal.append(Header(FORMAT, **header))
        self.journal.append(Begin())

    def set_journal_aside(self) -> None:
        """The run then counts as never begun. The caller holds the lock."""
        with self.journal.path.with_name("failed-starts.jsonl").open("ab") as earlier:
            earlier.write(self.journal.path.read_bytes())
        write_whole(self.journal.path, b"")

    @contextmanager
    def owned(self) -> Iterator[None]:
        """Be the only writer."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = acquired(self.path / ".lock", wait_s=0.5)
        except Timeout:
            raise InputError(f"{self.path} is in use by {self.owner() or 'another process'}.") from None
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}.") from None
        try:
            (self.path / ".owner").write_text(f"process {os.getpid()} on {socket.gethostname()}")
            with closing(self.journal):
                yield
        except OSError as error:
            if not is_full_disk(error):
                raise
            raise RunError(
                f"The disk of {self.path} is full ({error.strerror}). Nothing that was journalled is lost: "
                "make room, and go on with `evoflock resume`."
            ) from None
        finally:
            (self.path / ".owner").unlink(missing_ok=True)
            lock.release()

    def owner(self) -> str | None:
        """The process that is writing this run, if one is."""
        try:
            name = (self.path / ".owner").read_text()
            acquired(self.path / ".lock", wait_s=0).release()
            return None
        except Timeout:
            return name
        except OSError:
            return None

    def write(self, name: str, content: bytes) -> None:
        write_whole(self.path / name, content)

    def write_json(self, name: str, value: Any) -> None:
        """Write strict JSON, in which what is not finite becomes null."""
        strict = json.loads(json.dumps(value), parse_constant=lambda _: None)
        self.write(name, json.dumps(strict, indent=2, ensure_ascii=False).encode(errors="backslashreplace") + b"\n")

    def write_model(self, files: Mapping[str, bytes]) -> None:
        """Replace model/ as a whole, so that it never mixes the files of two models."""
        new, old = self.path / ".model.new", self.path / ".model.old"
        for leftover in (new, old):
            shutil.rmtree(leftover, ignore_errors=True)
        new.mkdir()
        for name, content in files.items():
            write_whole(new / name, content)
        if (self.path / MODEL).exists():
            (self.path / MODEL).rename(old)
        new.rename(self.path / MODEL)
        shutil.rmtree(old, ignore_errors=True)
