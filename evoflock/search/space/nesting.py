"""Parameters in groups. Inside a search each has one name, its path with dots; the user's code gets them nested."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from evoflock.search.errors import InputError
from evoflock.search.space.parameters import Choice, Float, Int

Paths: TypeAlias = Mapping[str, tuple[str, ...]]


def _is_group(given: Any) -> bool:
    """As against the table of one range or choice."""
    if not isinstance(given, Mapping) or isinstance(given.get("options"), list | tuple):
        return False
    return any(
        isinstance(part, Float | Int | Choice | Mapping | list | range) for key, part in given.items() if key != "when"
    )


def _leaves(space: Mapping[str, Any], above: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    for name, given in space.items():
        if not isinstance(name, str):
            raise InputError(f"A parameter's name is text, but one is {name!r}.")
        yield from _leaves(given, (*above, name)) if _is_group(given) else [((*above, name), given)]


def flattened(space: Mapping[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for path, given in _leaves(space):
        if (name := ".".join(path)) in flat:
            raise InputError(f'Two parameters have the name "{name}".')
        flat[name] = given
    return flat


def paths_in(space: Mapping[str, Any]) -> Paths:
    """Of the parameters that lie in a group."""
    return {".".join(path): path for path, _ in _leaves(space) if path[1:]}


def nested(point: dict[str, Any], paths: Paths) -> dict[str, Any]:
    if not paths:
        return point
    groups: dict[str, Any] = {}
    for name, value in point.items():
        *above, last = paths.get(name, (name,))
        group = groups
        for key in above:
            group = group.setdefault(key, {})
        group[last] = value
    return groups


def by_dotted_name(point: Mapping[str, Any], paths: Paths, above: tuple[str, ...] = ()) -> dict[str, Any]:
    """Undoes `nested`. A point may have dotted names already."""
    flat: dict[str, Any] = {}
    for name, value in point.items():
        here = (*above, name)
        if isinstance(value, Mapping) and any(path[: len(here)] == here != path for path in paths.values()):
            flat |= by_dotted_name(value, paths, here)
        else:
            flat[".".join(here) if above else name] = value
    return flat
