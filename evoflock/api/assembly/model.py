"""Builds an objective from a model and its data."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

from evoflock.api.assembly.assembled import Assembled, refuse, refuse_unsaved
from evoflock.api.spec import Spec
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


def assemble_model(spec: Spec) -> Assembled:
    refuse(spec, ("batch", "noisy", "workdir", *SPACES.entries.keys() - {"space"}), "a model")
    refuse_unsaved(spec.space)
    search = spec.search or "architecture"
    if isinstance(spec.data.get("path"), Tensors):
        from evoflock.models.tensors import searches

        objective = searches.build(search, own_factory(spec.model), spec)
    else:
        refuse(spec, ("direction",), "a model")
        objective = SEARCHES.load(search).build(model_class(spec.model, spec.space), spec)
    model, data = objective.problem.model, objective.problem.data
    return Assembled(
        objective,
        {"search": search} | objective.tables(),
        objective.default_strategy,
        objective.search_defaults,
        objective.cheap,
        parameters=model.given,
        notes=data.notes + model.notes,
        source=spec.data.get("path"),
        data_summary=data.summary,
        data_fingerprint=data.fingerprint,
        other_readings=data.other_readings,
    )
