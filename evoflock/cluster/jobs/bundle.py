"""The archive that carries a job to a Ray cluster, and what opens it there.

Each file keeps its absolute path below `ROOT`, so relative paths between files still hold.
"""

import json
import os
import shutil
import sys
import tomllib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import psutil
import tomli_w

from evoflock.cluster.jobs.files import JobFiles
from evoflock.search.errors import InputError
from evoflock.search.store.folder import SPEC

ROOT, FOLDER, PLACES = "evoflock-files", "evoflock-folder", "places.json"
LIMIT = 100 * 2**20
"""Ray refuses a larger upload."""


def _with_texts(value: Any, change: Callable[[str], str]) -> Any:
    """Settings with their strings changed, but for those that the trials are made of."""
    if isinstance(value, dict):
        return {key: part if key in ("space", "command") else _with_texts(part, change) for key, part in value.items()}
    if isinstance(value, list):
        return [_with_texts(part, change) for part in value]
    return change(value) if isinstance(value, str) else value


def _rewrite(folder: Path, change: Callable[[str], str]) -> None:
    for path in (*folder.rglob(SPEC), JobFiles(folder).settings):
        if path.exists():
            path.write_bytes(tomli_w.dumps(_with_texts(tomllib.loads(path.read_text("utf-8-sig")), change)).encode())


def restore_paths(folder: Path) -> None:
    """Make the specs of a folder that came back name this machine's files again."""
    _rewrite(folder, lambda text: "/" + text.partition(f"/{ROOT}/")[2] if f"/{ROOT}/" in text else text)


def visible_files(path: Path) -> Iterator[Path]:
    """A file, or what a folder holds, less hidden files and caches."""
    if path.is_file():
        yield path
    elif path.is_dir():
        for child in sorted(path.iterdir()):
            if not child.name.startswith(".") and child.name != "__pycache__":
                yield from visible_files(child)


def pack(archive: Path, files: JobFiles, needed: Iterable[Path], folders: Iterable[Path]) -> None:
    """`needed` are the user's files, and `folders` must exist even if empty. A run that has begun travels too."""
    members = {f"{ROOT}{os.path.abspath(file)}": file for path in needed for file in visible_files(path)}
    if (files.folder.path / SPEC).exists():
        begun = (file for file in visible_files(files.folder.path) if files.path not in file.parents)
        members |= {f"{FOLDER}/{file.relative_to(files.folder.path)}": file for file in begun}
    with ZipFile(archive, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as bundle:
        bundle.write(files.settings, f"{FOLDER}/{files.settings.relative_to(files.folder.path)}")
        for folder in {os.path.abspath(folder) for folder in (Path.cwd(), *folders)}:
            bundle.mkdir(f"{ROOT}{folder}")
        imports = [os.path.abspath(path) for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
        bundle.writestr(PLACES, json.dumps({"cwd": str(Path.cwd()), "imports": imports}))
        for name, file in members.items():
            # No table shrinks twentyfold, so a huge one is refused without being read.
            if fits := file.stat().st_size < 20 * LIMIT:
                bundle.write(file, name)
            if not fits or archive.stat().st_size >= LIMIT:
                raise InputError(
                    f"Ray takes at most {LIMIT >> 20} MiB, compressed, and {file} does not fit. "
                    f"Put it at the same path on the cluster's head, and name it with --on-cluster."
                )


def _open(job: str, work: list[str]) -> None:
    """Make the run folder beside the job's log, from where Ray serves files even after the job has died."""
    log = next(file.path for file in psutil.Process().open_files() if file.fd == sys.stdout.fileno())
    folder, root = Path(log).parent / job, Path(ROOT).absolute()
    shutil.copytree(FOLDER, folder)

    def moved(text: str) -> str:
        there = f"{root}{os.path.normpath(text)}"
        return (
            there
            if text.startswith("/") and any(map(os.path.exists, (there, there.rpartition(".py:")[0] + ".py")))
            else text
        )

    _rewrite(folder, moved)
    places = json.loads(Path(PLACES).read_bytes())
    imports = [os.environ.get("PYTHONPATH"), *(f"{root}{path}" for path in places["imports"])]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, imports))
    os.chdir(f"{root}{places['cwd']}")
    os.execv(sys.executable, [sys.executable, *work, str(folder), "--address", os.environ["RAY_ADDRESS"]])


if __name__ == "__main__":
    _open(sys.argv[1], sys.argv[2:])
