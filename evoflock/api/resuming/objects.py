"""Digests of a function in memory: its code, and the user's functions, classes and values that it reaches."""

import dis
import hashlib
import inspect
import os
import re
import sys
import time
from argparse import Namespace
from bisect import bisect_left
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from functools import partial
from itertools import islice
from pathlib import Path, PurePath
from tempfile import gettempdir
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from evoflock.api.resuming.files import instructions_of, module_files, named_files, texts_read
from evoflock.cluster.shipping import is_users

MOST_ITEMS, MOST_VALUES, MOST_BYTES = 10_000, 100_000, 2**26
"""Of a longer list only the start is looked at, of one object so many values in all, and of a larger array a sample."""
DEEPEST, MOST_FIELDS, NAMED_LEVELS = 32, 100, 2
"""The fields of a small object have digests of their own, so that one which trials change does not hide the others."""
_NUMERICAL = re.compile(r"sklearn|scipy|torch\.(nn|utils\.data)")
"""Libraries whose objects count by their public fields. Others, such as a logger, count by their class."""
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


def _code_text(code: CodeType) -> str:
    """Without line numbers, docstrings, local names, or where the instructions lie."""
    parts = []
    kept = [each for each in dis.get_instructions(code) if each.opname not in _LAYOUT]
    offsets = [each.offset for each in kept]
    for each in kept:
        value = each.argval
        if each.opcode in dis.haslocal:
            value = each.arg
        elif each.opcode in dis.hasjrel:
            value = bisect_left(offsets, value)
        elif isinstance(value, CodeType):
            value = _code_text(value)
        parts.append((each.opname, sorted(map(repr, value)) if isinstance(value, frozenset) else value))
    return repr(parts)


def _array_text(array: np.ndarray) -> str:
    sample = array.ravel()[:: 1 + array.nbytes // MOST_BYTES]
    content = repr(sample[:MOST_ITEMS].tolist()).encode() if array.dtype.hasobject else sample.tobytes()
    return f"{array.shape} {hashlib.sha256(content).hexdigest()}"


def _plain_text(value: Any) -> str | None:
    """Of a value that holds no others. None for one that may."""
    if isinstance(value, float) and 0 <= time.time() - value < 1e7:
        return "when the program began"
    if isinstance(value, str | PurePath) and os.path.dirname(value) == gettempdir() and os.path.isdir(value):
        return "a temporary folder"
    if value is None or isinstance(value, str | bytes | int | float | complex | range | np.generic | PurePath | Enum):
        return repr(value)
    if isinstance(value, np.ndarray):
        return _array_text(value)
    if type(value).__module__.startswith("pandas") and hasattr(value, "iloc"):
        columns = [column for _, column in value.items()] if value.ndim == 2 else [value]
        return repr([_array_text(np.asarray(column)) for column in columns[:MOST_ITEMS]])
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        return _array_text(value.detach().flatten()[:: 1 + value.numel() // MOST_BYTES].float().numpy(force=True))
    return None


def _fields(value: Any) -> Mapping[Any, Any] | None:
    """The parts of an object by name, if it has such."""
    if isinstance(value, dict):
        return value
    if isinstance(value, partial):
        return {"function": value.func, "arguments": value.args} | value.keywords
    if isinstance(value, MethodType):
        return {"function": value.__func__, "self": value.__self__}
    if isinstance(value, type | Enum | list | tuple | set | frozenset) or inspect.isroutine(value):
        return None
    if callable(getattr(type(value), "get_params", None)):
        return dict(value.get_params(deep=False))
    slots = [name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ())]
    fields = {name: getattr(value, name, None) for name in slots} | getattr(value, "__dict__", {})
    if _is_users(type(value)) or isinstance(value, SimpleNamespace | Namespace):
        return fields
    if _NUMERICAL.match(type(value).__module__):
        return {name: fields[name] for name in fields if name in ("_parameters", "_modules") or name[0] != "_"}
    return None


def _code_of(value: Any) -> Any:
    """What a class is made of, or the function inside a wrapper."""
    if isinstance(value, type) and _is_users(value):
        own = {name: each for name, each in vars(value).items() if callable(each) or not name.startswith("_")}
        return value.__qualname__, own, value.__bases__
    wrapped = (inspect.getattr_static(value, name, None) for name in ("__wrapped__", "func", "pyfunc"))
    inner = getattr(value, "fget", None) if isinstance(value, property) else next(filter(callable, wrapped), None)
    name = value.__qualname__ if isinstance(value, type) or inspect.isfunction(value) else type(value).__qualname__
    return getattr(value, "__name__", name) if inspect.isbuiltin(value) or isinstance(value, np.ufunc) else name, inner


class Reached:
    """What some objects reach: a digest for each, by the name under which the code knows it."""

    def __init__(self) -> None:
        self.digests: dict[str, str] = {}
        self.homes: dict[str, str] = {}
        """The name of the file that each is from, if it has one."""
        self.files: list[Path] = []
        """Those that the code opens, or imports only when it runs."""
        self.attributes: set[str] = set()
        """The names that the code looks up on any object."""
        self._waiting: deque[tuple[str, Any, str, int]] = deque()
        self._holders: list[tuple[str, Any, str]] = []
        """Modules and namespaces, of which only the attributes in use count."""
        self._seen: dict[int, Any] = {}
        self._values_left = 0

    def add(self, name: str, value: Any) -> None:
        self._waiting.append((name, value, "", 0))
        while self._waiting:
            self._digest(*self._waiting.popleft())
            for holder, namespace, home in () if self._waiting else self._holders:
                used = {f"{holder}.{key}": each for key, each in vars(namespace).items() if key in self.attributes}
                self._waiting += [(key, used[key], home, 0) for key in sorted(used.keys() - self.digests.keys())]

    def _digest(self, name: str, value: Any, home: str, level: int) -> None:
        if name in self.digests:
            return
        home = value.__code__.co_filename if isinstance(value, FunctionType) else home
        self.homes[name] = os.path.basename(home) if os.path.isfile(home) and "ipykernel" not in home else ""
        self._seen, self._values_left, text = {}, MOST_VALUES, ""
        if isinstance(value, ModuleType | SimpleNamespace | Namespace):
            counts = not isinstance(value, ModuleType) or _is_users(value)
            if counts and all(value is not holder for _, holder, _ in self._holders):
                self._holders.append((name, value, getattr(value, "__file__", None) or home))
        elif level < NAMED_LEVELS and 0 < len(fields := _fields(value) or {}) <= MOST_FIELDS:
            self._waiting += [(f"{name}.{key}", each, home, level + 1) for key, each in fields.items()]
            if _is_users(type(value)):
                self._waiting.append((type(value).__qualname__, type(value), home, 0))
            text = self._text((type(value).__qualname__, set(fields)), 0)
        else:
            text = self._text(value, 0)
        self.digests[name] = hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]

    def _function_text(self, function: FunctionType, depth: int) -> str:
        code = function.__code__
        instructions = list(instructions_of(code))
        self.attributes |= {each.argval for each in instructions if each.opname in ("LOAD_ATTR", "LOAD_METHOD")}
        used = {each.argval for each in instructions if each.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        values = {name: function.__globals__[name] for name in used & function.__globals__.keys()}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):
                values[name] = cell.cell_contents
        for name in sorted(values):
            # Two files may each have a "scale" or a "build".
            shared = self.homes.get(name, "") not in ("", os.path.basename(code.co_filename))
            label = f"{function.__name__}.{name}" if shared and not callable(values[name]) else name
            self._waiting.append((label, values[name], code.co_filename, 0))
        folders = [Path(code.co_filename).absolute().parent, Path.cwd()]
        self.files += named_files(texts_read(code), folders)
        for each in instructions:
            if each.opname == "IMPORT_NAME" and each.argval:
                self.files += module_files(each.argval, folders)
        return _code_text(code) + self._text((function.__defaults__, function.__kwdefaults__), depth)

    def _text(self, value: Any, depth: int) -> str:
        self._values_left -= 1
        if isinstance(value, str | PurePath) and depth < 3 and os.path.splitext(value)[1]:
            self.files += named_files([str(value)], [Path.cwd()])
        if (plain := _plain_text(value)) is not None:
            return plain
        # Tuples are passed over here, since equal ones may or may not be one object.
        if depth > DEEPEST or self._values_left < 0 or (id(value) in self._seen and not isinstance(value, tuple)):
            return "..."
        self._seen[id(value)] = value
        if isinstance(value, FunctionType) and _is_users(value):
            return self._function_text(value, depth + 1)
        if isinstance(value, dict | list | tuple | set | frozenset):
            items = islice(value.items() if isinstance(value, dict) else value, MOST_ITEMS)
            texts = [self._text(item, depth + 1) for item in items if self._values_left > 0]
            return f"{len(value)}[{', '.join(texts if isinstance(value, list | tuple) else sorted(texts))}]"
        fields = _fields(value)
        return self._text(_code_of(value) if fields is None else (type(value), fields), depth + 1)
