"""An objective together with what building it settled."""

from dataclasses import dataclass, field
from typing import Any

from evoflock.api.spec import Spec
from evoflock.search.errors import InputError
from evoflock.search.objective import Objective


@dataclass(frozen=True)
class Built:
    objective: Objective
    settled: dict[str, Any]
    """The parts of the spec that it filled in."""
    default_strategy: str
    notes: list[str] = field(default_factory=list)
    data_summary: dict[str, Any] | None = None
    data_fingerprint: str | None = None


def refuse(spec: Spec, keys: tuple[str, ...], what: str) -> None:
    for key in keys:
        if getattr(spec, key):
            raise InputError(f'The setting "{key}" does not apply to {what}.')
