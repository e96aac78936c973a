"""From settings to a checked plan, before any work is done or any file is written."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from evoflock.api.assembly.assembled import Assembled
from evoflock.api.assembly.evolution import choose_evolution, remedy
from evoflock.api.assembly.model import assemble_model
from evoflock.api.assembly.own_code import assemble_own_code
from evoflock.api.assembly.sizing import FILLED_ANYWAY, Sizes, Sizing, is_settled, shortfall, tasks_at_once
from evoflock.api.assembly.strategy import build_recipe, choose_strategy, default_budget, is_auto, strategy_class
from evoflock.api.spec import PATHS, Spec
from evoflock.cluster import gpus
from evoflock.cluster.capacity import Capacity
from evoflock.cluster.open import open_executor
from evoflock.cluster.settings import ClusterSettings, Node
from evoflock.objectives.reference import Reference
from evoflock.search.errors import InputError
from evoflock.search.executor import Executor
from evoflock.search.loop import rescoring
from evoflock.search.loop.plan import NO_BUDGET, Plan, Recipe
from evoflock.search.space.forms import for_spec
from evoflock.search.store.records import Scored
from evoflock.search.strategy import LONG_RUN, Strategy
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
        apart = any(run.spec.trial_timeout or run._must_not_see_gpus() for run in runs)
        long = any(run.spec.schedule == "async" for run in runs)
        return open_executor(spec.workers, spec.address, spec.device, self.cluster, code, say, apart=apart, long=long)

    def _must_not_see_gpus(self) -> bool:
        """They cannot be hidden from the user's own process, where `workers=1` keeps a function that lives there."""
        stays = self.spec.workers == 1 and callable(self.spec.objective)
        return self.cluster.hide_gpus and self.spec.model is None and not stays and gpus.has_driver()

    def shortfall(self, workers: int) -> list[str]:
        """A line for the user, if the search cannot use so many."""
        assembled, training = self.assembled, self.spec.training
        stack = training.get("stack") or min(assembled.stack, training.get("most_stacked") or assembled.stack)
        at_once = tasks_at_once(self.plan, stack, assembled.cheap)
        return shortfall(self.plan, at_once, workers, remedy(self.spec, assembled, self.plan))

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


def assemble(spec: Spec, capacity: Capacity) -> Assembled:
    if sum(given is not None for given in (spec.model, spec.objective, spec.command)) != 1:
        raise InputError(
            "Give --data with a table, or exactly one of --model (see `evoflock list`), --objective and --command."
        )
    assembled = (assemble_own_code if spec.model is None else assemble_model)(spec, capacity)
    return replace(assembled, notes=[*assembled.notes, *capacity.notes])


def _is_empty(start: Any) -> bool:
    return start is None or (isinstance(start, list) and not start)


def _asks_singly(kind: type[Strategy]) -> bool:
    """Whether its rounds may hold one candidate."""
    return all(getattr(rule, "ge", 1) <= 1 for rule in kind.Settings.model_fields["population"].metadata)


def _cluster_settings(spec: Spec) -> ClusterSettings:
    """A run writes "cpu" for "auto" too, and a function that it put there may use a GPU of its own accord."""
    asked_for_cores = spec.device == "cpu" and not is_settled(spec.strategy)
    return ClusterSettings.parse({"hide_gpus": asked_for_cores} | spec.cluster, "cluster")


def _sizes(spec: Spec, assembled: Assembled, recipe: Recipe, workers: int, budget: int) -> Sizes:
    if is_settled(spec.strategy) or spec.schedule == "async":
        return Sizes({})
    objective = assembled.objective
    is_cheap = assembled.cheap or ((recipe.settings.horizon or 0) >= LONG_RUN and not objective.space.names)
    if is_cheap and objective.scores[1:]:
        return Sizes({})
    stack = spec.training.get("stack") or assembled.stack
    return Sizing(workers, budget, stack, is_cheap, spec.strategy).sizes(recipe.kind, recipe.settings)


def prepare(settings: Mapping[str, Any], planned: Sequence[Node] | None = None) -> Prepared:
    """`settings` are in the long form that `spec.collect` gives. `planned` are the nodes of a job yet to start."""
    spec = with_a_model(Spec.parse(settings))
    cluster = _cluster_settings(spec)
    name = spec.strategy.get("name")
    kind = None if is_auto(name) else strategy_class(name)
    capacity = Capacity(spec.address, cluster, planned)
    assembled = assemble(spec, capacity)
    is_sized = spec.sized_for or is_settled(spec.strategy)
    workers = (spec.sized_for or 1) if is_sized else capacity.workers(spec.workers, assembled.settled["device"])
    # Passes alone may be the limit. An evaluation costs at least one.
    budget = spec.budget or int(spec.budget_passes or 0) or None
    horizon = budget or default_budget(kind, assembled, spec.schedule)
    budget = budget if spec.timeout else horizon
    chosen = None
    if kind is None:
        chosen = choose_strategy(spec, assembled, horizon, workers)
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
    build = partial(build_recipe, kind, name, spec, assembled, horizon)
    sizes = _sizes(spec, assembled, build(), workers, budget or NO_BUDGET)
    recipe = replace(build(sizes.strategy), start=start)
    if recipe.settings.planned and not (spec.budget or spec.budget_passes or spec.timeout):
        budget = recipe.settings.planned
    if kind.trains_in_stints:
        # A schedule's points are checked when the strategy is made.
        recipe.make(assembled.objective)
    # Where a model has points of its own, a resume must find that the user wanted none.
    written = for_spec(start) or ([] if assembled.defaults.get("start") else None)
    tables = {"strategy": recipe.settings.model_dump() | {"name": name}, "cluster": cluster.model_dump()}
    if assembled.spread and workers > FILLED_ANYWAY:
        tables |= assembled.spread(workers, sizes.most_stacked)
    resolved = {"budget": budget, "start": written, "sized_for": workers if workers > FILLED_ANYWAY else None}
    spec = spec.model_copy(update=assembled.settled | tables | resolved)
    limits = budget or NO_BUDGET, spec.budget_passes, spec.timeout, spec.trial_timeout
    evolution = choose_evolution(spec, assembled, recipe)
    plan = Plan(assembled.objective, recipe, *limits, spec.schedule, spec.keep_trials, evolution, bool(spec.noisy))
    return Prepared(spec, plan, assembled, cluster, chosen)
