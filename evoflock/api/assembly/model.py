"""Builds an objective from a model and its data."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

from evoflock.api.assembly.assembled import Assembled, refuse, refuse_unsaved
from evoflock.api.spec import Spec
from evoflock.cluster.capacity import Capacity
from evoflock.models import MODELS, SEARCHES
from evoflock.models.tensors.given import Tensors
from evoflock.objectives.reference import Reference
from evoflock.search.errors import InputError
from evoflock.search.space import SPACES

if TYPE_CHECKING:
    from evoflock.models.networks.model import Model


def model_class(given: Any, space: Mapping[str, Any]) -> "type[Model]":
    """From a registered name, or from a user's factory of modules."""
    reference = Reference.parse(given)
    if isinstance(given, str) and not reference:
        return cast("type[Model]", MODELS.load(given))
    from evoflock.models.networks.own_module import from_factory

    return from_factory(reference.load() if reference else given, space)


def own_factory(given: Any) -> Any:
    from evoflock.models.networks.own_module import check_factory

    reference = Reference.parse(given)
    if isinstance(given, str) and not reference:
        raise InputError(f"Tensors need your own module, as model=factory. The model {given} reads tables or files.")
    check_factory(factory := reference.load() if reference else given)
    return factory


def _device(objective: Any, spec: Spec, capacity: Capacity) -> str:
    is_open = spec.device == "auto" and "gpus_per_trial" not in spec.cluster
    device = capacity.device(spec.device, objective.gpu_worth_cores if is_open else math.inf)
    if device == "cuda" and (reason := objective.problem.model.kept_to_the_cpu(objective.usual_design)):
        problem = f"Your module makes tensors on the CPU as it runs, so it cannot train on a GPU: {reason}"
        if spec.device == "cuda":
            raise InputError(problem)
        capacity.notes.append(problem)
        return "cpu"
    return device


def assemble_model(spec: Spec, capacity: Capacity) -> Assembled:
    refuse(spec, ("batch", "noisy", "workdir", *SPACES.entries.keys() - {"space"}), "a model")
    refuse_unsaved(spec.space)
    search = spec.search or "architecture"
    if isinstance(spec.data.get("path"), Tensors):
        from evoflock.models.tensors import searches

        objective = searches.build(search, own_factory(spec.model), spec)
    else:
        refuse(spec, ("direction",), "a model")
        objective = SEARCHES.load(search).build(model_class(spec.model, spec.space), spec)
    objective.problem.device = device = _device(objective, spec, capacity)
    model, data = objective.problem.model, objective.problem.data
    return Assembled(
        objective,
        {"search": search, "device": device} | objective.tables(),
        objective.default_strategy,
        objective.search_defaults,
        objective.cheap,
        objective.full_stack,
        objective.spread,
        parameters=model.given,
        notes=data.notes + model.notes,
        source=spec.data.get("path"),
        data_summary=data.summary,
        data_fingerprint=data.fingerprint,
        other_readings=data.other_readings,
    )
