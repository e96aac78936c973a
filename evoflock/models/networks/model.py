"""What a model must say for the searches, the trainer and the finish to work with it."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar

from evoflock.models.data.dataset import Dataset, Encoder
from evoflock.models.settings import Hyper
from evoflock.models.stack import heads
from evoflock.models.stack.network import Stack
from evoflock.models.stack.rules import Update
from evoflock.models.task import PredictionTask
from evoflock.search.space.base import Params
from evoflock.search.space.named import Named
from evoflock.search.space.parameters import Parameter, actual

MAX_WEIGHTS = 10_000_000


@dataclass(frozen=True)
class Design:
    """A candidate's parameters, in the form that the trainer takes."""

    architecture: Any
    update: Update
    batch_size: int
    encoding: Hashable

    @property
    def company(self) -> Hashable:
        """Designs that agree on this can share a stack."""
        shape = self.architecture if self.update.optimizer == "lm" else None
        return self.update.optimizer, self.update.beta2, self.batch_size, self.encoding, shape


class Model(ABC):
    name: ClassVar[str]
    Data: ClassVar[type[Dataset]]
    Encoder: ClassVar[type[Encoder]]
    Parameters: ClassVar[type[Hyper]]
    stack: type[Stack]
    sample: ClassVar[str]
    """The built-in data that it uses when given none."""
    blends: ClassVar[bool] = False
    """Whether its searches end with an ensemble by default."""
    given: ClassVar[Mapping[str, Parameter]] = {}
    """The user's `[space]` table, where its choices may hold objects."""

    def __init__(self, task: PredictionTask, preset: str | None = None) -> None:
        self.task, self.paper = task, preset == "paper"
        self.notes: list[str] = []
        """What the user should know before the search, in sentences."""

    @classmethod
    def data_defaults(cls, preset: str | None) -> dict[str, Any]:
        """Its own defaults for the `[data]` table."""
        return {}

    @classmethod
    def read_data(cls, table: Mapping[str, Any], preset: str | None, seed: int) -> Dataset:
        return cls.Data.read(cls.data_defaults(preset) | dict(table), cls.sample, seed)

    def restored_encoder(self, saved: Mapping[str, Any]) -> Any:
        return self.Encoder(**saved)

    def training_defaults(self, data: Any) -> dict[str, Any]:
        """Its own defaults for the `[training]` table."""
        return {}

    def search_defaults(self, search: str, data: Any) -> dict[str, Any]:
        """Its own default `budget` and `strategy` table for "architecture" or "weights"."""
        return {}

    def portfolio(self, data: Any) -> list[Params]:
        """What an architecture search tries first."""
        return []

    @property
    def head(self) -> heads.Head:
        if self.task.kind == "regression":
            return heads.Squared()
        return heads.Softmax() if self.task.kind == "multiclass" and len(self.task.targets) == 1 else heads.Logistic()

    @property
    def outputs(self) -> int | None:
        """How many numbers a network gives for a row, where that is not the width of the targets."""
        return None

    @abstractmethod
    def untuned(self, data: Any) -> Params:
        """The network without any search: the baseline, and what a weight search evolves."""

    @abstractmethod
    def ranges(self, data: Any) -> dict[str, Any]:
        """What an architecture search varies by default, in the form of a `[space]` table."""

    @abstractmethod
    def architecture(self, hyper: Any) -> Any:
        """What `stack` is built from."""

    @abstractmethod
    def encoding(self, hyper: Any) -> Hashable:
        """What the data's encoder is fitted with. Encoded folds are cached under it."""

    @abstractmethod
    def size(self, design: Design, data: Any) -> int:
        """About how many multiplications one row costs; for a dense network, its weights."""

    def work(self, design: Design, data: Any) -> int:
        """What a row costs a stack, in the units of `size`."""
        return self.size(design, data)

    def kept_to_the_cpu(self, design: Design) -> str | None:
        """Why this network cannot train on a GPU, if it cannot."""
        return None

    def override(self, base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
        """A `[space]` table with some entries replaced."""
        return {**base, **changes}

    def space(self, table: Mapping[str, Any]) -> Named:
        """The space that a `[space]` table stands for, once every end and option is known to be valid."""
        space = Named(table)
        for name, parameter in space.parameters.items():
            for value in parameter.extremes():
                self.hyper(actual({name: value}, space.parameters))
        return space

    def hyper(self, params: Params) -> Hyper:
        return self.Parameters.parse(params, "space")

    def design(self, params: Params) -> Design:
        hyper = self.hyper(params)
        update = Update(**{each.name: getattr(hyper, each.name) for each in fields(Update) if each.name != "schedule"})
        batch_size = 0 if hyper.optimizer == "lm" else hyper.batch_size
        return Design(self.architecture(hyper), update, batch_size, self.encoding(hyper))

    def check(self, space: Named, data: Any) -> None:
        """Refuse a space that holds networks which cannot be trained."""
        return


def batch_size_for(rows: int) -> int:
    """32 for a small table, doubling so that an epoch stays near 64 steps, up to 512."""
    return min(512, max(32, 1 << (rows // 128).bit_length()))
