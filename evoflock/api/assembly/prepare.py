"""From settings to a checked plan, before any work is done or any file is written."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from evoflock.api.assembly.assembled import Assembled
from evoflock.api.assembly.evolution import choose_evolution
from evoflock.api.assembly.model import assemble_model
from evoflock.api.assembly.own_code import assemble_own_code, can_use_gpus
from evoflock.api.assembly.strategy import build_recipe, choose_strategy, default_budget, is_auto, strategy_class
from evoflock.api.spec import PATHS, Spec
from evoflock.cluster.open import open_executor, resolve_device
from evoflock.cluster.settings import ClusterSettings
from evoflock.objectives.reference import Reference
from evoflock.search.errors import InputError
from evoflock.search.executor import Executor
from evoflock.search.loop import rescoring
from evoflock.search.loop.plan import NO_BUDGET, Plan
from evoflock.search.space.forms import for_spec
from evoflock.search.store.records import Scored
from evoflock.search.strategy import Strategy
from evoflock.strategies.auto import Chosen

AnySpec = TypeVar("AnySpec", bound=Spec)

FREE_TO_CHANGE = (
    "budget",
    "budget_passes",
    "timeout",
    "trial_timeout",
    "stop_score",
    "stop_patience",
    "workers",
    "address",
    "cluster",
    "keep_trials",
)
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
    assembled: Assembled
    cluster: ClusterSettings
    chosen: Chosen | None = None
    """By `auto`."""
    inherited: Scored | None = None
    """The scores that its first starting points bring from an earlier run."""
    earlier_looks: int = 0
    """How often the run that it starts from scored the same test rows."""

    def source_files(self) -> list[Path]:
        """The user's own, which workers on other machines need."""
        return [*(reference.path for reference in user_code(self.spec).values()), *self.assembled.scripts]

    def open_executor(self, say: Callable[[str], None], others: Sequence["Prepared"] = ()) -> Executor:
        """The executor for this run, and for `others` that share it."""
        spec, runs = self.spec, (self, *others)
        code = list(dict.fromkeys(path for run in runs for path in run.source_files()))
        timed = any(run.spec.trial_timeout for run in runs)
        long = any(run.spec.schedule == "async" for run in runs)
        return open_executor(spec.workers, spec.address, spec.device, self.cluster, code, say, timed=timed, long=long)

    def identity(self) -> dict[str, Any]:
        """All that decides the trials, by setting. Files count by their contents, so they may move."""
        flat: dict[str, Any] = {}
        for key, value in self.spec.plain().items():
            if key not in FREE_TO_CHANGE:
                flat |= {f"{key}.{k}": v for k, v in value.items()} if isinstance(value, dict) else {key: value}
        for key in ("workdir", *(f"data.{key}" for key in PATHS)):
            flat.pop(key, None)
        for role, reference in user_code(self.spec).items():
            flat["strategy.name" if role == "strategy" else role] = reference.name
        return flat | {"the data": self.assembled.data_fingerprint}

    def header(self) -> dict[str, Any]:
        """The journal's first record."""
        objective = self.plan.objective
        return {
            "scores": objective.scores,
            "parameters": objective.space.names,
            "identity": self.identity(),
            "earlier_looks": self.earlier_looks,
        }


def with_a_model(spec: AnySpec) -> AnySpec:
    """Data without a model or code of the user's own is a table."""
    nothing_named = all(given is None for given in (spec.model, spec.objective, spec.command))
    return spec.model_copy(update={"model": "mlp"}) if nothing_named and spec.data else spec


def assemble(spec: Spec) -> Assembled:
    if sum(given is not None for given in (spec.model, spec.objective, spec.command)) != 1:
        raise InputError(
            "Give --data with a table, or exactly one of --model (see `evoflock list`), --objective and --command."
        )
    return assemble_own_code(spec) if spec.model is None else assemble_model(spec)


def _is_empty(start: Any) -> bool:
    return start is None or (isinstance(start, list) and not start)


def _asks_singly(kind: type[Strategy]) -> bool:
    """Whether its rounds may hold one candidate."""
    return all(getattr(rule, "ge", 1) <= 1 for rule in kind.Settings.model_fields["population"].metadata)


def prepare(settings: Mapping[str, Any]) -> Prepared:
    """`settings` are in the long form that `spec.collect` gives."""
    spec = with_a_model(Spec.parse(settings))
    cluster = ClusterSettings.parse(spec.cluster, "cluster")
    name = spec.strategy.get("name")
    kind = None if is_auto(name) else strategy_class(name)
    device = "cpu" if spec.device == "auto" and not can_use_gpus(spec) else spec.device
    spec = spec.model_copy(update={"device": resolve_device(device, spec.address)})
    assembled = assemble(spec)
    # Passes alone may be the limit. An evaluation costs at least one.
    budget = spec.budget or int(spec.budget_passes or 0) or None
    horizon = budget or default_budget(kind, assembled, spec.schedule)
    budget = budget if spec.timeout else horizon
    chosen = None
    if kind is None:
        chosen = choose_strategy(spec, assembled, horizon)
        kind = strategy_class(name := chosen.name)
    if assembled.objective.scores[1:] and (spec.stop_score is not None or spec.stop_patience):
        raise InputError("stop_score and stop_patience take one objective. With several, stop from a callback.")
    if spec.noisy and budget and budget < 2 * rescoring.FEWEST:
        raise InputError(f"noisy needs a budget of at least {2 * rescoring.FEWEST}, but it is {budget}.")
    if spec.schedule == "async" and spec.model is None and _asks_singly(kind):
        spec = spec.model_copy(update={"strategy": {"population": 1} | spec.strategy})
    usual = assembled.defaults.get("start") if spec.start is None and name != "grid" else None
    given = usual or spec.start
    start = [] if _is_empty(given) else assembled.objective.space.starting_points(given)
    if start and name == "grid":
        raise InputError("grid tries its own points in order, and takes no start.")
    recipe = replace(build_recipe(kind, name, spec, assembled, horizon), start=start)
    if recipe.settings.planned and not (spec.budget or spec.budget_passes or spec.timeout):
        budget = recipe.settings.planned
    if kind.trains_in_stints:
        # A schedule's points are checked when the strategy is made.
        recipe.make(assembled.objective)
    # Where a model has points of its own, a resume must find that the user wanted none.
    written = for_spec(start) or ([] if assembled.defaults.get("start") else None)
    tables = {"strategy": recipe.settings.model_dump() | {"name": name}, "cluster": cluster.model_dump()}
    spec = spec.model_copy(update=assembled.settled | tables | {"budget": budget, "start": written})
    limits = budget or NO_BUDGET, spec.budget_passes, spec.timeout, spec.trial_timeout
    evolution = choose_evolution(spec, assembled, recipe)
    plan = Plan(assembled.objective, recipe, *limits, spec.schedule, spec.keep_trials, evolution, bool(spec.noisy))
    return Prepared(spec, plan, assembled, cluster, chosen)
