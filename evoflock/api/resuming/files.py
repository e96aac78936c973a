"""Digests of the user's files that change with what they do, and not with comments or layout."""

import ast
import hashlib
import json
import os
import re
import sys
import tomllib
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

import yaml

from evoflock.cluster.shipping import is_users

MOST_FILES, LARGEST_READ = 500, 2**28
"""A larger file counts by its size."""
OPENED_BY_CODE = (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".csv", ".tsv", ".parquet", ".npy", ".npz")
_WITH_COMMENT_LINES = (".sh", ".bash", ".r", ".jl", ".ini", ".cfg", ".conf")
_PARSERS = {".json": json.loads, ".toml": tomllib.loads, ".yaml": yaml.safe_load, ".yml": yaml.safe_load}
_OURS = Path(__file__).parents[2]


class _WithoutProse(ast.NodeTransformer):
    def __init__(self, imported: bool) -> None:
        self._imported = imported

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_If(self, node: ast.If) -> ast.AST | None:
        """What a file does as a script is no part of what it does when imported."""
        as_script = ast.unparse(node.test) == "__name__ == '__main__'" and not node.orelse
        return None if as_script and self._imported else self.generic_visit(node)


@lru_cache(maxsize=MOST_FILES)
def _tree(source: bytes, imported: bool) -> ast.AST | None:
    try:
        return _WithoutProse(imported).visit(ast.parse(source))  # type: ignore[no-any-return]
    except (SyntaxError, ValueError):
        return None


def _meaning(path: Path, imported: bool) -> bytes:
    if path.stat().st_size > LARGEST_READ:
        return str(path.stat().st_size).encode()
    content, kind = path.read_bytes(), path.suffix.lower()
    if kind == ".py" and (tree := _tree(content, imported)):
        return ast.unparse(tree).encode(errors="backslashreplace")
    if kind in _WITH_COMMENT_LINES:
        return b"\n".join(line for line in map(bytes.strip, content.splitlines()) if not re.match(rb"#(?!!)|$", line))
    if kind in _PARSERS and len(content) < 1e6:
        try:
            return repr(_PARSERS[kind](content.decode("utf-8-sig"))).encode()
        except (ValueError, yaml.YAMLError):
            pass
    return content


def module_files(name: str, folders: Iterable[Path]) -> Iterator[Path]:
    """The user's files that importing this name runs: those of its packages, and its own."""
    parts = name.split(".")
    loaded = getattr(sys.modules.get(parts[0]), "__file__", None)
    # A module that is loaded may have been found through a path that the code added itself.
    homes = [Path(loaded).parents[Path(loaded).stem == "__init__"]] if isinstance(loaded, str) else []
    places = [*folders, *homes, *(Path(entry).absolute() for entry in sys.path)]
    for folder in filter(is_users, places):
        stems = [Path(folder, *parts[: end + 1]) for end in range(len(parts))]
        found = [path for stem in stems for path in (stem / "__init__.py", Path(f"{stem}.py")) if os.path.isfile(path)]
        if found:
            yield from (path for path in found if not path.is_relative_to(_OURS))
            return


def named_files(words: Iterable[str], folders: list[Path]) -> Iterator[Path]:
    """The files among words such as "train.py", "--config=a.yaml" and "-m package.module"."""
    before = ""
    for word in words:
        if before == "-m":
            yield from module_files(f"{word}.__main__", folders)
        paths = (folder / part for part in {word, word.rpartition("=")[2]} for folder in folders)
        yield from (path for path in paths if os.path.isfile(path) and is_users(path) and not _is_program(path))
        before = word


def _is_program(path: Path) -> bool:
    """An interpreter, which differs between machines."""
    return path.parent.name == "bin" and not path.suffix


def _used_by(path: Path, imported: bool, folders: list[Path]) -> Iterator[tuple[Path, bool]]:
    """Other files, each with whether it is imported."""
    folders = [path.parent, *folders]
    if path.suffix in (".sh", ".bash"):
        words = re.split(r"""[\s"']+""", _meaning(path, imported).decode(errors="replace"))
        yield from ((each, False) for each in named_files(filter(None, words), folders))
    tree = _tree(path.read_bytes(), imported) if path.suffix == ".py" else None
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Import | ast.ImportFrom):
            package, level = getattr(node, "module", None), getattr(node, "level", 0)
            homes = list(path.parents[level - 1 : level]) if level else folders
            names = [f"{package}.{alias.name}" if package else alias.name for alias in node.names]
            yield from ((each, True) for name in names for each in module_files(name, homes))
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value.endswith(OPENED_BY_CODE):
            yield from ((each, False) for each in named_files([node.value], folders))


def file_digests(entries: Iterable[Path], imported: bool, folder: Path) -> dict[str, str]:
    """Of these files and all that they import or name, by their paths from the first. They run in `folder`."""
    waiting = [(Path(os.path.abspath(path)), imported) for path in entries]
    base, found = waiting[0][0].parent if waiting else folder, dict[str, str]()
    while waiting and len(found) < MOST_FILES:
        path, is_imported = waiting.pop(0)
        if (label := os.path.relpath(path, base)) not in found and os.path.isfile(path) and os.access(path, os.R_OK):
            found[label] = hashlib.sha256(_meaning(path, is_imported)).hexdigest()[:16]
            waiting += _used_by(path, is_imported, [base, folder])
    return found
