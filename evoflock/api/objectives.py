"""Builds the objective that a spec asks for."""

from evoflock.api.built import Built, refuse, refuse_unsaved
from evoflock.api.own_model import model_class
from evoflock.api.own_objective import build_own
from evoflock.api.spec import Spec
from evoflock.models import SEARCHES
from evoflock.search.errors import InputError


def _model(spec: Spec) -> Built:
    refuse(spec, ("direction", "batch", "vector", "workdir"), "a model")
    refuse_unsaved(spec.space)
    search = spec.search or "architecture"
    objective = SEARCHES.load(search).build(model_class(spec.model, spec.space), spec)
    data = objective.problem.data
    notes = data.notes + objective.problem.model.notes
    settled = {"search": search} | objective.tables()
    return Built(
        objective, settled, objective.default_strategy, notes, data.summary, data.fingerprint, data.other_readings
    )


def build_objective(spec: Spec) -> Built:
    if sum(given is not None for given in (spec.model, spec.objective, spec.command)) != 1:
        raise InputError("Give exactly one of --model (see `evoflock list`), --objective and --command.")
    return build_own(spec) if spec.model is None else _model(spec)
