"""Elements and numbers as text. Whatever is not already `Markup` is escaped."""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

from markupsafe import Markup, escape

SHOWN_NUMBERS = 8


def join(parts: Iterable[Any]) -> Markup:
    """The parts one after another, without those that are None."""
    return Markup("".join(escape(part) for part in parts if part is not None))


def tag(name: str, /, *children: Any, **attributes: Any) -> Markup:
    """An element. In an attribute's name "_" stands for "-", and one at the end is dropped."""
    given = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(round(value, 2) if isinstance(value, float) else value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{name}{given}>{join(children)}</{name}>")


def number(value: Any, digits: int = 4) -> str:
    """A value as people read it. One that is missing or not finite is "n/a"."""
    if isinstance(value, list | tuple):
        shown = ", ".join(number(part, digits) for part in value[:SHOWN_NUMBERS])
        return f"[{shown}{', ...' if value[SHOWN_NUMBERS:] else ''}]"
    if isinstance(value, bool) or not isinstance(value, Real):
        return "n/a" if value is None else str(value)
    if isinstance(value, Integral):
        return f"{value:,}"
    real = float(value)
    if not math.isfinite(real):
        return "n/a"
    return f"{real:,.0f}" if 10**digits <= abs(real) < 1e9 else f"{real + 0.0:.{digits}g}"


def counted(count: float, noun: str, plural: str = "") -> str:
    return f"{count:,.0f} {noun if count == 1 else plural or noun + 's'}"
