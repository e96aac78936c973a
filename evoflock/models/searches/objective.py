"""What a model's two searches share."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from evoflock.models.calibration import weighted
from evoflock.models.data.dataset import Dataset
from evoflock.models.networks.model import Design, Model
from evoflock.models.problem import STACK_WORK, Problem
from evoflock.models.settings import TrainingSettings
from evoflock.models.stack.trainer import Trained
from evoflock.search.objective import Objective, halves
from evoflock.search.results import Batch, Detail
from evoflock.search.space.base import Array

LAUNCH_WORK = {False: 4_000_000, True: 400_000}
"""The multiplications that a core does while a GPU takes one candidate's step, by whether that is a CUDA graph."""


class ModelObjective(Objective):
    Training: ClassVar[type[TrainingSettings]] = TrainingSettings
    name: ClassVar[str]
    default_strategy: ClassVar[str | None] = None
    cheap = False
    """A generation takes about as long as a message to a worker."""
    table: dict[str, Any]
    """The `[space]` table, with the model's defaults filled in."""

    def __init__(self, problem: Problem, given: Mapping[str, Any]) -> None:
        """`given` is the user's `[space]` table."""
        self.problem = problem

    @classmethod
    def training_defaults(cls, model: Model, data: Dataset, given: Mapping[str, Any]) -> dict[str, Any]:
        """`given` is the user's `[training]` table."""
        return {key: value for key, value in model.training_defaults(data).items() if key in cls.Training.model_fields}

    @classmethod
    def build(cls, kind: type[Model], spec: Any) -> "ModelObjective":
        """Read the data and check the settings. `spec` has the attributes of a run's spec."""
        data = kind.read_data(spec.data, spec.preset, spec.seed)
        model = kind(data.task, spec.preset)
        training = cls.Training.parse(cls.training_defaults(model, data, spec.training) | spec.training, "training")
        task = data.task.scored_by(training.metric)
        if training.class_weight:
            task = weighted(task, data.truth[data.development], training.class_weight)
        if training.threshold is not None:
            task = task.deciding_at(training.threshold)
        model.task = data.task = task
        data.check_metric()
        training = training.model_copy(update={"metric": data.task.metric})
        return cls(Problem(model, data, training, spec.seed), spec.space)

    @property
    def search_defaults(self) -> dict[str, Any]:
        own = self.problem.model.search_defaults(self.name, self.problem.data)
        # A stack is quick only when it is full.
        return own | {"strategy": {"ramp": 0} | own.get("strategy", {})}

    @property
    @abstractmethod
    def usual_design(self) -> Design:
        """Its networks cost about as much as this one."""

    @property
    def full_stack(self) -> int:
        """About how many candidates fill a stack."""
        return max(1, int(STACK_WORK[self.problem.device] / self._step_work))

    @property
    def _step_work(self) -> int:
        return self.problem.work(self.usual_design) * self.copies

    @property
    def copies(self) -> int:
        """The networks of one candidate."""
        return int(self.problem.training.folds)

    @property
    def gpu_worth_cores(self) -> float:
        """A GPU's step takes the time of launching its kernels, and a core's grows with the work."""
        return self._step_work / LAUNCH_WORK[self.problem.training.cuda_graphs]

    def spread(self, workers: int, most_stacked: int | None) -> dict[str, Any]:
        problem = self.problem
        problem.workers = workers
        if problem.training.most_stacked is None:
            problem.training = problem.training.model_copy(update={"most_stacked": most_stacked})
        return self.tables()

    @abstractmethod
    def stacks(self, batch: Batch) -> list[Array]:
        """The rows that are computed together."""

    def cut(self, batch: Batch, wanted: Array, bundle: int) -> list[Array]:
        """A result's last bits depend on the rest of its stack, so stacks are computed whole."""
        return [rows for rows in self.stacks(batch) if wanted[rows].any()]

    def cut_after(self, fault: str, rows: Array) -> tuple[list[Array], str]:
        return halves(fault, rows)

    def tables(self) -> dict[str, Any]:
        """Its tables of the spec, with every default filled in."""
        data, training = self.problem.data.settings, self.problem.training
        return {"data": data.model_dump(), "training": training.model_dump(), "space": self.table}


def detail(trained: Trained) -> Detail:
    if trained.status == "diverged":
        return Detail(error=f"The loss was not finite at epoch {trained.epochs}.")
    return Detail(curve=trained.curve, pruned=trained.status == "pruned", metrics={"best_epoch": trained.best_epoch})
