"""Builds an objective from the user's own function or command."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evoflock.api.built import Built, lacks_objects, refuse, refuse_unsaved
from evoflock.api.spec import Spec
from evoflock.objectives.command import Command
from evoflock.objectives.function import Function, trial_parameter
from evoflock.search.errors import InputError
from evoflock.search.objective import Score
from evoflock.search.settings import Settings
from evoflock.search.space import Named, Space, Vector
from evoflock.search.usercode import Reference

COLUMNS = ("trial", "status", "score", "seconds", "worker", "passes")


class VectorSettings(Settings):
    size: int
    low: float | list[float]
    high: float | list[float]


def _space(spec: Spec, reference: Reference | None) -> Space:
    if spec.vector:
        refuse(spec, ("space",), "a vector")
        return Vector(**vars(VectorSettings.parse(spec.vector, "vector")))
    in_file = reference and getattr(reference.module(), "space", None)
    given = spec.space or in_file
    if not given:
        raise InputError("The objective needs a space: a [space] or [vector] table, or a `space` in its file.")
    if isinstance(given, Vector):
        return given
    if isinstance(in_file, Mapping):
        given = {name: in_file.get(name, each) if lacks_objects(each) else each for name, each in given.items()}
    refuse_unsaved(given)
    return Named(given)


def _scores(spec: Spec) -> tuple[Score, ...]:
    """`--metric` names a lone score."""
    if spec.training.keys() - {"metric"}:
        refuse(spec, ("training",), "your own objective")
    table = spec.direction or "minimize"
    if isinstance(table, str):
        table = {str(spec.training.get("metric", "score")): table}
    elif spec.training:
        raise InputError("Name the scores either with metric or in direction, not both.")
    elif isinstance(table, list):
        table = {f"score_{at}" if len(table) > 1 else "score": each for at, each in enumerate(table)}
    for name in list(table) if len(table) > 1 else ():
        if name in COLUMNS:
            raise InputError(f'direction: "{name}" is a column of trials.csv already. Give that score another name.')
    return tuple(Score(name, direction == "maximize") for name, direction in table.items())


def _function(spec: Spec) -> Any:
    reference = Reference.parse(spec.objective)
    function = reference.load() if reference else spec.objective
    if not callable(function):
        raise InputError(f"The objective is a function or FILE.py:FUNCTION, but it is {spec.objective!r}.")
    return function


def can_use_gpus(spec: Spec) -> bool:
    """A function that is not told its device gets the cores, unless it asks for GPUs."""
    if spec.objective is None or spec.model is not None or "gpus_per_trial" in spec.cluster:
        return True
    return trial_parameter(_function(spec)) is not None


def _objective(spec: Spec, space: Space) -> Function:
    if spec.command is None:
        refuse(spec, ("workdir",), "a function")
        function = Function(_function(spec), space, _scores(spec), bool(spec.batch), spec.seed, spec.device)
        if function.batched and function.has_folders:
            raise InputError("A batched function takes only its points, since one call covers many trials.")
        return function
    refuse(spec, ("batch",), "a command")
    command = Command(spec.command, Path(spec.workdir or "").absolute(), space, _scores(spec), spec.seed, spec.device)
    if not spec.address:
        command.check_program()
    return command


def build_own(spec: Spec) -> Built:
    refuse(spec, ("search", "data"), "your own objective")
    space = _space(spec, Reference.parse(spec.objective))
    objective, vector = _objective(spec, space), isinstance(space, Vector)
    settled = {
        "direction": spec.direction or "minimize",
        "batch": objective.batched,
        "vector" if vector else "space": space.to_spec(),
    }
    if len(objective.scores) > 1:
        return Built(objective, settled, "nsga2" if vector else "tpe")
    return Built(objective, settled, "de" if vector and spec.schedule != "async" else "tpe")
