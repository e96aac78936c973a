"""Ayupov, Goncharov and Lukyanov's network of arctan units for prostate cancer prognosis."""

from typing import Any

from evoflock.models.data.table.table import Table
from evoflock.models.networks.model import batch_size_for
from evoflock.models.networks.perceptron import Perceptron, penalty_for
from evoflock.models.stack import heads
from evoflock.search.space.base import Params

FULL_BATCH_ROWS = 4096


class ArctanNetwork(Perceptron):
    """The layer size and the output function are reconstructed.

    By default the loss has a weight penalty. Without one, the lowest minimum is the one that overfits most.
    """

    name = "arctan"
    sample = "blood_storage"

    def training_defaults(self, data: Table) -> dict[str, Any]:
        return {"epochs": 500, "patience": 0, "goal": 0.05} if self.paper else {"epochs": 300, "patience": 30}

    @property
    def head(self) -> heads.Head:
        return heads.Arctan() if self.paper and self.task.kind != "regression" else super().head

    def untuned(self, data: Table) -> Params:
        layer = {"depth": 1, "width": 6, "activation": "arctan", "scaling": "standard"}
        if self.paper:
            return layer | {"optimizer": "sgd", "lr": 0.5, "batch_size": 0}
        rows = len(data.development)
        batch_size = 0 if rows <= FULL_BATCH_ROWS else batch_size_for(rows)
        return layer | {
            "optimizer": "adam",
            "lr": 0.03,
            "l2": penalty_for(data),
            "batch_size": batch_size,
        }

    def ranges(self, data: Table) -> dict[str, Any]:
        layer = {"width": {"low": 2, "high": 24, "log": True}, "activation": ["arctan", "tanh", "logistic"]}
        if self.paper:
            return layer
        return layer | {
            "lr": {"low": 3e-3, "high": 0.1, "log": True},
            "l2": {"low": 1e-4, "high": 0.1, "log": True},
        }
