"""A command line with placeholders. It is split into words first, so a value is never read as syntax."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from evoflock.search.errors import InputError, suggest
from evoflock.search.space.base import Space

OF_THE_TRIAL = ("params", "trial", "seed", "device", "dir", "until")
"""Placeholders that every command has. A parameter of the same name wins."""
_PLACEHOLDER = re.compile(r"\{\{([\w.-]+)\}\}|\{([\w.-]+)(:[^{}\s]*)?\}")
_OPERATOR = re.compile(r"\|\|?|&&?|;|<|\d?>>?(&\d)?")


def _text(value: Any, form: str | None) -> str:
    if form:
        return format(value, form[1:])
    return json.dumps(value, default=str) if isinstance(value, list | tuple | dict) else str(value)


class Template:
    def __init__(self, command: str | Sequence[str], space: Space) -> None:
        try:
            self.argv = shlex.split(command) if isinstance(command, str) else list(command)
        except ValueError as error:
            raise InputError(f"The command cannot be split into words: {error}.") from None
        if not self.argv:
            raise InputError("The command is empty.")
        if isinstance(command, str) and (found := next(filter(_OPERATOR.fullmatch, self.argv), None)):
            raise InputError(f'The command is run without a shell, so "{found}" means nothing. Put it in a script.')
        known = [*(space.names or ()), *OF_THE_TRIAL]
        used = [name for word in self.argv for name in self._names(word)]
        self.used = set(used)
        for name in used:
            if name not in known:
                raise InputError(f"The command has {{{name}}}, which is no parameter. {suggest(name, known)}")
        for name in space.axes() if space.names else ["params"]:
            if name not in used and "params" not in used:
                raise InputError(f"The command never uses {{{name}}}, so searching over it would change nothing.")

    @staticmethod
    def _names(word: str) -> list[str]:
        return [found[2] for found in _PLACEHOLDER.finditer(word) if found[2]]

    def fill(self, values: Mapping[str, Any]) -> list[str]:
        """A parameter that is not in use drops its word, and the option before it if it stands alone."""
        argv: list[str] = []
        for before, word in zip(["", *self.argv], self.argv, strict=False):
            if all(name in values for name in self._names(word)):
                argv.append(_PLACEHOLDER.sub(lambda m: _text(values[m[2]], m[3]) if m[2] else f"{{{m[1]}}}", word))
            elif _PLACEHOLDER.fullmatch(word) and before.startswith("-") and not self._names(before):
                argv.pop()
        return argv
