"""Digests of a function in memory: its code, and the user's functions, classes and values that it reaches."""

import dis
import hashlib
import inspect
import os
import sys
from argparse import Namespace
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import Enum
from functools import partial
from itertools import islice
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from evoflock.api.resuming.files import OPENED_BY_CODE, module_files, named_files
from evoflock.cluster.shipping import is_users

MOST_ITEMS, DEEPEST, MOST_BYTES = 10_000, 8, 2**26
"""Of a longer list only the start is looked at, and of a larger array a sample."""
_LAYOUT = ("NOP", "RESUME", "EXTENDED_ARG", "CACHE", "NOT_TAKEN")


def _is_users(thing: Any) -> bool:
    """Whether a function, class or module was written by the user, in a file or a notebook."""
    if isinstance(thing, FunctionType):
        file = thing.__code__.co_filename
        return is_users(file) and not file.startswith("<frozen") and not str(thing.__module__).startswith("evoflock.")
    module = thing if isinstance(thing, ModuleType) else sys.modules.get(thing.__module__)
    name, path = getattr(module, "__name__", "__main__"), getattr(module, "__file__", None)
    if name == "__main__" or name.startswith("_evoflock_"):
        return True
    return isinstance(path, str) and is_users(path) and name.partition(".")[0] != "evoflock"


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    for each in dis.get_instructions(code):
        yield each
        if isinstance(each.argval, CodeType):
            yield from _instructions(each.argval)


def _code_text(code: CodeType) -> str:
    """Without line numbers, docstrings, or where the instructions lie."""
    parts = []
    kept = [each for each in dis.get_instructions(code) if each.opname not in _LAYOUT]
    offsets = [each.offset for each in kept]
    for each in kept:
        value = each.argval
        if each.opcode in dis.hasjrel:
            value = bisect_left(offsets, value)
        elif isinstance(value, CodeType):
            value = _code_text(value)
        parts.append((each.opname, sorted(map(repr, value)) if isinstance(value, frozenset) else value))
    return repr(parts)


def _array_text(array: np.ndarray) -> str:
    sample = array.ravel()[:: 1 + array.nbytes // MOST_BYTES]
    content = repr(sample[:MOST_ITEMS].tolist()).encode() if array.dtype.hasobject else sample.tobytes()
    return f"{array.shape} {hashlib.sha256(content).hexdigest()}"


class Reached:
    """What some objects reach: a digest for each, by the name under which the code knows it."""

    def __init__(self) -> None:
        self.digests: dict[str, str] = {}
        self.homes: dict[str, str] = {}
        """The name of the file that each is from, if it has one."""
        self.files: list[Path] = []
        """Those that the code opens, or imports only when it runs."""
        self._within: list[int] = []

    def add(self, name: str, value: Any, attributes: frozenset[str] = frozenset(), home: str = "") -> None:
        """`attributes` are the names that the code which uses this value looks up."""
        if isinstance(value, ModuleType):
            for attribute in (
                sorted(attributes & vars(value).keys()) if _is_users(value) and name.count(".") < DEEPEST else ()
            ):
                self.add(f"{name}.{attribute}", vars(value)[attribute], attributes, getattr(value, "__file__", ""))
        elif name not in self.digests:
            self.digests[name] = ""
            home = value.__code__.co_filename if isinstance(value, FunctionType) else home
            self.homes[name] = os.path.basename(home) if os.path.isfile(home) and "ipykernel" not in home else ""
            text = self._text(value, attributes).encode(errors="backslashreplace")
            self.digests[name] = hashlib.sha256(text).hexdigest()[:16]

    def _function_text(self, function: FunctionType) -> str:
        code = function.__code__
        instructions = list(_instructions(code))
        attributes = frozenset(each.argval for each in instructions if each.opname in ("LOAD_ATTR", "LOAD_METHOD"))
        used = {each.argval for each in instructions if each.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        values = {name: function.__globals__[name] for name in used & function.__globals__.keys()}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):
                values[name] = cell.cell_contents
        for name in sorted(values):
            # Two files may each have a "scale" or a "build".
            shared = self.homes.get(name, "") not in ("", os.path.basename(code.co_filename))
            label = f"{function.__name__}.{name}" if shared and not callable(values[name]) else name
            self.add(label, values[name], attributes, code.co_filename)
        folders = [Path(code.co_filename).absolute().parent, Path.cwd()]
        for each in instructions:
            if each.opname == "IMPORT_NAME" and each.argval:
                self.files += module_files(each.argval, folders)
            elif each.opname == "LOAD_CONST" and isinstance(each.argval, str) and each.argval.endswith(OPENED_BY_CODE):
                self.files += named_files([each.argval], folders)
        return _code_text(code) + self._text((function.__defaults__, function.__kwdefaults__), attributes)

    def _parts(self, value: Any, attributes: frozenset[str]) -> Any:
        """What decides the behaviour of an object that is made of others."""
        if isinstance(value, partial):
            return value.func, value.args, value.keywords
        if isinstance(value, MethodType):
            return value.__func__, value.__self__
        if isinstance(value, staticmethod | classmethod | property):
            return getattr(value, "__func__", None) or getattr(value, "fget", None)
        if isinstance(value, type) or inspect.isroutine(value):
            methods = vars(value).items() if isinstance(value, type) and _is_users(value) else ()
            own = {name: each for name, each in methods if callable(each) or not name.startswith("_")}
            return getattr(value, "__qualname__", ""), own, getattr(value, "__wrapped__", None)
        if callable(getattr(type(value), "get_params", None)):
            return type(value), value.get_params(deep=False)
        if _is_users(type(value)) or isinstance(value, SimpleNamespace | Namespace):
            fields = getattr(value, "__dict__", {})
            is_settings = isinstance(value, SimpleNamespace | Namespace) and attributes & fields.keys()
            return type(value), {name: fields[name] for name in fields if name in attributes} if is_settings else fields
        return type(value), getattr(value, "__dict__", {}).get("__wrapped__")

    def _text(self, value: Any, attributes: frozenset[str]) -> str:
        if value is None or isinstance(
            value, str | bytes | int | float | complex | range | np.generic | PurePath | Enum
        ):
            if isinstance(value, str | PurePath) and str(value).endswith(OPENED_BY_CODE):
                self.files += named_files([str(value)], [Path.cwd()])
            return repr(value)
        if isinstance(value, np.ndarray):
            return _array_text(value)
        if type(value).__module__.startswith("pandas") and hasattr(value, "iloc"):
            columns = [column for _, column in value.items()] if value.ndim == 2 else [value]
            return repr([_array_text(np.asarray(column)) for column in columns[:MOST_ITEMS]])
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            return _array_text(value.detach().flatten()[:: 1 + value.numel() // MOST_BYTES].float().numpy(force=True))
        if id(value) in self._within or len(self._within) > 4 * DEEPEST:
            return "..."
        self._within.append(id(value))
        try:
            return self._whole_text(value, attributes)
        finally:
            self._within.pop()

    def _whole_text(self, value: Any, attributes: frozenset[str]) -> str:
        if isinstance(value, FunctionType) and _is_users(value):
            return self._function_text(value)
        if isinstance(value, dict | list | tuple | set | frozenset):
            items = islice(value.items() if isinstance(value, Mapping) else value, MOST_ITEMS)
            texts = [self._text(item, attributes) for item in items]
            return ", ".join(texts if isinstance(value, list | tuple) else sorted(texts)).join("[]")
        return self._text(self._parts(value, attributes), attributes)
