"""Makes the winner a plain module, and only then looks at the test rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import nn

from evoflock.models.finish.assessment import FEW_ROWS
from evoflock.models.finish.bootstrap import FEWEST_RESAMPLES, interval
from evoflock.models.finish.candidates import TrainedNetwork
from evoflock.models.finish.finalists import describe
from evoflock.models.finish.verdict import verdict
from evoflock.models.problem import Problem
from evoflock.models.stack.feed import pieces
from evoflock.models.stack.runtime import computing
from evoflock.models.tensors import saved
from evoflock.models.tensors.layout import Layout
from evoflock.search.objective import Finish
from evoflock.search.seeds import stream
from evoflock.search.space.base import Array


def _module(problem: Problem, network: TrainedNetwork) -> nn.Module:
    blueprint = problem.model.design(network.contender.params).architecture
    frame = problem.prepared("search", None).feed.frame(1)
    with computing(autograd=True):
        stack = problem.model.stack([blueprint], frame)
        stack.weights.load(network.trained.weights)
        stack.statistics.load(network.trained.statistics)
        return saved.filled(blueprint.build(0, 0), stack.named(0))


def _outputs(module: nn.Module, inputs: Array) -> Array:
    with computing(autograd=True):
        return torch.cat([Layout.flat(module(torch.tensor(inputs[at]))) for at in pieces(len(inputs))]).numpy()


def _resampled(problem: Problem, truth: Array, outputs: Array) -> Iterator[float]:
    random = stream(problem.seed, "bootstrap")
    for _ in range(FEWEST_RESAMPLES):
        rows = random.integers(len(truth), size=len(truth))
        try:
            yield problem.task.validation_score(truth[rows], outputs[rows])
        except ValueError:
            # A resample may lack a class.
            yield np.nan


def _tested(problem: Problem, winner: nn.Module, untuned: nn.Module) -> dict[str, Any]:
    data, metric, loss = problem.data, problem.task.metric, problem.task.score.as_loss
    truth, outputs = data.truth[data.test], [_outputs(each, data.raw(data.test)) for each in (winner, untuned)]
    ours, theirs = (problem.task.validation_score(truth, each) for each in outputs)
    spread, their_spread = (np.fromiter(_resampled(problem, truth, each), float) for each in outputs)
    gain = {"gain": loss(theirs) - loss(ours), "gain_interval": interval(loss(their_spread) - loss(spread))}
    details, enough = {"untuned": {"interval": interval(their_spread)} | gain}, len(truth) >= FEW_ROWS
    return {
        "test": {metric: ours},
        "test_interval": {metric: interval(spread)},
        "baselines": {"untuned": {metric: theirs}},
        "baseline_details": details,
        "verdict": verdict(metric, details, {"untuned": theirs}, enough),
        "warnings": [] if enough else [f"The test has too few rows to judge: only {len(truth)}."],
    }


def conclude(problem: Problem, winner: TrainedNetwork, untuned: TrainedNetwork) -> Finish:
    contender, module = winner.contender, _module(problem, winner)
    summary: dict[str, Any] = {"best": describe(winner), "metric": problem.task.metric, "tensors": True}
    if len(problem.data.test):
        is_sound = untuned.trained.weights is not None
        blank = problem.model.design(untuned.contender.params).architecture
        summary |= _tested(problem, module, _module(problem, untuned) if is_sound else blank.build(0, 0).eval())
    return Finish(summary, saved.files(problem.model.design(contender.params).architecture, module))
