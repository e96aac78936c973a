"""Digests of the user's files that change with what they do, and not with comments or layout."""

import ast
import dis
import hashlib
import json
import os
import re
import sys
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from types import CodeType

import yaml

from evoflock.cluster.shipping import is_users

MOST_FILES, LARGEST_READ = 500, 2**28
"""A larger file counts by its size."""
_CONFIGURATION = (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf")
_WITH_COMMENTS = (".sh", ".bash", ".r", ".jl", ".ini", ".cfg", ".conf")
_WRITES = re.compile(r"[wax][bt+]*|write_\w+|to_\w+|save\w*|dump|FileHandler|basicConfig")
"""A mode or a function that, next to a file's name, shows it to be an output."""
_PARSERS = {".json": json.loads, ".toml": tomllib.loads, ".yaml": yaml.safe_load, ".yml": yaml.safe_load}
_OURS = Path(__file__).parents[2]


class _WithoutProse(ast.NodeTransformer):
    def __init__(self, imported: bool) -> None:
        self._imported = imported

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def generic_visit(self, node: ast.AST) -> ast.AST:
        """A body that loses all its statements must still compile."""
        super().generic_visit(node)
        if getattr(node, "body", None) == []:
            vars(node)["body"] = [ast.Pass()]
        return node

    def visit_If(self, node: ast.If) -> ast.AST | None:
        """What a file does as a script is no part of what it does when imported."""
        as_script = ast.unparse(node.test) == "__name__ == '__main__'" and not node.orelse
        return None if as_script and self._imported else self.generic_visit(node)


@lru_cache(maxsize=MOST_FILES)
def _tree(source: bytes, imported: bool) -> ast.Module | None:
    try:
        return ast.fix_missing_locations(_WithoutProse(imported).visit(ast.parse(source)))  # type: ignore[no-any-return]
    except (SyntaxError, ValueError):
        return None


def _language(path: Path) -> str:
    """A file's suffix, or for a script without one, the suffix that its first line calls for."""
    if path.suffix:
        return path.suffix.lower()
    with path.open("rb") as file:
        first = file.readline(200)
    return ".py" if re.match(rb"#!.*python", first) else ".sh" if first.startswith(b"#!") else ""


def _meaning(path: Path, imported: bool) -> bytes:
    if path.stat().st_size > LARGEST_READ:
        return str(path.stat().st_size).encode()
    content, kind = path.read_bytes(), _language(path)
    if kind == ".py" and (tree := _tree(content, imported)):
        return ast.unparse(tree).encode(errors="backslashreplace")
    if kind in _WITH_COMMENTS:
        lines = (re.sub(rb"""^#(?!!).*|\s+#[^"']*$""", b"", line.strip()) for line in content.splitlines())
        return b"\n".join(filter(None, lines))
    if kind in _PARSERS and len(content) < 1e6:
        with suppress(ValueError, TypeError, yaml.YAMLError):
            return json.dumps(_PARSERS[kind](content.decode("utf-8-sig")), sort_keys=True, default=str).encode()
    return content


def instructions_of(code: CodeType) -> Iterator[dis.Instruction]:
    """With those of the functions inside it."""
    inner = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    yield from dis.get_instructions(code)
    yield from (instruction for each in inner for instruction in instructions_of(each))


def texts_read(code: CodeType) -> list[str]:
    """Its text constants, but for those that it seems to write to."""
    named = [each for each in instructions_of(code) if isinstance(each.argval, str)]
    texts, written = [], set()
    for at, each in enumerate(named):
        if each.opname == "LOAD_CONST":
            texts.append(each.argval)
            if any(_WRITES.fullmatch(near.argval) for near in named[max(0, at - 1) : at + 2]):
                written.add(each.argval)
    return [text for text in texts if text not in written]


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


def named_files(texts: Iterable[str], folders: list[Path]) -> Iterator[Path]:
    """The files in texts such as "train.py", "--config=a.yaml", "$HERE/a.py" and "python -m package.module"."""
    before = ""
    for text in texts:
        for word in dict.fromkeys([text, *re.split(r"""[\s"'=,\[\]]+""", text)]) if len(text) < 1e5 else ():
            if before == "-m":
                yield from module_files(f"{word}.__main__", folders)
            paths = (folder / re.sub(r"^(\$\w+|.*[)}])/", "", word) for folder in folders)
            yield from (path for path in paths if os.path.isfile(path) and is_users(path) and not _is_program(path))
            before = word


def named_folders(texts: Iterable[str], folders: list[Path]) -> list[Path]:
    names = dict.fromkeys(text for text in texts if text.strip("./"))
    return [folder / name for name in names for folder in folders if os.path.isdir(folder / name)]


def configurations(folders: Iterable[Path]) -> Iterator[Path]:
    return (path for folder in folders for path in sorted(folder.glob("*")) if path.suffix in _CONFIGURATION)


def _is_program(path: Path) -> bool:
    """An interpreter, which differs between machines."""
    return path.parent.name == "bin" and not (os.access(path, os.R_OK) and _language(path) in (".py", ".sh"))


def _used_by(path: Path, imported: bool, folders: list[Path]) -> Iterator[tuple[Path, bool]]:
    """Other files, each with whether it is imported."""
    folders, kind = [path.parent, *folders], _language(path)
    if kind in (".sh", ".bash", *_CONFIGURATION):
        named = named_files([_meaning(path, imported).decode(errors="replace")], folders)
        yield from ((each, False) for each in named if kind not in _CONFIGURATION or each.suffix in _CONFIGURATION)
    if kind != ".py" or not (tree := _tree(path.read_bytes(), imported)):
        return
    with suppress(SyntaxError, ValueError):
        texts = texts_read(compile(tree, path, "exec"))
        folders += named_folders(texts, folders)
        yield from ((each, False) for each in named_files(texts, folders))
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            package, level = getattr(node, "module", None), getattr(node, "level", 0)
            homes = list(path.parents[level - 1 : level]) if level else folders
            names = [f"{package}.{alias.name}" if package else alias.name for alias in node.names]
            yield from ((each, True) for name in names for each in module_files(name, homes))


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
