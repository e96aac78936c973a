"""Migrations for going on with a run folder of format 1."""

from collections import deque
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from evoflock.api.assembly.assembled import Assembled
from evoflock.api.spec import merged
from evoflock.models import metrics
from evoflock.objectives.reference import Reference
from evoflock.search.errors import InputError, Question
from evoflock.search.store.records import Header

T = TypeVar("T")

MOST_READINGS = 100
NOTE = (
    "This run began with evoflock 0.1. Its trials are kept, but new ones may differ from those that 0.1 would have "
    "tried, since the algorithms have changed."
)
OTHER_READING = (
    "Its data is read as it was then, with {}. A new run would read it otherwise, or ask, and its score may be lower "
    "and truer."
)


def _known_of_the_release(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A run's metric shows whether it took its target for a number."""
    by_amounts = settings.get("training", {}).get("metric") in metrics.REGRESSION
    inferred = settings.get("data", {}).get("task") == "auto"
    return {"as_in_first_release": True} | ({"task": "regression"} if by_amounts and inferred else {})


def unwritten(identity: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of `[training]` that a model's run of format 1 lacks, with the values that it had in effect."""
    lacking = "training.folds" in identity and "training.ensemble" not in identity
    return {"ensemble": "single"} if lacking else {}


def as_it_was_asked(settings: Mapping[str, Any], header: Header) -> Mapping[str, Any]:
    """With its settings of then. A run of format 1 whose journal has no points must ask for the same ones again."""
    settings = merged(settings, {"training": unwritten(header.identity)})
    if header.identity.get("model") == "cnn-lstm" and "data.horizon" not in header.identity:
        settings = merged(settings, {"data": {"horizon": None}})
    without_points = header.format == 1 and header.parameters is None and not header.scores[1:]
    return merged(settings, {"strategy": {"as_in_first_release": True}}) if without_points else settings


def as_it_was_read(
    settings: Mapping[str, Any], fingerprint: str | None, make: Callable[[Mapping[str, Any]], tuple[T, Assembled]]
) -> tuple[T, dict[str, Any]]:
    """`make(settings)`, with what release 0.1 took for granted of the data found again by the data's fingerprint.

    Gives the keys of `[data]` that this took, too.
    """
    waiting = deque([{}, _known_of_the_release(settings)])
    tried: list[dict[str, Any]] = []
    unmatched: list[tuple[T, dict[str, Any]]] = []
    errors: list[InputError] = []
    while waiting and len(tried) < MOST_READINGS:
        if (keys := waiting.popleft()) in tried:
            continue
        tried.append(keys)
        try:
            made, assembled = make(merged(settings, {"data": keys}))
        except Question as question:
            # The last answer is the one that takes the data at face value.
            answers = [keys | answer.settings for answer in question.answers]
            waiting.extendleft(answers[-1:])
            waiting.extend(answers[:-1])
            continue
        except InputError as error:
            errors.append(error)
            continue
        if assembled.data_fingerprint == fingerprint:
            return made, keys
        unmatched = unmatched or [(made, keys)]
        waiting.extend(keys | other for other in assembled.other_readings)
    if unmatched:
        return unmatched[0]
    raise errors[0] if errors else InputError("The data cannot be read as it was when the run began.")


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
