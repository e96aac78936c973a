"""Builds the objective that a spec asks for."""

from dataclasses import dataclass, field
from typing import Any

from evoflock.api.spec import Spec
from evoflock.models import MODELS, SEARCHES
from evoflock.models.own.function import Function
from evoflock.search.errors import InputError
from evoflock.search.objective import Objective, Score
from evoflock.search.settings import Settings
from evoflock.search.space import Named, Space, Vector
from evoflock.search.usercode import Reference


@dataclass(frozen=True)
class Built:
    objective: Objective
    settled: dict[str, Any]
    """The parts of the spec that it filled in."""
    default_strategy: str
    notes: list[str] = field(default_factory=list)
    data_summary: dict[str, Any] | None = None
    data_fingerprint: str | None = None


class VectorSettings(Settings):
    size: int
    low: float | list[float]
    high: float | list[float]


def _refuse(spec: Spec, keys: tuple[str, ...], what: str) -> None:
    for key in keys:
        if getattr(spec, key):
            raise InputError(f'The setting "{key}" does not apply to {what}.')


def _model(spec: Spec) -> Built:
    _refuse(spec, ("direction", "batch", "vector"), "a model")
    search = spec.search or "architecture"
    objective = SEARCHES.load(search).build(MODELS.load(str(spec.model)), spec)
    data = objective.problem.data
    settled = {"search": search} | objective.tables()
    return Built(objective, settled, objective.default_strategy, data.notes, data.summary, data.fingerprint)


def _space(spec: Spec, reference: Reference | None) -> Space:
    if spec.vector:
        _refuse(spec, ("space",), "a vector")
        return Vector(**vars(VectorSettings.parse(spec.vector, "vector")))
    given = spec.space or (reference and getattr(reference.module(), "space", None))
    if not given:
        raise InputError("The objective needs a space: a [space] or [vector] table, or a `space` in its file.")
    return given if isinstance(given, Vector) else Named(given)


def _function(spec: Spec) -> Built:
    _refuse(spec, ("search", "data", "training"), "your own objective")
    reference = Reference.parse(spec.objective)
    function = reference.load() if reference else spec.objective
    if not callable(function):
        raise InputError(f"The objective is a function or FILE.py:FUNCTION, but it is {spec.objective!r}.")
    space, direction = _space(spec, reference), spec.direction or "minimize"
    objective = Function(function, space, (Score("score", direction == "maximize"),), bool(spec.batch))
    vector = isinstance(space, Vector)
    settled = {
        "direction": direction,
        "batch": objective.batched,
        "vector" if vector else "space": space.to_spec(),
    }
    return Built(objective, settled, "de" if vector else "tpe")


def build_objective(spec: Spec) -> Built:
    if (spec.model is None) == (spec.objective is None):
        raise InputError("Give either a model (see `evoflock list`) or your own objective, and not both.")
    return _function(spec) if spec.model is None else _model(spec)
