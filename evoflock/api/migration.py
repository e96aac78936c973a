"""Migrations for going on with a run folder of format 1."""

from collections import deque
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from evoflock.api.assembly.assembled import Assembled
from evoflock.api.spec import merged
from evoflock.objectives.reference import Reference
from evoflock.search.errors import InputError, Question
from evoflock.search.store.records import Header

T = TypeVar("T")

MOST_READINGS = 40
NOTE = (
    "This run began with evoflock 0.1. Its trials are kept, but new ones may differ from those that 0.1 would have "
    "tried, since the algorithms have changed."
)
OTHER_READING = (
    "Its data is read as it was then, with {}. A new run would read it otherwise, or ask, and its score may be lower "
    "and truer."
)


def as_it_was_read(
    settings: Mapping[str, Any], fingerprint: str | None, make: Callable[[Mapping[str, Any]], tuple[T, Assembled]]
) -> tuple[T, dict[str, Any]]:
    """`make(settings)`, with what release 0.1 took for granted of the data found again by the data's fingerprint.

    Gives the keys of `[data]` that this took, too.
    """
    waiting, first = deque[dict[str, Any]]([{}]), list[tuple[T, dict[str, Any]] | InputError]()
    for _ in range(MOST_READINGS):
        if not waiting:
            break
        keys = waiting.popleft()
        try:
            made, assembled = make(merged(settings, {"data": keys}))
        except Question as question:
            # The last answer is the one that takes the data at face value.
            waiting.extendleft(keys | answer.settings for answer in question.answers)
            continue
        except InputError as error:
            first.append(error)
            continue
        if assembled.data_fingerprint == fingerprint:
            return made, keys
        first.append((made, keys))
        waiting.extend(keys | other for other in assembled.other_readings if not other.keys() & keys.keys() - {"keep"})
    as_now = first[0] if first else InputError("The data cannot be read as it was when the run began.")
    if isinstance(as_now, InputError):
        raise as_now
    return as_now


def changed_bytes(header: Header, code: Mapping[str, Reference], scripts: list[Reference]) -> list[str]:
    """Format 1 has a digest of each file's bytes."""
    before = [(header.code.get(role), reference) for role, reference in code.items()]
    before += [(header.identity.get(f"the script {script.path.name}"), script) for script in scripts]
    return [str(reference.path) for digest, reference in before if digest not in (None, reference.digest())]


def with_lists(written: Any) -> Any:
    """A setting as format 1 has it, where a tuple is a list."""
    if isinstance(written, list):
        return [with_lists(part) for part in written]
    if isinstance(written, dict):
        return (
            with_lists(written["tuple"])
            if "tuple" in written
            else {key: with_lists(part) for key, part in written.items()}
        )
    return written
