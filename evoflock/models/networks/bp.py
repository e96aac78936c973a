"""Wang, Xu and Zhu's back-propagation network, whose initial weights a genetic algorithm chooses."""

import math
from typing import Any

from evoflock.models.data.table.table import Table
from evoflock.models.networks.model import batch_size_for
from evoflock.models.networks.perceptron import Perceptron, penalty_for
from evoflock.models.stack import heads
from evoflock.search.space.base import Params


class BackPropagation(Perceptron):
    """Tanh hidden units and the linear output are reconstructed."""

    name = "bp"
    sample = "diabetes"

    def training_defaults(self, data: Table) -> dict[str, Any]:
        return {"epochs": 100, "patience": 0, "goal": 0.001} if self.paper else {"epochs": 200, "weight_range": None}

    @property
    def head(self) -> heads.Head:
        return heads.Squared() if self.paper else super().head

    def _width(self, data: Table, extra: int) -> int:
        """The paper's rule for the hidden layer, with `extra` from 1 to 10."""
        return round(math.sqrt(data.width + self.task.outputs)) + extra

    def untuned(self, data: Table) -> Params:
        layer = {"depth": 1, "width": self._width(data, 9), "activation": "tanh"}
        if self.paper:
            return layer | {"optimizer": "sgd", "lr": 0.1, "batch_size": 0, "scaling": "minmax"}
        batch_size = batch_size_for(len(data.development))
        training = {"optimizer": "sgd", "lr": 0.01, "momentum": 0.9, "l2": penalty_for(data), "batch_size": batch_size}
        return layer | training | {"scaling": "standard"}

    def ranges(self, data: Table) -> dict[str, Any]:
        width = {"width": {"low": self._width(data, 1), "high": self._width(data, 10)}}
        if self.paper:
            return width
        return width | {
            "lr": {"low": 1e-3, "high": 0.1, "log": True},
            "l2": {"low": 1e-4, "high": 0.1, "log": True},
        }
