"""From a comparison's settings to its checked runs, before any work is done or any file is written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from evoflock.api.assembly.prepare import Prepared, prepare, with_a_model
from evoflock.api.assembly.strategy import is_auto, strategy_class
from evoflock.api.compare.bbob import bbob_problems
from evoflock.api.compare.pairing import Pairing, Repeat
from evoflock.api.compare.spec import MAX_STRATEGIES, OWN_KEYS, PROBLEM_KEYS, ComparisonSpec, SpecTable, name_of
from evoflock.api.compare.work import Terms, equal_terms, own_work
from evoflock.api.spec import merged
from evoflock.cluster.settings import ClusterSettings
from evoflock.report.comparison.claims import Paper
from evoflock.search.errors import InputError

DEFAULT_SEEDS = 20
RUN_KEYS = ("model", "search", "space", "training", "schedule", "budget", "budget_passes")
"""What an entry of `[[strategies]]` may change of its runs. Its other keys are those of `[strategy]`."""
WHOLE_KEYS = ("seed", "workers", "address", "device", "cluster", "timeout")


@dataclass(frozen=True)
class ComparedProblem:
    label: str
    pairings: list[Pairing]
    terms: Terms
    target_score: float | None


@dataclass(frozen=True)
class ComparisonPlan:
    spec: ComparisonSpec
    problems: list[ComparedProblem]
    repeats: list[Repeat]

    @property
    def pairings(self) -> list[Pairing]:
        return [pairing for problem in self.problems for pairing in problem.pairings]

    @property
    def samples(self) -> list[Prepared]:
        """One run of each strategy on each problem."""
        return [pairing.sample for pairing in self.pairings]

    @property
    def cluster(self) -> ClusterSettings:
        return self.samples[0].cluster

    def data_size(self) -> tuple[Any, ...]:
        """Of its first problem, which is a model's: as `Paper.size`."""
        objective: Any = self.samples[0].plan.objective
        data = objective.problem.data
        return data.summary.get("rows"), len(data.summary.get("numeric", ())), float(data.truth.sum())


def _labelled(entries: Sequence[SpecTable], defaults: Sequence[str], what: str) -> list[SpecTable]:
    """A default label that is taken gets a number."""
    taken = [each["label"] for each in entries if "label" in each]
    for label in taken:
        if not isinstance(label, str) or not label.strip() or taken.count(label) > 1:
            raise InputError(f"Each {what} needs a label of its own, as text, but {label!r} is not one.")
    found = []
    for entry, default in zip(entries, defaults, strict=True):
        if "label" not in entry:
            options = [default, *(f"{default}-{number + 2}" for number in range(len(entries)))]
            taken.append(next(option for option in options if option not in taken))
        found.append({"label": entry.get("label", taken[-1])} | entry)
    return found


def _default_label(settings: Mapping[str, Any], by_data: bool) -> str:
    path = settings["data"].get("path", settings["data"].get("sample"))
    if by_data and isinstance(path, str):
        return Path(path).stem
    return name_of(next((settings[key] for key in ("model", "objective") if settings.get(key) is not None), "command"))


def _with_labels(spec: ComparisonSpec) -> ComparisonSpec:
    """Labels name the runs' folders, so spec.toml keeps them."""
    common = {"data": spec.data, "model": spec.model, "objective": spec.objective}
    for entry in spec.problems:
        for key in entry.keys() & {*WHOLE_KEYS, *(OWN_KEYS - PROBLEM_KEYS)}:
            raise InputError(f'"{key}" applies to the whole comparison, so it cannot be set for one problem.')
    for entry in spec.strategies:
        if "name" not in entry:
            raise InputError(f"Each entry of [[strategies]] needs a name, but one has only {', '.join(entry)}.")
    if len(spec.strategies) > MAX_STRATEGIES:
        raise InputError(f"A comparison takes {MAX_STRATEGIES} strategies, but was given {len(spec.strategies)}.")
    defaults = ["bbob" if "bbob" in each else _default_label(merged(common, each), True) for each in spec.problems]
    labelled = {
        "strategies": _labelled(spec.strategies, [name_of(each["name"]) for each in spec.strategies], "strategy"),
        "problems": _labelled(spec.problems, defaults, "problem"),
        "label": None if spec.problems or spec.bbob else spec.label or _default_label(common, False),
    }
    return spec.model_copy(update=labelled)


def _problem_settings(spec: ComparisonSpec) -> list[SpecTable]:
    """For each problem, all that its runs share."""
    common = {
        key: value for key, value in spec if value is not None and key not in (OWN_KEYS - PROBLEM_KEYS) | {"bbob"}
    }
    entries = [*spec.problems, *([] if spec.bbob is None else [{"bbob": spec.bbob}])] or [{}]
    found = []
    for settings in (merged(common, entry) for entry in entries):
        table: SpecTable = {key: settings[key] for key in ("bbob", "dimension") if key in settings}
        if "bbob" in table and "objective" in settings:
            raise InputError("Give a problem either an objective or bbob, not both.")
        found += [settings | each for each in bbob_problems(table)] if "bbob" in table else [settings]
    return _labelled(found, [""] * len(found), "problem")


def _run_settings(problem: SpecTable, variant: SpecTable) -> SpecTable:
    strategy = {key: value for key, value in variant.items() if key not in (*RUN_KEYS, "label", "fixed")}
    for key in strategy.keys() & {"data", *WHOLE_KEYS}:
        raise InputError(f'Strategies are compared on the same terms, so "{key}" cannot be set for one of them.')
    if not is_auto(variant["name"]) and "recurrences" in strategy_class(variant["name"]).Settings.model_fields:
        # It would otherwise stop before it has had its share of the work.
        strategy = {"recurrences": problem["strategy"].get("recurrences", 0)} | strategy
    shared = {key: value for key, value in problem.items() if key not in PROBLEM_KEYS}
    return merged(shared, {key: variant[key] for key in RUN_KEYS if key in variant} | {"strategy": strategy})


def _on_its_own_merits(settings: SpecTable) -> SpecTable:
    """A portfolio and an ensemble with trees would be the same for every strategy, and hide how they differ."""
    if settings.get("model") is None or settings.get("search") == "weights":
        return settings
    return merged({"start": [], "training": {"ensemble": "single"}}, settings)


def _fixed(settings: SpecTable, first: Repeat) -> SpecTable:
    """With a space of one point: the model's untuned network, changed by what the settings give."""
    if settings.get("model") is None:
        raise InputError("fixed = true stands for a model's untuned network, so it needs a model.")
    objective: Any = prepare(first.applied_to(settings)).plan.objective
    model, data = objective.problem.model, objective.problem.data
    point = model.untuned(data)
    unsaid = {name: getattr(model.hyper(point), name) for name in model.ranges(data) if name not in point}
    return settings | {"space": model.override(unsaid | point, settings["space"])}


def _problem(
    settings: SpecTable, variants: Sequence[SpecTable], first: Repeat, before: Terms | None
) -> ComparedProblem:
    label, given, samples = settings["label"], [], []
    for variant in variants:
        try:
            own = _run_settings(settings, variant)
            own = _on_its_own_merits(own) if variants[1:] else own
            given.append(_fixed(own, first) if variant.get("fixed") else own)
            samples.append(prepare(first.applied_to(given[-1])))
        except InputError as error:
            raise InputError(f"{variant['label']} on {label}: {error}") from None
    if any(len(sample.plan.objective.scores) > 1 for sample in samples):
        raise InputError(f"A comparison ranks runs by one score, but {label} has several objectives.")
    if len({sample.spec.training.get("metric") for sample in samples}) > 1:
        raise InputError(f"The strategies on {label} must share one training.metric.")
    if not isinstance(target := settings.get("target_score"), int | float | None):
        raise InputError(f"target_score must be a number, but for {label} it is {target!r}.")
    sharing = [sample for sample, variant in zip(samples, variants, strict=True) if not own_work(variant)]
    terms = equal_terms(own_work(settings), sharing or samples, before)
    pairings = [
        Pairing(label, variant["label"], own, sample, own_work(variant) or terms.work)
        for variant, own, sample in zip(variants, given, samples, strict=True)
    ]
    return ComparedProblem(label, pairings, terms, target)


def _alone(problem: SpecTable, variants: Sequence[SpecTable]) -> SpecTable:
    """One run of a problem."""
    if variants:
        return _run_settings(problem, variants[0])
    return {key: value for key, value in problem.items() if key not in PROBLEM_KEYS}


def _settled_by(spec: ComparisonSpec, sample: Prepared) -> ComparisonSpec:
    """All runs share their workers, and so their device."""
    name, cluster = sample.spec.strategy["name"], {"hide_gpus": sample.cluster.hide_gpus} | spec.cluster
    strategies = spec.strategies or [{"label": name, "name": name}]
    return spec.model_copy(update={"strategies": strategies, "device": sample.spec.device, "cluster": cluster})


def design(
    settings: Mapping[str, Any], terms: Mapping[str, Terms] = {}, sample_seed: int | None = None
) -> ComparisonPlan:
    """`settings` are as `collect_comparison` gives them. `terms` are those of an earlier start, by problem."""
    spec = ComparisonSpec.parse(settings)
    spec = spec if spec.problems else with_a_model(spec)
    if spec.timeout:
        raise InputError("A comparison gives every run equal work, so it takes a budget and no timeout.")
    if spec.paper:
        Paper.parse(spec.paper, "paper")
    seeds, folds = spec.seeds or (1 if spec.outer_folds else DEFAULT_SEEDS), spec.outer_folds
    spec = _with_labels(spec.model_copy(update={"seeds": seeds}))
    repeats = [
        Repeat(spec.seed + at, fold, folds) for at in range(seeds) for fold in (range(folds) if folds else [None])
    ]
    first, given = replace(repeats[0], seed=spec.seed if sample_seed is None else sample_seed), _problem_settings(spec)
    if folds and any(each.get("model") is None for each in given):
        raise InputError("Outer folds are cut from a model's data, so they need --model.")
    if not spec.strategies or spec.device not in ("cpu", "cuda"):
        spec = _settled_by(spec, prepare(first.applied_to(_alone(given[0], spec.strategies))))
        given = _problem_settings(spec)
    return ComparisonPlan(
        spec, [_problem(each, spec.strategies, first, terms.get(each["label"])) for each in given], repeats
    )
