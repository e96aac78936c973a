"""The search over one network's initial weights. Fitness is the loss on an inner split of the rows."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from evoflock.models.data.dataset import Dataset
from evoflock.models.finish.candidates import Contender
from evoflock.models.finish.finalists import finish
from evoflock.models.networks.model import Design, Model
from evoflock.models.problem import Problem
from evoflock.models.searches.objective import ModelObjective, detail
from evoflock.models.settings import TrainingSettings, WeightTrainingSettings
from evoflock.models.stack.network import Stack
from evoflock.models.stack.runtime import computing
from evoflock.models.stack.untrained import UntrainedLoss
from evoflock.search.errors import InputError
from evoflock.search.executor import Workflow
from evoflock.search.leaders import Leaders
from evoflock.search.objective import Finish, Finishing
from evoflock.search.results import Batch, Detail, Results, Score
from evoflock.search.space.base import Array
from evoflock.search.space.vector import Vector

DESCENT_CHECK_EVERY, DESCENT_PATIENCE = 10, 20
MAX_RANDOM_STARTS = 128
GENERATION_WORK = 300_000
"""With so many multiplications a candidate, a core scores a generation in the time that a GPU takes to be called."""
WIDENED, REACH_OF_A_CONSTANT = 1.5, 0.25
"""Training never quite undoes a start that is too large for its layer, so genes keep near the usual random weights."""


class WeightSearch(ModelObjective):
    Training: ClassVar[type[TrainingSettings]] = WeightTrainingSettings
    name = "weights"
    default_strategy = "iga"

    @classmethod
    def training_defaults(cls, model: Model, data: Dataset, given: Mapping[str, Any]) -> dict[str, Any]:
        blends = model.blends and not model.paper
        return super().training_defaults(model, data, given) | ({"ensemble": "networks"} if blends else {})

    def __init__(self, problem: Problem, given: Mapping[str, Any]) -> None:
        super().__init__(problem, given)
        model, training = problem.model, problem.training
        if training.ensemble == "all":
            raise InputError('A weight search blends networks only. Set training.ensemble to "networks" or "single".')
        self.table = model.override(model.untuned(problem.data), given)
        network = model.space(self.table)
        if network.free:
            name = next(iter(network.free))
            raise InputError(f"A weight search evolves one network, so space.{name} must be a single value.")
        self.table = network.to_spec()
        model.check(network, problem.data)
        problem.splits("held")
        self.params = network.complete({})
        self.design = model.design(self.params)
        self.space = self._genes(training.weight_range)
        self.scores = (Score("loss"),)
        self.cheap = training.fitness_epochs == 0
        self.max_passes = 1 + training.fitness_epochs

    def _genes(self, weight_range: float | None) -> Vector:
        weights = self._on_the_cpu().weights
        if weight_range is not None:
            return Vector(len(weights), -weight_range, weight_range)
        centres, spreads = weights.starting_ranges()
        reach = np.where(spreads > 0, WIDENED * spreads, REACH_OF_A_CONSTANT)
        return Vector(len(centres), centres - reach, centres + reach)

    def _on_the_cpu(self) -> Stack:
        """One network, for its layout. The driver holds nothing on a GPU."""
        kind, feed = self.problem.model.stack, self.problem.prepared("inner", self.design.encoding).feed
        with computing(kind.autograd):
            return kind([self.design.architecture], feed.frame(1))

    @property
    def usual_design(self) -> Design:
        return self.design

    @property
    def copies(self) -> int:
        return 1

    @property
    def gpu_worth_cores(self) -> float:
        if not self.cheap:
            return super().gpu_worth_cores
        rows = self.problem.prepared("inner", self.design.encoding).feed.valid_sizes[0]
        return self.problem.model.work(self.design, self.problem.data) * rows / GENERATION_WORK

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_untrained"}

    @cached_property
    def _untrained(self) -> UntrainedLoss:
        model, design = self.problem.model, self.design
        feed = self.problem.prepared("inner", design.encoding).feed_on(self.problem.device)
        work = model.work(design, self.problem.data)
        return UntrainedLoss(model.stack, design.architecture, feed, model.head, design.update.l2, work)

    def stacks(self, batch: Batch) -> list[Array]:
        if self.cheap and not batch.descend:
            return [np.arange(len(batch))]
        return self.problem.stacks([self.design] * len(batch), copies=1)

    def evaluate(self, batch: Batch) -> Results:
        training = self.problem.training
        if batch.descend:
            return self._trained(
                batch,
                epochs=training.descent_epochs,
                every=DESCENT_CHECK_EVERY,
                patience=DESCENT_PATIENCE,
                tolerance=training.descent_tolerance,
                keep_weights=True,
            )
        if epochs := training.fitness_epochs:
            return self._trained(batch, epochs=epochs, every=epochs, patience=0, keep_weights=training.write_back)
        return Results.of(self.scores, self._untrained(batch.values)[:, None], np.ones(len(batch)))

    def _trained(self, batch: Batch, **schedule: Any) -> Results:
        keys = [(trial,) for trial in batch.trials]
        stack = self.problem.train("inner", [self.design] * len(batch), keys, batch.values, penalised=True, **schedule)
        sound = [trained.status != "diverged" for trained in stack]
        losses = np.where(sound, [trained.loss for trained in stack], np.nan)
        improved = None
        if schedule["keep_weights"]:
            rows = zip(stack, batch.values, sound, strict=True)
            improved = np.array([trained.weights[0] if ok else start for trained, start, ok in rows], np.float64)
        details = None if all(sound) else [Detail() if ok else detail(t) for t, ok in zip(stack, sound, strict=True)]
        passes = np.array([1.0 + trained.epochs for trained in stack])
        return Results.of(self.scores, losses[:, None], passes, details, improved)

    def finalists(self, leaders: Leaders) -> list[Contender]:
        return [
            Contender(("finalist", int(trial)), self.params, int(trial), float(score), vector)
            for trial, vector, score in zip(leaders.trials, leaders.values, leaders.scores, strict=True)
        ][: self.problem.training.finalists]

    def finish(self, leaders: Leaders, passes: float, finishing: Finishing) -> Workflow[Finish]:
        training, finalists = self.problem.training, self.finalists(leaders)
        # Random weights get the search's work as further starts, each allowed its full training.
        starts = len(finalists) + math.ceil(passes / (training.folds * training.epochs))
        rivals = [Contender(("random", n), self.params) for n in range(min(starts, MAX_RANDOM_STARTS))]
        return finish(self, "held", finalists, {"untuned": rivals[:1], "random_weights": rivals}, finishing)
