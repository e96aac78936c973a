"""The search over hyperparameters, each candidate scored by cross-validation."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from evoflock.models.finish.finalists import Contender, finish
from evoflock.models.problem import Problem
from evoflock.models.searches.objective import ModelObjective, detail
from evoflock.models.settings import ArchitectureTrainingSettings
from evoflock.search.executor import Workflow
from evoflock.search.leaders import Leaders
from evoflock.search.objective import Finish, Finishing
from evoflock.search.results import Batch, Results, Score
from evoflock.search.space.base import Array
from evoflock.search.space.named import Named
from evoflock.search.space.parameters import parse_parameter

GPU_POPULATION = 32


class ArchitectureSearch(ModelObjective):
    name = "architecture"
    Training = ArchitectureTrainingSettings
    space: Named

    def __init__(self, problem: Problem, given: Mapping[str, Any]) -> None:
        super().__init__(problem, given)
        model, data = problem.model, problem.data
        table = model.override(model.override(model.untuned(data), model.ranges(data)), given)
        self.table = {name: parse_parameter(name, value).to_spec() for name, value in table.items()}
        self.space = model.space(self.table)
        model.check(self.space, data)
        problem.splits("search")
        self.scores = (problem.task.score, *[Score("size")] * problem.training.minimize_size)
        self.max_passes = problem.training.epochs * problem.training.folds

    @property
    def search_defaults(self) -> dict[str, Any]:
        own = super().search_defaults
        # A GPU is only kept busy by a large stack.
        wide = {"population": GPU_POPULATION} if self.problem.device == "cuda" else {}
        # A small network's loss says nothing about its place on the front.
        unpruned = {"pruning": False} if self.problem.training.minimize_size else {}
        return own | {"strategy": wide | unpruned | own.get("strategy", {})}

    def stacks(self, batch: Batch) -> list[Array]:
        designs = [self.problem.model.design(params) for params in batch.values]
        return self.problem.stacks(designs, self.problem.training.folds)

    def evaluate(self, batch: Batch) -> Results:
        problem = self.problem
        designs = [problem.model.design(params) for params in batch.values]
        stack = problem.train("search", designs, [(trial,) for trial in batch.trials], cutoffs=batch.cutoffs)
        scores = [
            [problem.score("search", design, trained), problem.model.size(design, problem.data)][: len(self.scores)]
            for design, trained in zip(designs, stack, strict=True)
        ]
        passes = [trained.epochs * problem.training.folds for trained in stack]
        return Results.of(
            self.scores, np.array(scores), np.array(passes, float), [detail(trained) for trained in stack]
        )

    def finish(self, leaders: Leaders, passes: float, finishing: Finishing) -> Workflow[Finish]:
        problem = self.problem
        finalists = [
            Contender(("finalist", int(trial)), params, int(trial), float(score))
            for trial, params, score in zip(leaders.trials, leaders.values, leaders.scores, strict=True)
        ]
        untuned = Contender(("untuned",), problem.model.untuned(problem.data))
        return finish(self, "fresh", finalists[: problem.training.finalists], {"untuned": [untuned]}, finishing)
