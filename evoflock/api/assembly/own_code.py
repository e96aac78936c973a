"""Builds an objective from the user's own function or command."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

from evoflock.api.assembly.assembled import Assembled, lacks_objects, refuse, refuse_unsaved
from evoflock.api.spec import Spec
from evoflock.cluster.capacity import Capacity
from evoflock.objectives.batched import BatchedFunction
from evoflock.objectives.command import Command
from evoflock.objectives.function import Function, trial_parameter
from evoflock.objectives.reference import Reference
from evoflock.search.errors import InputError
from evoflock.search.results import Score
from evoflock.search.space import SPACES
from evoflock.search.space.base import Space
from evoflock.search.space.named import Named

COLUMNS = ("trial", "status", "score", "seconds", "worker", "passes")


def _space(spec: Spec, reference: Reference | None) -> Space:
    for table in SPACES.entries:
        if table != Named.table and (described := getattr(spec, table)):
            refuse(spec, tuple(other for other in SPACES.entries if other != table), f"a {table} space")
            return cast(Space, SPACES.load(table).from_spec(described))
    in_file = reference and getattr(reference.module(), "space", None)
    given = spec.space or in_file
    if not given:
        raise InputError("The objective needs a space: a table such as [space] or [vector], or a `space` in its file.")
    if isinstance(given, Space):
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


def _can_use_gpus(spec: Spec) -> bool:
    """A function that is not told its device gets the cores, unless it asks for GPUs."""
    if spec.objective is None or "gpus_per_trial" in spec.cluster:
        return True
    return trial_parameter(_function(spec)) is not None


def _objective(spec: Spec, space: Space) -> Function:
    if spec.command is None:
        refuse(spec, ("workdir",), "a function")
        kind = BatchedFunction if spec.batch else Function
        function = kind(_function(spec), space, _scores(spec), spec.seed, spec.device)
        if spec.batch and function.takes_trial:
            raise InputError("A batched function takes only its points, since one call covers many trials.")
        return function
    refuse(spec, ("batch",), "a command")
    command = Command(spec.command, Path(spec.workdir or "").absolute(), space, _scores(spec), spec.seed, spec.device)
    if not spec.address:
        command.check_program()
    return command


def assemble_own_code(spec: Spec, capacity: Capacity) -> Assembled:
    refuse(spec, ("search", "data"), "your own objective")
    device = "cpu" if spec.device == "auto" and not _can_use_gpus(spec) else capacity.device(spec.device)
    spec = spec.model_copy(update={"device": device})
    space = _space(spec, Reference.parse(spec.objective))
    objective = _objective(spec, space)
    if spec.noisy and objective.scores[1:]:
        raise InputError(f"noisy takes one objective, but there are {len(objective.scores)}.")
    settled: dict[str, Any] = {"direction": spec.direction or "minimize", "batch": bool(spec.batch), "device": device}
    return Assembled(
        objective,
        settled | {space.table: space.to_spec()},
        cheap=bool(spec.batch),
        keeps_files=objective.takes_trial,
        scripts=objective.files(),
        parameters=space.parameters,
    )
