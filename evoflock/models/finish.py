"""The honest finish: train the finalists again, choose one, and only then look at the test rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evoflock.models.assessment import assess
from evoflock.models.data.dataset import Forecast
from evoflock.models.ensemble import Ensemble
from evoflock.models.objective import ModelObjective
from evoflock.models.problem import Problem, Scheme
from evoflock.models.stack.trainer import Key, Trained
from evoflock.search.errors import RunError
from evoflock.search.executor import Job, Task, gather
from evoflock.search.objective import Finish
from evoflock.search.space import Array, Params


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


def _retrain(objective: ModelObjective, scheme: Scheme, contenders: Sequence[Contender]) -> list[Retrained]:
    problem = objective.problem
    designs = [problem.model.design(contender.params) for contender in contenders]
    starts = None if contenders[0].start is None else np.array([contender.start for contender in contenders])
    stack = problem.train(scheme, designs, [contender.key for contender in contenders], starts, keep_weights=True)
    return [
        Retrained(contender, trained, problem.score(scheme, design, trained))
        for contender, design, trained in zip(contenders, designs, stack, strict=True)
    ]


def _baseline(objective: ModelObjective, name: str) -> Forecast:
    problem = objective.problem
    with problem.data.one_thread():
        return problem.data.baselines()[name](problem.splits("fresh"), problem.row_weights)


def _ensemble(problem: Problem, scheme: Scheme, chosen: Retrained) -> tuple[Ensemble, Forecast]:
    params, trained = chosen.contender.params, chosen.trained
    design = problem.model.design(params)
    prepared = problem.prepared(scheme, design.encoding)
    truth, predictions = problem.out_of_fold(scheme, design, trained)
    thresholds = problem.task.thresholds(truth, predictions)
    ensemble = Ensemble(problem.model, params, prepared.encoders, prepared.feed.inputs, thresholds)
    ensemble.stack.weights.load(trained.weights)
    ensemble.stack.statistics.load(trained.statistics)
    on_test = ensemble.outputs(problem.data.raw(problem.data.test))
    return ensemble, Forecast(truth, predictions, on_test, {"best_epoch": trained.best_epoch})


def _conclude(
    objective: ModelObjective,
    scheme: Scheme,
    winner: Retrained,
    networks: Mapping[str, Retrained],
    baselines: Mapping[str, Forecast],
) -> Finish:
    problem = objective.problem
    ensemble, forecast = _ensemble(problem, scheme, winner)
    rivals = {name: _ensemble(problem, scheme, network)[1] for name, network in networks.items()}
    with problem.data.one_thread():
        return Finish(assess(problem, forecast, rivals | dict(baselines)), ensemble.files())


def _describe(each: Retrained) -> dict[str, Any]:
    contender = each.contender
    params = contender.params if contender.start is None else {"x": contender.start.tolist()}
    return {
        "trial": contender.trial,
        "params": params,
        "score": contender.search_score,
        "retrained": each.score,
    }


def run(
    objective: ModelObjective,
    scheme: Scheme,
    finalists: Sequence[Contender],
    rivals: Mapping[str, Sequence[Contender]],
) -> Job[Finish]:
    """Each list of `rivals` gives one baseline: its best member on the validation rows."""
    problem = objective.problem
    others = list({contender.key: contender for group in rivals.values() for contender in group}.values())
    tasks = [
        Task(objective, _retrain, (scheme, [group[row] for row in rows]))
        for group in (finalists, others)
        for rows in problem.stacks([problem.model.design(each.params) for each in group], problem.training.folds)
    ]
    names = list(problem.data.baselines())
    values = yield from gather([*(Task(objective, _baseline, (name,)) for name in names), *tasks])
    baselines = dict(zip(names, values, strict=False))
    retrained: dict[Key, Retrained] = {each.contender.key: each for part in values[len(names) :] for each in part}

    def best(group: Sequence[Contender]) -> Retrained | None:
        sound = [each for contender in group if (each := retrained[contender.key]).trained.status != "diverged"]
        return min(sound, key=lambda each: (problem.task.loss(each.score), each.trained.loss), default=None)

    winner = best(finalists)
    if winner is None:
        raise RunError("Every finalist diverged when it was trained again. Lower the learning rate.")
    networks = {name: found for name, group in rivals.items() if (found := best(group))}
    finish: Finish
    [finish] = yield from gather([Task(objective, _conclude, (scheme, winner, networks, baselines))])
    for name in networks:
        finish.summary["baseline_details"][name]["starts"] = len(rivals[name])
    ranking = [_describe(retrained[contender.key]) for contender in finalists]
    brief = [{key: value for key, value in each.items() if key != "params"} for each in ranking]
    return Finish({"best": _describe(winner), "finalists": brief} | finish.summary, finish.files)
