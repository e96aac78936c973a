"""The search over hyperparameters, each candidate scored by cross-validation."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from safetensors import numpy as safetensors

from evoflock.models.data.dataset import Dataset
from evoflock.models.finish.candidates import Contender, TrainedNetwork, trained_networks
from evoflock.models.finish.finalists import finish
from evoflock.models.networks.model import Design, Model
from evoflock.models.problem import Problem
from evoflock.models.searches.objective import ModelObjective, detail
from evoflock.models.settings import ArchitectureTrainingSettings, TrainingSettings
from evoflock.search.errors import InputError
from evoflock.search.executor import Workflow
from evoflock.search.leaders import Leaders
from evoflock.search.objective import Finish, Finishing
from evoflock.search.results import COMPLETE, Batch, Detail, Results, Score
from evoflock.search.space.base import Array, Params
from evoflock.search.space.named import Named
from evoflock.search.space.parameters import parse_parameter
from evoflock.search.stints import Stint

GPU_POPULATION = 32
CAN_CHANGE = ("lr", "weight_decay", "l2", "momentum", "rho", "label_smoothing", "dropout")
"""While a network trains."""


class ArchitectureSearch(ModelObjective):
    name = "architecture"
    Training: ClassVar[type[TrainingSettings]] = ArchitectureTrainingSettings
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
        in_stints = {
            "steps": self.problem.training.epochs,
            "mutate": [n for n in self._can_change() if n in self.space.free],
        }
        return own | {
            "strategy": wide | unpruned | own.get("strategy", {}),
            "stints": in_stints,
            "start": self._portfolio(),
        }

    @property
    def usual_design(self) -> Design:
        [middle] = self.space.decode(np.full((1, self.space.size), 0.5))
        return self.problem.model.design(middle)

    def _can_change(self) -> list[str]:
        """A parameter that goes to a user's factory may set a shape."""
        return [name for name in CAN_CHANGE if name in self.problem.model.Parameters.model_fields]

    def check_stints(self, changing: Collection[str]) -> None:
        if fixed := [name for name in changing if name not in self._can_change()]:
            raise InputError(
                f"strategy.mutate: {fixed[0]} cannot change in training. Choose from {self._can_change()}."
            )
        if "lm" in getattr(self.space.parameters.get("optimizer"), "options", ()):
            raise InputError('The optimizer "lm" cannot be paused. Give space.optimizer without it.')

    def _portfolio(self) -> list[Params]:
        """The model's good settings, as far as the space allows them. The strategy draws what it does not."""
        points: list[Params] = []
        for settings in self.problem.model.portfolio(self.problem.data):
            point = {name: value for name, value in settings.items() if self.space.allows(name, value)}
            points += [point] * bool(point and point not in points)
        return points

    def stacks(self, batch: Batch) -> list[Array]:
        designs = [self.problem.model.design(params) for params in batch.values]
        spans = [(stint.since, stint.until) for stint in batch.stints] if batch.stints else [(0, 0)] * len(batch)
        stacks = []
        for span in dict.fromkeys(spans):
            rows = np.flatnonzero([each == span for each in spans])
            cut = self.problem.stacks([designs[row] for row in rows], self.problem.training.folds)
            stacks += [rows[places] for places in cut]
        return stacks

    def _results(self, networks: Sequence[TrainedNetwork], details: list[Detail], since: int = 0) -> Results:
        problem, model = self.problem, self.problem.model
        scores = [[each.score, model.size(model.design(each.contender.params), problem.data)] for each in networks]
        passes = [(each.trained.epochs - since) * problem.training.folds for each in networks]
        return Results.of(self.scores, np.array(scores)[:, : len(self.scores)], np.array(passes, float), details)

    @property
    def keeps_networks(self) -> bool:
        return bool(self.problem.training.ensemble != "single")

    def evaluate(self, batch: Batch) -> Results:
        contenders = [Contender((batch.seeded_as(row),), params) for row, params in enumerate(batch.values)]
        if batch.stints:
            return self._stints(contenders, batch.stints)
        kept = self.keeps_networks
        networks = trained_networks(self.problem, "search", contenders, cutoffs=batch.cutoffs, keep_weights=kept)
        details = [detail(each.trained) for each in networks]
        for each, own in zip(networks, details, strict=True):
            if kept and each.trained.status == "complete":
                own["product"] = each.to_bytes()
        return self._results(networks, details)

    def _stints(self, contenders: Sequence[Contender], stints: Sequence[Stint]) -> Results:
        """All have one span. A member that copies another starts from that one's rows of the stack."""
        since, until = stints[0].since, stints[0].until
        states = [safetensors.load(stint.checkpoint.read()) for stint in stints if stint.checkpoint]
        span = {"since": since, "epochs": until, "every": until, "patience": 0, "keep_state": True}
        networks = trained_networks(self.problem, "search", contenders, states=states, **span)
        details = [detail(each.trained) for each in networks]
        for each, own, stint in zip(networks, details, stints, strict=True):
            if each.trained.status == "diverged":
                continue
            assert each.trained.state
            if stint.is_last or 0 < self.problem.model.design(each.contender.params).update.cosine_epochs <= until:
                own["product"] = each.to_bytes()
            else:
                own |= Detail(checkpoint=safetensors.save(each.trained.state), pruned=True)
        return self._results(networks, details, since)

    def finish(self, leaders: Leaders, passes: float, finishing: Finishing) -> Workflow[Finish]:
        training, single = self.problem.training, self.problem.training.ensemble == "single"
        # Networks that were trained in stints cannot be trained again from their parameters.
        single = single and not finishing.products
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
