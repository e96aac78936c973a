"""Any Python value as plain data, which is how a choice travels and is kept.

Text, numbers, booleans, None and lists stand for themselves. A tuple is {"tuple": [...]}, a dict is
{"dict": [[key, value], ...]}, and anything else is {"object": its name}. TOML has no null, so a spec writes None
as {"none": true}.
"""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

LONGEST_NAME = 200
_PARTICULAR = re.compile(r" at 0x[0-9a-fA-F]+|_evoflock_[0-9a-f]+\.|__main__\.")
"""What differs in a repr from one process to the next."""
_NONE = {"none": True}


class Unsaved(str):
    """The name of an object, which is all that a run folder holds of it."""

    def __repr__(self) -> str:
        return str(self)


def _name(value: Any) -> str:
    if isinstance(value, set | frozenset):
        return "{" + ", ".join(sorted(map(_name, value))) + "}"
    name = getattr(value, "__qualname__", None)
    return name if isinstance(name, str) else " ".join(_PARTICULAR.sub("", repr(value)).split())[:LONGEST_NAME]


def form_of(value: Any) -> Any:
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        return value.item()
    # By exact type: a member of an enum is an int or a str too.
    if value is None or type(value) in (str, bool, int, float):
        return value
    if type(value) is list:
        return [form_of(part) for part in value]
    if type(value) is tuple:
        return {"tuple": [form_of(part) for part in value]}
    if type(value) is dict:
        return {"dict": [[form_of(key), form_of(part)] for key, part in value.items()]}
    return {"object": _name(value)}


def value_of(form: Any) -> Any:
    """From a form, or from a spec's way to write it. An object comes back as its `Unsaved` name."""
    match form:
        case list():
            return [value_of(part) for part in form]
        case {"none": True, **rest} if not rest:
            return None
        case {"tuple": list(parts), **rest} if not rest:
            return tuple(map(value_of, parts))
        case {"dict": list(pairs), **rest} if not rest:
            return {value_of(key): value_of(part) for key, part in pairs}
        case {"float": str(text), **rest} if not rest:
            return float(text)
        case {"object": str(name), **rest} if not rest:
            return Unsaved(name)
    return form


def has_object(form: Any) -> bool:
    if isinstance(form, Mapping):
        return isinstance(form.get("object"), str) or any(map(has_object, form.values()))
    return isinstance(form, list) and any(map(has_object, form))


def for_spec(form: Any) -> Any:
    if isinstance(form, Mapping):
        return {key: for_spec(part) for key, part in form.items()}
    return [for_spec(part) for part in form] if isinstance(form, list) else _NONE if form is None else form


def for_strict_json(form: Any) -> Any:
    """With {"float": "inf"} and its like, since JSON has only finite numbers."""
    if isinstance(form, Mapping):
        return {key: for_strict_json(part) for key, part in form.items()}
    if isinstance(form, list):
        return [for_strict_json(part) for part in form]
    return {"float": repr(form)} if isinstance(form, float) and not math.isfinite(form) else form


def as_json(form: Any) -> Any:
    """The nearest JSON value, for people and other programs to read."""
    if not isinstance(form, list | dict):
        return form
    match form:
        case list(parts) | {"tuple": parts}:
            return [as_json(part) for part in parts]
        case {"dict": pairs}:
            return {str(as_json(key)): as_json(part) for key, part in pairs}
        case {"object": name}:
            return name
    return form


def own_copy(value: Any) -> Any:
    """With lists and dicts of its own, so that code which changes it cannot change the search."""
    if type(value) is dict:
        return {key: own_copy(part) for key, part in value.items()}
    return [own_copy(part) for part in value] if type(value) is list else value
