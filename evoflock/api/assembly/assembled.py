"""An objective together with what building it settled."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evoflock.api.spec import Spec
from evoflock.search.errors import InputError
from evoflock.search.objective import Objective
from evoflock.search.space.forms import has_object
from evoflock.search.space.parameters import Parameter


@dataclass(frozen=True)
class Assembled:
    objective: Objective
    settled: dict[str, Any]
    """The parts of the spec that it filled in."""
    default_strategy: str | None = None
    """Its own, in place of what `auto` would choose."""
    defaults: dict[str, Any] = field(default_factory=dict)
    """Its own `budget` and `strategy` table, where it has any, and under `stints` further keys for such strategies."""
    cheap: bool = False
    """A generation takes about as long as a message to a worker."""
    stack: int = 1
    """About how many candidates fill a task."""
    spread: Callable[[int, int | None], dict[str, Any]] | None = None
    """Tells a model its workers and the most candidates of a stack. Gives the tables of the spec that this changes."""
    keeps_files: bool = False
    """Each trial has a folder of its own."""
    scripts: Sequence[Path] = ()
    """The user's source files that the spec does not name as FILE.py:NAME."""
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    """As the user gave them, with the objects of their choices."""
    notes: list[str] = field(default_factory=list)
    source: Any = None
    """The data as it was given."""
    data_summary: dict[str, Any] | None = None
    data_fingerprint: str | None = None
    other_readings: Sequence[dict[str, Any]] = ()


def refuse(spec: Spec, keys: tuple[str, ...], what: str) -> None:
    for key in keys:
        if getattr(spec, key):
            raise InputError(f'The setting "{key}" does not apply to {what}.')


def lacks_objects(parameter: Any) -> bool:
    """Whether it comes from spec.toml, which has only the names of a choice's objects."""
    return isinstance(parameter, list | dict) and has_object(parameter)


def refuse_unsaved(space: Mapping[str, Any]) -> None:
    if names := [name for name, parameter in space.items() if lacks_objects(parameter)]:
        raise InputError(
            f"space.{names[0]} has Python objects, of which a run folder holds only the names. "
            "Pass the space again, as space=..."
        )
