"""How a run ends badly, and how that is worded."""

import errno
import json
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple


class InputError(ValueError):
    """The user's spec, data or arguments are wrong. The command line exits with 2."""


class RunError(RuntimeError):
    """A run started and could not go on. The command line exits with 1."""


def is_full_disk(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def printable(text: str) -> str:
    """A message may hold bytes that were not UTF-8, as Python keeps them, which no file or terminal would take."""
    return text.encode(errors="backslashreplace").decode()


def suggest(name: str, known: Iterable[str]) -> str:
    """The sentence that follows "there is no such name": the likeliest meant, or the choices."""
    names = {str(option).casefold(): str(option) for option in known}
    if close := get_close_matches(name.casefold(), names, n=1):
        return f'Did you mean "{names[close[0]]}"?'
    shown = list(names.values())
    return f"Choose from: {', '.join(shown[:30])}{', ...' if len(shown) > 30 else ''}."


class Answer(NamedTuple):
    condition: str
    settings: dict[str, Any]
    """Keys of `[data]`."""


def _as_toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_as_toml(key)} = {_as_toml(each)}" for key, each in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


class Question(InputError):
    """What the data cannot settle, asked before any training. Its message gives the setting for each answer."""

    def __init__(self, doubt: str, *answers: Answer) -> None:
        self.answers = answers
        lines = [
            f"  If {condition}: " + " and ".join(f"data.{key} = {_as_toml(value)}" for key, value in settings.items())
            for condition, settings in answers
        ]
        how = ["Such a setting goes in the spec, after --set, or in Python into data={...}."] if answers else []
        super().__init__("\n".join([doubt, *lines, *how]))
