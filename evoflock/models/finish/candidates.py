"""Trained models with their out-of-fold predictions: what an ensemble is chosen from."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from safetensors import numpy as safetensors

from evoflock.models.calibration import calibrated, fit_calibration
from evoflock.models.members.member import Member
from evoflock.models.members.networks import FoldNetworks
from evoflock.models.problem import Problem, Scheme
from evoflock.models.stack.session import Key
from evoflock.models.stack.trainer import Trained
from evoflock.search.space.base import Array, Params


class Candidate(ABC):
    @abstractmethod
    def out_of_fold(self, problem: Problem) -> Array: ...

    @abstractmethod
    def member(self, problem: Problem) -> Member: ...

    @abstractmethod
    def description(self) -> dict[str, Any]:
        """For result.json. A network that was no trial is the untuned one, from random weights."""


@dataclass(frozen=True)
class Contender:
    """A network that is yet to be trained."""

    key: Key
    params: Params
    trial: int | None = None
    search_score: float | None = None
    start: Array | None = None


@dataclass(frozen=True)
class TrainedNetwork(Candidate):
    contender: Contender
    scheme: Scheme
    trained: Trained
    score: float

    def _uncalibrated(self, problem: Problem) -> tuple[Array, Array]:
        return problem.out_of_fold(self.scheme, problem.model.design(self.contender.params), self.trained)

    def out_of_fold(self, problem: Problem) -> Array:
        truth, predictions = self._uncalibrated(problem)
        return calibrated(problem.task, predictions, fit_calibration(problem.task, truth, predictions))

    def _once_more(self, problem: Problem) -> Trained | None:
        """Trained on the data's final split, if it has one, for as many epochs as the folds found best."""
        if not problem.splits("final"):
            return None
        epochs = self.trained.best_epoch
        [again] = train(problem, "final", [self.contender], epochs=epochs, every=max(1, epochs), patience=0)
        return None if again.status == "diverged" else again

    def member(self, problem: Problem) -> FoldNetworks:
        params, final = self.contender.params, self._once_more(problem)
        calibration = fit_calibration(problem.task, *self._uncalibrated(problem))
        folds = problem.prepared("final" if final else self.scheme, problem.model.design(params).encoding)
        networks = FoldNetworks(problem.model, folds.encoders, params, folds.feed.inputs, calibration)
        networks.stack.weights.load((final or self.trained).weights)
        networks.stack.statistics.load((final or self.trained).statistics)
        return networks

    def description(self) -> dict[str, Any]:
        return {"kind": FoldNetworks.kind, "trial": self.contender.trial, "params": self.contender.params}

    def to_bytes(self) -> bytes:
        """Of a network that was trained in the search."""
        arrays = {name: np.ascontiguousarray(getattr(self.trained, name)) for name in _ARRAYS}
        facts = [self.contender.params, self.score, {name: getattr(self.trained, name) for name in _FIGURES}]
        return safetensors.save(arrays | {"facts": np.frombuffer(json.dumps(facts).encode(), np.uint8)})

    @classmethod
    def from_bytes(cls, trial: int, content: bytes) -> Self:
        arrays = safetensors.load(content)
        params, score, figures = json.loads(arrays.pop("facts").tobytes())
        return cls(Contender((trial,), params, trial, score), "search", Trained(**figures | arrays), score)


_ARRAYS, _FIGURES = ("outputs", "weights", "statistics"), ("status", "curve", "best_epoch", "loss")


def train(problem: Problem, scheme: Scheme, contenders: Sequence[Contender], **changes: Any) -> list[Trained]:
    designs = [problem.model.design(contender.params) for contender in contenders]
    starts = None if contenders[0].start is None else np.array([contender.start for contender in contenders])
    keys = [contender.key for contender in contenders]
    settings: dict[str, Any] = {"keep_weights": True} | changes
    return problem.train(scheme, designs, keys, starts, **settings)


def trained_networks(
    problem: Problem, scheme: Scheme, contenders: Sequence[Contender], **changes: Any
) -> list[TrainedNetwork]:
    """As one stack. `changes` replace parts of the usual schedule."""
    return [
        TrainedNetwork(each, scheme, trained, problem.score(scheme, problem.model.design(each.params), trained))
        for each, trained in zip(contenders, train(problem, scheme, contenders, **changes), strict=True)
    ]


@dataclass(frozen=True)
class Fitted(Candidate):
    """A linear model or boosted trees."""

    fitted: Member
    valid: Array
    settings: Mapping[str, Any]

    def out_of_fold(self, problem: Problem) -> Array:
        return self.valid

    def member(self, problem: Problem) -> Member:
        return self.fitted

    def description(self) -> dict[str, Any]:
        return {"kind": self.fitted.kind, "trial": None, "params": dict(self.settings)}
