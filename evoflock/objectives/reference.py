"""Imports what a user names as FILE.py:NAME, with no packaging."""

import hashlib
import importlib.util
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, NoReturn

import cloudpickle

from evoflock.search.errors import InputError, suggest


@contextmanager
def exit_as_error() -> Iterator[None]:
    """Turn the user's `os._exit(0)` into an exception. It would end the run without a word, as if all were well."""
    real, caller = os._exit, (os.getpid(), threading.get_ident())

    def guarded(status: int) -> NoReturn:
        if status == 0 and caller == (os.getpid(), threading.get_ident()):
            raise SystemExit("os._exit(0) was called")
        real(status or int(os.getpid() == caller[0]))

    os._exit = guarded
    try:
        yield
    finally:
        os._exit = real


class Reference(NamedTuple):
    path: Path
    name: str

    @classmethod
    def parse(cls, text: Any, base: Path = Path()) -> "Reference | None":
        """None unless `text` names a Python file. A relative path starts from `base`."""
        if not isinstance(text, str):
            return None
        if text.endswith(".py"):
            raise InputError(f"Say what to use from {text}, as in {text}:NAME.")
        file, _, name = text.rpartition(":")
        return cls((base / Path(file).expanduser()).absolute(), name) if file.endswith(".py") else None

    def __str__(self) -> str:
        return f"{self.path}:{self.name}"

    def _text(self) -> bytes:
        try:
            return self.path.read_bytes()
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror}.") from None

    def digest(self) -> str:
        return hashlib.sha256(self._text()).hexdigest()

    def module(self) -> ModuleType:
        """The file as a module, which can import its siblings and reaches workers by value."""
        name = "_evoflock_" + hashlib.sha256(bytes(self.path) + self._text()).hexdigest()[:16]
        if name not in sys.modules:
            spec = importlib.util.spec_from_file_location(name, self.path)
            assert spec is not None
            sys.modules[name] = module = importlib.util.module_from_spec(spec)
            if str(self.path.parent) not in sys.path:
                sys.path.insert(0, str(self.path.parent))
            try:
                with exit_as_error():
                    exec(compile(self._text(), self.path, "exec"), vars(module))
            except (Exception, SystemExit) as error:
                del sys.modules[name]
                raise InputError(f"{self.path} could not be imported: {type(error).__name__}: {error}") from error
            cloudpickle.register_pickle_by_value(module)
        return sys.modules[name]

    def load(self) -> Any:
        found = vars(self.module())
        if self.name not in found:
            public = [name for name in found if not name.startswith("_")]
            raise InputError(f'{self.path.name} has no "{self.name}". {suggest(self.name, public)}')
        return found[self.name]
