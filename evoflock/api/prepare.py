"""From settings to a checked plan, before any work is done or any file is written."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from evoflock.api.built import Built
from evoflock.api.objectives import build_objective
from evoflock.api.recipes import build_recipe, default_budget, strategy_class
from evoflock.api.spec import PATHS, Spec
from evoflock.cluster.open import open_executor, resolve_device
from evoflock.cluster.settings import ClusterSettings
from evoflock.search.executor import Executor
from evoflock.search.plan import Plan
from evoflock.search.space import Named
from evoflock.search.usercode import Reference

FREE_TO_CHANGE = ("budget", "budget_passes", "timeout", "trial_timeout", "workers", "address", "cluster")
"""What a resume may change, because the trials do not depend on it."""


def user_code(spec: Spec) -> dict[str, Reference]:
    """The user's files, by their role."""
    named = {"objective": spec.objective, "model": spec.model, "strategy": spec.strategy.get("name")}
    return {role: reference for role, text in named.items() if (reference := Reference.parse(text))}


@dataclass(frozen=True)
class Prepared:
    spec: Spec
    """With every default filled in."""
    plan: Plan
    built: Built
    cluster: ClusterSettings

    def open_executor(self, say: Callable[[str], None]) -> Executor:
        spec = self.spec
        code = [reference.path for reference in user_code(spec).values()] + self.plan.objective.files()
        timed, long = spec.trial_timeout is not None, spec.schedule == "async"
        return open_executor(spec.workers, spec.address, spec.device, self.cluster, code, say, timed=timed, long=long)

    def identity(self) -> dict[str, Any]:
        """All that decides the trials, by setting. Files count by their contents, so they may move."""
        flat: dict[str, Any] = {}
        for key, value in self.spec.plain().items():
            if key not in FREE_TO_CHANGE:
                flat |= {f"{key}.{k}": v for k, v in value.items()} if isinstance(value, dict) else {key: value}
        for key in PATHS:
            flat.pop(f"data.{key}", None)
        for role, reference in user_code(self.spec).items():
            flat["strategy.name" if role == "strategy" else role] = reference.name
        return flat | {"the data": self.built.data_fingerprint}

    def header(self) -> dict[str, Any]:
        """The journal's first record."""
        objective = self.plan.objective
        return {
            "scores": objective.scores,
            "parameters": list(objective.space.parameters) if isinstance(objective.space, Named) else None,
            "identity": self.identity(),
            "code": {role: reference.digest() for role, reference in user_code(self.spec).items()},
        }


def prepare(settings: Mapping[str, Any]) -> Prepared:
    """`settings` are in the long form that `spec.collect` gives."""
    spec = Spec.parse(settings)
    cluster = ClusterSettings.parse(spec.cluster, "cluster")
    name = spec.strategy.get("name")
    kind = None if name is None else strategy_class(name)
    spec = spec.model_copy(update={"device": resolve_device(spec.device, spec.address)})
    built = build_objective(spec)
    if kind is None:
        kind = strategy_class(name := built.default_strategy)
    # Passes alone may be the limit. An evaluation costs at least one.
    budget = spec.budget or int(spec.budget_passes or 0) or default_budget(kind, built.objective)
    recipe = build_recipe(kind, name, spec, built.objective, budget)
    tables = {"strategy": recipe.settings.model_dump() | {"name": name}, "cluster": cluster.model_dump()}
    spec = spec.model_copy(update=built.settled | tables | {"budget": budget})
    plan = Plan(built.objective, recipe, budget, spec.budget_passes, spec.timeout, spec.trial_timeout, spec.schedule)
    return Prepared(spec, plan, built, cluster)
