"""The two ways in which a run ends badly."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The user's spec, data or arguments are wrong. The command line exits with 2."""


class RunError(RuntimeError):
    """A run started and could not go on. The command line exits with 1."""


def suggest(name: str, known: Iterable[str]) -> str:
    """The sentence that follows "there is no such name": the likeliest meant, or the choices."""
    names = {str(option).casefold(): str(option) for option in known}
    if close := get_close_matches(name.casefold(), names, n=1):
        return f'Did you mean "{names[close[0]]}"?'
    shown = list(names.values())
    return f"Choose from: {', '.join(shown[:30])}{', ...' if len(shown) > 30 else ''}."
