"""The honest finish: gather the finalists, their rivals and the baselines, and have them concluded."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Protocol

from evoflock.models.data.dataset import Forecast
from evoflock.models.finish.baselines import baselines_for
from evoflock.models.finish.candidates import Candidate, Contender, Fitted, TrainedNetwork, trained_networks
from evoflock.models.finish.conclusion import Field, blend_rival, blend_winner, judge, learning_curves, plain_scheme
from evoflock.models.problem import Problem, Scheme
from evoflock.search.errors import RunError
from evoflock.search.executor import Task, Workflow, gather
from evoflock.search.objective import Finish, Finishing


class Searched(Protocol):
    """The objective of a search, which workers already hold."""

    problem: Problem


def retrain(objective: Searched, scheme: Scheme, contenders: Sequence[Contender]) -> list[TrainedNetwork]:
    return trained_networks(objective.problem, scheme, contenders)


def _baseline(objective: Searched, scheme: Scheme, name: str, variant: int) -> Forecast | Fitted:
    problem = objective.problem
    with problem.data.one_thread():
        return baselines_for(problem.data, problem)[name][variant](problem.splits(scheme))


def _on_one_thread(objective: Searched, function: Callable[..., Any], *arguments: Any) -> Any:
    with objective.problem.data.one_thread():
        return function(objective.problem, *arguments)


def _concluded(objective: Searched, field: Field, report: bool) -> Workflow[Finish]:
    """The winner and each rival are blended side by side."""
    calls: list[tuple[Any, ...]] = [(blend_winner, field.scheme, field.candidates, report)]
    calls += [(blend_rival, field.scheme, group) for group in field.rivals.values()]
    winner, *others = yield from gather([Task(objective, _on_one_thread, call) for call in calls])
    rivals = dict(zip(field.rivals, others, strict=True)) | dict(field.plain)
    [summary] = yield from gather([Task(objective, _on_one_thread, (judge, winner.forecast, rivals, report))])
    if report:
        summary["curves"]["learning"] = learning_curves(field)
    return Finish(summary | winner.summary, winner.files)


def describe(each: TrainedNetwork) -> dict[str, Any]:
    contender = each.contender
    params = contender.params if contender.start is None else {"x": contender.start.tolist()}
    again = {} if each.scheme == "search" else {"retrained": each.score}
    return {"trial": contender.trial, "params": params, "score": contender.search_score} | again


def _stacks(problem: Problem, contenders: Sequence[Contender]) -> list[list[Contender]]:
    designs = [problem.model.design(each.params) for each in contenders]
    cut = problem.stacks(designs, problem.training.folds, fewest=problem.workers)
    return [[contenders[row] for row in rows] for rows in cut]


def _common_tasks(objective: Searched, scheme: Scheme, rivals: Sequence[Contender]) -> dict[Hashable, Task]:
    """The plain baselines and the rival networks, each by all that decides its value."""
    problem, training = objective.problem, objective.problem.training
    data = problem.data.fingerprint, repr(problem.data.settings.model_dump(exclude={"path", "test_path"}))
    folds = (*data, problem.seed, training.folds, training.metric, training.threshold, repr(training.class_weight))
    network = (*folds, type(problem.model), problem.model.paper, repr(training), problem.device, scheme)
    tasks: dict[Hashable, Task] = {}
    for name, variants in baselines_for(problem.data, problem).items():
        for variant in range(len(variants)):
            arguments = plain_scheme(scheme), name, variant
            tasks[folds, arguments] = Task(objective, _baseline, arguments)
    for stack in _stacks(problem, rivals):
        tasks[network, repr(stack)] = Task(objective, retrain, (scheme, stack))
    return tasks


def _ranked(problem: Problem, networks: Sequence[TrainedNetwork]) -> list[TrainedNetwork]:
    sound = [each for each in networks if each.trained.status != "diverged"]
    return sorted(sound, key=lambda each: (problem.task.loss(each.score), each.trained.loss))


def _field(
    problem: Problem,
    scheme: Scheme,
    finalists: Sequence[TrainedNetwork],
    rivals: Mapping[str, Sequence[TrainedNetwork]],
    baselines: Mapping[str, Sequence[Any]],
) -> Field:
    ensemble = problem.training.ensemble
    plain = {name: variants[0] for name, variants in baselines.items() if isinstance(variants[0], Forecast)}
    fitted = {name: variants for name, variants in baselines.items() if name not in plain}
    groups: dict[str, Sequence[Candidate]] = {name: group for name, group in rivals.items() if group}
    if ensemble == "single":
        return Field(scheme, finalists[:1], {name: group[:1] for name, group in groups.items()} | fitted, plain)
    # With its rivals to fall back on, a search that found nothing ends no worse than they do.
    others = {each.contender.key: each for group in rivals.values() for each in group}
    candidates: list[Candidate] = [*finalists, *others.values()]
    if ensemble == "all":
        candidates += [each for variants in fitted.values() for each in variants]
    return Field(scheme, candidates, {"best_network": finalists[:1], **groups, **fitted}, plain)


def finish(
    objective: Searched,
    scheme: Scheme,
    finalists: Sequence[Contender],
    rivals: Mapping[str, Sequence[Contender]],
    finishing: Finishing,
    ready: Sequence[TrainedNetwork] = (),
) -> Workflow[Finish]:
    """The `finalists` are trained now, and those that are `ready` were in the search. Each rival gives a baseline."""
    problem = objective.problem
    others = list({contender.key: contender for group in rivals.values() for contender in group}.values())
    tasks = [Task(objective, retrain, (scheme, stack)) for stack in _stacks(problem, finalists)]
    common, own = yield from finishing.gather(_common_tasks(objective, scheme, others), tasks)
    values = iter(common)
    baselines = {name: [next(values) for _ in each] for name, each in baselines_for(problem.data, problem).items()}
    trained = {each.contender.key: each for stack in (*own, *values) for each in stack}
    entered = [*ready, *(trained[contender.key] for contender in finalists)]
    if not (ranking := _ranked(problem, entered)):
        raise RunError("Every finalist diverged when it was trained again. Lower the learning rate.")
    groups = {name: _ranked(problem, [trained[each.key] for each in group]) for name, group in rivals.items()}
    field = _field(problem, scheme, ranking, groups, baselines)
    tested = yield from _concluded(objective, field, finishing.report)
    for name in rivals.keys() & field.rivals.keys():
        tested.summary["baseline_details"][name]["starts"] = len(rivals[name])
    listed = ranking[: problem.training.finalists] if scheme == "search" else entered
    brief = [{key: value for key, value in describe(each).items() if key != "params"} for each in listed]
    return Finish({"best": describe(ranking[0]), "finalists": brief} | tested.summary, tested.files)
