"""A user's factory of modules as a model for tensors."""

from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from evoflock.models.networks.model import MAX_WEIGHTS, Design
from evoflock.models.networks.own_module import ModuleHyper, OwnModule
from evoflock.models.stack.modules import PROBE_ROWS, Blueprint, Example, obstacle
from evoflock.models.stack.runtime import computing
from evoflock.models.tensors.criterion import OwnLoss, OwnMetric, cross_entropy, head_for, squared_error
from evoflock.models.tensors.data import TensorData
from evoflock.models.tensors.given import Tensors
from evoflock.models.tensors.layout import Layout
from evoflock.search.errors import InputError
from evoflock.search.results import Score
from evoflock.search.space.base import Params
from evoflock.search.space.named import Named
from evoflock.search.space.parameters import parse_parameter

VALUE_WORK = 12


@lru_cache(maxsize=1024)
def _values_in_a_row(blueprint: Blueprint) -> int:
    """That a forward pass keeps for the backward one, apart from the weights."""
    module, kept = blueprint.build(0, 0), dict[int, int]()

    def count(tensor: Tensor) -> Tensor:
        kept[tensor.untyped_storage().data_ptr()] = tensor.numel()
        return tensor

    with (
        computing(autograd=True),
        torch.enable_grad(),
        torch.autograd.graph.saved_tensors_hooks(count, lambda same: same),
    ):
        module(rows := blueprint.rows(0))
    weights = {tensor.untyped_storage().data_ptr() for tensor in module.parameters()}
    return sum(size for place, size in kept.items() if place not in weights) // len(rows)


def _score(given: Tensors, direction: Any) -> Score:
    if given.metric and direction is None:
        raise InputError('Say whether a high metric is good: direction="maximize", or "minimize".')
    if not isinstance(direction, str | None) or (direction == "maximize" and not given.metric):
        raise InputError(f"Tensors have one score, their metric or else their loss, but direction is {direction!r}.")
    name = getattr(given.metric, "__name__", "") if given.metric else "loss"
    return Score(name if name.isidentifier() else "metric", direction == "maximize")


class TensorModule(OwnModule):
    def __init__(
        self, factory: Callable[..., Any], space: Mapping[str, Any], data: TensorData, given: Tensors, direction: Any
    ) -> None:
        self.own_factory, self.schedule = factory, given.schedule
        self.given = {name: parse_parameter(name, each) for name, each in space.items()}  # type: ignore[misc]
        for name in self.given.keys() & {"label_smoothing", "scaling"}:
            raise InputError(f"space.{name} does not apply to tensors. Put it in your loss or your module.")
        rows = data.development[:PROBE_ROWS]
        inputs = torch.from_numpy(data.raw(rows))
        outputs = int(data.truth.max()) + 1 if data.are_classes else data.targets.width
        self.example = Example(inputs, outputs)
        loss = given.loss or (cross_entropy if data.are_classes else squared_error)
        score = _score(given, direction)
        try:
            super().__init__(self._try_out(data, loss, given.metric or loss, score))
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"Your module, loss, metric or schedule fails on {len(rows)} rows of shape {tuple(inputs.shape[1:])}: "
                f"{type(error).__name__}: {error}"
            ) from error

    def _try_out(self, data: TensorData, loss: Any, metric: Any, score: Score) -> OwnMetric:
        """Learn the shapes of the outputs from the untuned module."""
        design = self.design(self.untuned(data))  # type: ignore[arg-type]
        design.update.lr_in(1)
        with computing(autograd=True):
            outputs = design.architecture.build(0, 0).eval()(self.example.inputs.clone())
            self._head = head_for(loss, Layout.of(outputs), data.targets, data.truth)
            columns = Layout.flat(outputs).mT, torch.from_numpy(data.truth[data.development[:PROBE_ROWS]]).mT
            if (shape := tuple(self._head.of_one(*columns).shape)) != ():
                raise InputError(f"The loss must be one number, a batch's mean, but it has the shape {shape}.")
            self._head.map_if_possible(*columns)
        task = OwnMetric(metric, score, self._head.outputs, data.targets)
        truth = data.truth[data.splits(data.development, 1, ())[0].valid]
        task.validation_score(truth, np.resize(columns[0].mT.numpy(), (len(truth), task.outputs)))
        return task

    @property
    def head(self) -> OwnLoss:
        return self._head

    @property
    def outputs(self) -> int:
        return self.task.outputs

    def architecture(self, hyper: ModuleHyper) -> Blueprint:
        return Blueprint(self.own_factory, self.named(hyper), self.given, self.example)

    def design(self, params: Params) -> Design:
        design = super().design(params)
        return replace(design, update=replace(design.update, schedule=self.schedule))

    def work(self, design: Design, data: Any) -> int:
        """A stack gains only while its values stay in the cache, and a convolution has many for few weights."""
        with suppress(Exception):
            if obstacle(design.architecture, self.inputs, self.task.outputs):
                return MAX_WEIGHTS
            return self.size(design, data) + VALUE_WORK * _values_in_a_row(design.architecture)
        return 1

    def encoding(self, hyper: ModuleHyper) -> Hashable:
        return None

    def check(self, space: Named, data: Any) -> None:
        self.check_module(space, data)
