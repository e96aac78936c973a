"""Carries the user's own modules to workers, which may share no disk with the driver."""

import os
import pickle
import site
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle

from evoflock.search.errors import InputError
from evoflock.search.sharing import once_a_node

MAX_BYTES = 50_000_000
SHARED_FROM_BYTES = 4_000_000


def is_users(path: str | Path) -> bool:
    """Whether a path lies outside Python and its installed packages."""
    installed = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
    return not str(path).startswith(installed)


def finding_evoflock(environment: dict[str, str]) -> dict[str, str]:
    """For a process of ours, also where this package is not installed."""
    root = str(Path(__file__).parents[2])
    paths = os.pathsep.join(filter(None, [environment.get("PYTHONPATH"), root]))
    return environment | {"PYTHONPATH": paths} if is_users(root) else environment


def pickled_objective(objective: object) -> bytes:
    try:
        return bytes(cloudpickle.dumps(objective))
    except Exception as error:
        raise InputError(
            f"The objective cannot be sent to workers: {error}. "
            "Open files, locks and connections inside the function, or use --workers 1 (or n_jobs=1)."
        ) from error


def loaded_objective(name: str, size: int, fetch: Callable[[], bytes]) -> Any:
    """On a worker, from the `size` bytes of `pickled_objective`."""

    def load() -> Any:
        return pickle.loads(fetch())

    return once_a_node(name, load) if size > SHARED_FROM_BYTES else load()


def _beside(folder: Path) -> Iterator[Path]:
    """The modules and packages that code in this folder can import."""
    yield from folder.glob("*.py")
    for marker in folder.glob("*/__init__.py"):
        yield from marker.parent.rglob("*.py")


def sources(code: Sequence[Path]) -> dict[str, Path]:
    """By their path below a folder on `sys.path`: the user's loaded modules, `code`, and what lies beside it."""
    found = {}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and file.endswith(".py") and os.path.isabs(file) and is_users(file):
            found[name.replace(".", "/") + ("/__init__.py" if file.endswith("__init__.py") else ".py")] = Path(file)
    for path in filter(is_users, code):
        # A command names its script from the working folder.
        for root in {path.parent, *([Path.cwd()] if path.is_relative_to(Path.cwd()) else [])}:
            found |= {str(file.relative_to(root)): file for file in (path, *_beside(path.parent))}
    return {name: file for name, file in found.items() if not name.startswith("evoflock/") and file.is_file()}


@dataclass(frozen=True)
class Shipment:
    folder: str
    paths: list[str]
    files: dict[str, bytes]

    @classmethod
    def pack(cls, code: Sequence[Path], remote: bool) -> "Shipment":
        files = sources(code) if remote else {}
        if (size := sum(file.stat().st_size for file in files.values())) > MAX_BYTES:
            raise InputError(
                f"The Python files beside your code hold {size / 1e6:.0f} MB, and workers are sent at most "
                f"{MAX_BYTES / 1e6:.0f} MB. Move the code to a folder of its own."
            )
        paths = [path for path in map(os.path.abspath, sys.path) if is_users(path)]
        return cls(os.getcwd(), paths, {name: file.read_bytes() for name, file in files.items()})

    def unpack(self, scratch: str) -> None:
        """On a worker. The driver's own folders are used where they exist, and the copies elsewhere."""
        copies = Path(tempfile.mkdtemp(prefix="code-", dir=scratch))
        for name, content in self.files.items():
            (copies / name).parent.mkdir(parents=True, exist_ok=True)
            (copies / name).write_bytes(content)
        sys.path[:] = [*self.paths, *sys.path, str(copies)]
        os.chdir(self.folder if os.path.isdir(self.folder) else copies)
