"""The two searches on tensors. Each ends with one module, which is tested beside the untuned one."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from pydantic import Field

from evoflock.models.finish.candidates import Contender, TrainedNetwork
from evoflock.models.finish.finalists import retrain
from evoflock.models.problem import Problem
from evoflock.models.searches.architecture import ArchitectureSearch
from evoflock.models.searches.objective import ModelObjective
from evoflock.models.searches.weights import WeightSearch
from evoflock.models.settings import ArchitectureTrainingSettings, WeightTrainingSettings
from evoflock.models.tensors.conclusion import conclude
from evoflock.models.tensors.data import TensorData
from evoflock.models.tensors.model import TensorModule
from evoflock.search.errors import InputError, RunError, suggest
from evoflock.search.executor import Task, Workflow, gather
from evoflock.search.leaders import Leaders
from evoflock.search.objective import Finish, Finishing

NOT_FOR_TENSORS = ("metric", "class_weight", "threshold", "minimize_size", "validation_size", "ensemble")


class _ArchitectureTraining(ArchitectureTrainingSettings):
    folds: Literal[1] = 1


class _WeightTraining(WeightTrainingSettings):
    folds: Literal[1] = 1
    weight_range: float | None = Field(None, gt=0)


def _concluded(objective: ModelObjective, winner: TrainedNetwork, untuned: TrainedNetwork) -> Finish:
    return conclude(objective.problem, winner, untuned)


def _finish(
    objective: ModelObjective, ready: Sequence[TrainedNetwork], finalists: Sequence[Contender], untuned: Contender
) -> Workflow[Finish]:
    stacks = [[untuned], *([finalists] if finalists else [])]
    [rival], *trained = yield from gather([Task(objective, retrain, ("search", stack)) for stack in stacks])
    sound = [each for stack in (ready, *trained) for each in stack if each.trained.status != "diverged"]
    if not sound:
        raise RunError("Every finalist diverged when it was trained. Lower the learning rate.")
    winner = min(sound, key=lambda each: objective.problem.task.loss(each.score))
    [finish] = yield from gather([Task(objective, _concluded, (winner, rival))])
    return finish  # type: ignore[no-any-return]


class TensorArchitectureSearch(ArchitectureSearch):
    Training = _ArchitectureTraining

    @property
    def keeps_networks(self) -> bool:
        return True

    def finish(self, leaders: Leaders, passes: float, finishing: Finishing) -> Workflow[Finish]:
        trial, untuned = int(leaders.trials[0]), Contender(("untuned",), self.problem.model.untuned(self.problem.data))
        if trial in finishing.products:
            return _finish(self, [TrainedNetwork.from_bytes(trial, finishing.products[trial])], [], untuned)
        return _finish(self, [], [Contender((trial,), leaders.values[0], trial, float(leaders.scores[0]))], untuned)


class TensorWeightSearch(WeightSearch):
    Training = _WeightTraining

    def finish(self, leaders: Leaders, passes: float, finishing: Finishing) -> Workflow[Finish]:
        return _finish(self, [], self.finalists(leaders), Contender(("random", 0), self.params))


SEARCHES: Mapping[str, type[ModelObjective]] = {"architecture": TensorArchitectureSearch, "weights": TensorWeightSearch}


def build(search: str, factory: Callable[..., Any], spec: Any) -> ModelObjective:
    """`spec` has the attributes of a run's spec."""
    if search not in SEARCHES:
        raise InputError(f'There is no search "{search}". {suggest(search, SEARCHES)}')
    training = SEARCHES[search].Training.parse(spec.training, "training")
    defaults = SEARCHES[search].Training.parse({})
    for key in NOT_FOR_TENSORS:
        if getattr(training, key, None) != getattr(defaults, key, None):
            raise InputError(f"training.{key} does not apply to tensors, which have their own loss, metric and split.")
    data = TensorData.read(spec.data, "", spec.seed)
    model = TensorModule(factory, spec.space, data, spec.data["path"], spec.direction)
    data.task = model.task
    return SEARCHES[search](Problem(model, data, training, spec.seed), spec.space)
