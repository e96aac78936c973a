"""The honest finish: train the finalists again, choose one, and only then look at the test rows."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from evoflock.models.class_weights import calibrated, fit_calibration
from evoflock.models.data.dataset import Forecast
from evoflock.models.finish import curves
from evoflock.models.finish.assessment import assess
from evoflock.models.finish.baselines import baselines_for
from evoflock.models.finish.ensemble import Ensemble
from evoflock.models.finish.importance import permutation_importance
from evoflock.models.problem import Problem, Scheme
from evoflock.models.stack.session import Key
from evoflock.models.stack.trainer import Trained
from evoflock.search.errors import RunError
from evoflock.search.executor import Task, Workflow, gather
from evoflock.search.objective import Finish, Finishing
from evoflock.search.space.base import Array, Params


class Searched(Protocol):
    """The objective of a search, which workers already hold."""

    problem: Problem


@dataclass(frozen=True)
class Contender:
    key: Key
    params: Params
    trial: int | None = None
    search_score: float | None = None
    start: Array | None = None


@dataclass(frozen=True)
class Retrained:
    contender: Contender
    trained: Trained
    score: float


def _retrain(objective: Searched, scheme: Scheme, contenders: Sequence[Contender]) -> list[Retrained]:
    problem = objective.problem
    designs = [problem.model.design(contender.params) for contender in contenders]
    starts = None if contenders[0].start is None else np.array([contender.start for contender in contenders])
    stack = problem.train(scheme, designs, [contender.key for contender in contenders], starts, keep_weights=True)
    return [
        Retrained(contender, trained, problem.score(scheme, design, trained))
        for contender, design, trained in zip(contenders, designs, stack, strict=True)
    ]


def _baseline(objective: Searched, name: str) -> Forecast:
    problem = objective.problem
    with problem.data.one_thread():
        return baselines_for(problem.data)[name](problem.splits("fresh"))


def _once_more(problem: Problem, chosen: Retrained) -> Trained | None:
    """Trained on the data's final split, if it has one, for as many epochs as the folds found best."""
    if not problem.splits("final"):
        return None
    contender, epochs = chosen.contender, chosen.trained.best_epoch
    starts = None if contender.start is None else contender.start[None]
    schedule = {"epochs": epochs, "every": max(1, epochs), "patience": 0, "keep_weights": True}
    [trained] = problem.train("final", [problem.model.design(contender.params)], [contender.key], starts, **schedule)
    return None if trained.status == "diverged" else trained


def _ensemble(problem: Problem, scheme: Scheme, chosen: Retrained) -> tuple[Ensemble, Forecast]:
    params, trained, task = chosen.contender.params, chosen.trained, problem.task
    design = problem.model.design(params)
    truth, predictions = problem.out_of_fold(scheme, design, trained)
    with problem.data.one_thread():
        calibration = fit_calibration(task, truth, predictions)
    predictions = calibrated(task, predictions, calibration)
    if final := _once_more(problem, chosen):
        scheme, trained = "final", final
    prepared = problem.prepared(scheme, design.encoding)
    encoders = [problem.data.for_saving(prepared.encoders[0]), *prepared.encoders[1:]]
    thresholds = task.thresholds(truth, predictions)
    ensemble = Ensemble(problem.model, params, encoders, prepared.feed.inputs, thresholds, calibration)
    ensemble.stack.weights.load(trained.weights)
    ensemble.stack.statistics.load(trained.statistics)
    on_test = ensemble.outputs(problem.data.raw(problem.data.test))
    return ensemble, Forecast(truth, predictions, on_test, {"best_epoch": trained.best_epoch})


def _conclude(
    objective: Searched,
    scheme: Scheme,
    winner: Retrained,
    networks: Mapping[str, Retrained],
    baselines: Mapping[str, Forecast],
    report: bool,
) -> Finish:
    problem = objective.problem
    ensemble, forecast = _ensemble(problem, scheme, winner)
    rivals = {name: _ensemble(problem, scheme, network)[1] for name, network in networks.items()} | dict(baselines)
    data = problem.data
    with data.one_thread():
        summary = assess(problem, forecast, rivals)
        if report:
            predictions = {name: rival.test for name, rival in rivals.items()}
            summary["importance"] = permutation_importance(problem, ensemble)
            summary["curves"] = {
                "test": curves.on_test(problem.task, data.truth[data.test], forecast.test, predictions),
                "learning": {
                    name: curves.learning(each.trained.curve) for name, each in {"winner": winner, **networks}.items()
                },
            }
    return Finish(summary, ensemble.files())


def _describe(each: Retrained) -> dict[str, Any]:
    contender = each.contender
    params = contender.params if contender.start is None else {"x": contender.start.tolist()}
    return {
        "trial": contender.trial,
        "params": params,
        "score": contender.search_score,
        "retrained": each.score,
    }


def _stacks(problem: Problem, contenders: Sequence[Contender]) -> list[list[Contender]]:
    designs = [problem.model.design(each.params) for each in contenders]
    return [[contenders[row] for row in rows] for rows in problem.stacks(designs, problem.training.folds)]


def _common_tasks(objective: Searched, scheme: Scheme, rivals: Sequence[Contender]) -> dict[Hashable, Task]:
    """The plain baselines and then the rival networks, each by all that decides its value."""
    problem, training = objective.problem, objective.problem.training
    data = problem.data.fingerprint, repr(problem.data.settings.model_dump(exclude={"path", "test_path"}))
    folds = (*data, problem.seed, training.folds, training.metric, repr(training.class_weight))
    network = (*folds, type(problem.model), problem.model.paper, repr(training), problem.device, scheme)
    tasks: dict[Hashable, Task] = {}
    for name in baselines_for(problem.data):
        tasks[folds, name] = Task(objective, _baseline, (name,))
    for stack in _stacks(problem, rivals):
        tasks[network, repr(stack)] = Task(objective, _retrain, (scheme, stack))
    return tasks


def finish(
    objective: Searched,
    scheme: Scheme,
    finalists: Sequence[Contender],
    rivals: Mapping[str, Sequence[Contender]],
    finishing: Finishing,
) -> Workflow[Finish]:
    """Each list of `rivals` gives one baseline: its best member on the validation rows."""
    problem = objective.problem
    others = list({contender.key: contender for group in rivals.values() for contender in group}.values())
    tasks = [Task(objective, _retrain, (scheme, stack)) for stack in _stacks(problem, finalists)]
    common, own = yield from finishing.gather(_common_tasks(objective, scheme, others), tasks)
    baselines = dict(zip(baselines_for(problem.data), common, strict=False))
    stacks = own + common[len(baselines) :]
    retrained: dict[Key, Retrained] = {each.contender.key: each for stack in stacks for each in stack}

    def best(group: Sequence[Contender]) -> Retrained | None:
        sound = [each for contender in group if (each := retrained[contender.key]).trained.status != "diverged"]
        return min(sound, key=lambda each: (problem.task.loss(each.score), each.trained.loss), default=None)

    winner = best(finalists)
    if winner is None:
        raise RunError("Every finalist diverged when it was trained again. Lower the learning rate.")
    networks = {name: found for name, group in rivals.items() if (found := best(group))}
    [tested] = yield from gather([Task(objective, _conclude, (scheme, winner, networks, baselines, finishing.report))])
    for name in networks:
        tested.summary["baseline_details"][name]["starts"] = len(rivals[name])
    ranking = [_describe(retrained[contender.key]) for contender in finalists]
    brief = [{key: value for key, value in each.items() if key != "params"} for each in ranking]
    return Finish({"best": _describe(winner), "finalists": brief} | tested.summary, tested.files)
