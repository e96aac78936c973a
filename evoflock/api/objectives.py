"""Builds the objective that a spec asks for."""

from evoflock.api.built import Built, refuse
from evoflock.api.own_objective import build_own
from evoflock.api.spec import Spec
from evoflock.models import MODELS, SEARCHES
from evoflock.search.errors import InputError


def _model(spec: Spec) -> Built:
    refuse(spec, ("direction", "batch", "vector"), "a model")
    search = spec.search or "architecture"
    objective = SEARCHES.load(search).build(MODELS.load(str(spec.model)), spec)
    data = objective.problem.data
    settled = {"search": search} | objective.tables()
    return Built(objective, settled, objective.default_strategy, data.notes, data.summary, data.fingerprint)


def build_objective(spec: Spec) -> Built:
    if sum(given is not None for given in (spec.model, spec.objective, spec.command)) != 1:
        raise InputError("Give exactly one of --model (see `evoflock list`), --objective and --command.")
    return build_own(spec) if spec.model is None else _model(spec)
