"""Builds an objective from the user's own function."""

from evoflock.api.built import Built, refuse
from evoflock.api.spec import Spec
from evoflock.models.own.function import Function
from evoflock.search.errors import InputError
from evoflock.search.objective import Score
from evoflock.search.settings import Settings
from evoflock.search.space import Named, Space, Vector
from evoflock.search.usercode import Reference


class VectorSettings(Settings):
    size: int
    low: float | list[float]
    high: float | list[float]


def _space(spec: Spec, reference: Reference | None) -> Space:
    if spec.vector:
        refuse(spec, ("space",), "a vector")
        return Vector(**vars(VectorSettings.parse(spec.vector, "vector")))
    given = spec.space or (reference and getattr(reference.module(), "space", None))
    if not given:
        raise InputError("The objective needs a space: a [space] or [vector] table, or a `space` in its file.")
    return given if isinstance(given, Vector) else Named(given)


def build_own(spec: Spec) -> Built:
    refuse(spec, ("search", "data", "training"), "your own objective")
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
