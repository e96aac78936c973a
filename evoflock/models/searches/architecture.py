"""The search over hyperparameters, each candidate scored by cross-validation."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from evoflock.models.data.dataset import Dataset
from evoflock.models.finish.candidates import Contender, TrainedNetwork, trained_networks
from evoflock.models.finish.finalists import finish
from evoflock.models.networks.model import Model
from evoflock.models.problem import Problem
from evoflock.models.searches.objective import ModelObjective, detail
from evoflock.models.settings import ArchitectureTrainingSettings
from evoflock.search.executor import Workflow
from evoflock.search.leaders import Leaders
from evoflock.search.objective import Finish, Finishing
from evoflock.search.results import COMPLETE, Batch, Results, Score
from evoflock.search.space.base import Array, Params
from evoflock.search.space.named import Named
from evoflock.search.space.parameters import parse_parameter

GPU_POPULATION = 32


class ArchitectureSearch(ModelObjective):
    name = "architecture"
    Training = ArchitectureTrainingSettings
    space: Named

    @classmethod
    def training_defaults(cls, model: Model, data: Dataset, given: Mapping[str, Any]) -> dict[str, Any]:
        # A network that is chosen for its size must be the one that is saved.
        blends = model.blends and not model.paper and not given.get("minimize_size")
        return super().training_defaults(model, data, given) | ({"ensemble": "all"} if blends else {})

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
        return own | {"strategy": wide | unpruned | own.get("strategy", {}), "start": self._portfolio()}

    def _portfolio(self) -> list[Params]:
        """The model's good settings, as far as the space allows them. The strategy draws what it does not."""
        points: list[Params] = []
        for settings in self.problem.model.portfolio(self.problem.data):
            point = {name: value for name, value in settings.items() if self.space.allows(name, value)}
            points += [point] * bool(point and point not in points)
        return points

    def stacks(self, batch: Batch) -> list[Array]:
        designs = [self.problem.model.design(params) for params in batch.values]
        return self.problem.stacks(designs, self.problem.training.folds)

    def evaluate(self, batch: Batch) -> Results:
        problem, model = self.problem, self.problem.model
        kept = problem.training.ensemble != "single"
        contenders = [Contender((trial,), params) for trial, params in zip(batch.trials, batch.values, strict=True)]
        networks = trained_networks(problem, "search", contenders, cutoffs=batch.cutoffs, keep_weights=kept)
        scores = [[each.score, model.size(model.design(each.contender.params), problem.data)] for each in networks]
        passes = [each.trained.epochs * problem.training.folds for each in networks]
        details = [detail(each.trained) for each in networks]
        for each, own in zip(networks, details, strict=True):
            if kept and each.trained.status == "complete":
                own["product"] = each.to_bytes()
        return Results.of(self.scores, np.array(scores)[:, : len(self.scores)], np.array(passes, float), details)

    def finish(self, leaders: Leaders, passes: float, finishing: Finishing) -> Workflow[Finish]:
        training, single = self.problem.training, self.problem.training.ensemble == "single"
        best = [
            Contender(("finalist", int(trial)) if single else (int(trial),), params, int(trial), float(score))
            for trial, params, score in zip(leaders.trials, leaders.values, leaders.scores, strict=True)
        ]
        rivals = {"untuned": [Contender(("untuned",), self.problem.model.untuned(self.problem.data))]}
        if single:
            return finish(self, "fresh", best[: training.finalists], rivals, finishing)
        ready = [TrainedNetwork.from_bytes(*each) for each in finishing.products.items()]
        complete = [each for each, status in zip(best, leaders.statuses, strict=True) if status == COMPLETE]
        lost = [each for each in complete or best[:1] if each.trial not in finishing.products]
        return finish(self, "search", lost, rivals, finishing, ready)
