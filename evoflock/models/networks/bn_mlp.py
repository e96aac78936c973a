"""Hu, Hu and Yu's batch-normalised perceptron for diabetes."""

from typing import Any

from evoflock.models.data.table.table import Table
from evoflock.models.networks.model import batch_size_for
from evoflock.models.networks.perceptron import Perceptron
from evoflock.models.stack import heads
from evoflock.search.space.base import Params

FEW_ROWS = 2000
"""Up to here, pruning early costs no test score. With more rows a slow learner can still come out ahead."""


class BatchNormMLP(Perceptron):
    name = "bn-mlp"
    sample = "breast_cancer"

    @classmethod
    def data_defaults(cls, preset: str | None) -> dict[str, Any]:
        plausible = ["pregnancies", "skin_thickness", "pedigree", "age"]
        return {"outliers": "mean", "keep_outliers": plausible} if preset == "paper" else {}

    def training_defaults(self, data: Table) -> dict[str, Any]:
        return {"weight_range": 0.25, "epochs": 175, "patience": 0} if self.paper else {"weight_range": None}

    def search_defaults(self, search: str, data: Table) -> dict[str, Any]:
        early = search == "architecture" and not self.paper and len(data.development) <= FEW_ROWS
        return {"strategy": {"prune_after": 2, "prune_factor": 3}} if early else {}

    @property
    def head(self) -> heads.Head:
        # Softplus cannot reach the negative half of a standardised number.
        return heads.SoftplusSquared() if self.paper and self.task.kind != "regression" else super().head

    def untuned(self, data: Table) -> Params:
        layers = {
            "depth": 3,
            "width_1": 16,
            "width_2": 32,
            "width_3": 8,
            "activation": "relu",
            "batch_norm": True,
        }
        if self.paper:
            # The batch size and Adadelta's settings are reconstructed.
            return layers | {
                "optimizer": "adadelta",
                "lr": 1.0,
                "rho": 0.95,
                "batch_size": 32,
                "scaling": "standard",
            }
        batch_size = batch_size_for(len(data.development))
        return layers | {"optimizer": "adam", "lr": 1e-3, "batch_size": batch_size, "scaling": "whiten+rank"}

    def ranges(self, data: Table) -> dict[str, Any]:
        layers = {"depth": {"low": 1, "high": 3}, "width": {"low": 8, "high": 128, "log": True}}
        if self.paper:
            return layers
        return layers | {
            "activation": ["relu", "tanh"],
            "batch_norm": [True, False],
            "dropout": {"low": 0.0, "high": 0.5},
            "lr": {"low": 1e-3, "high": 3e-2, "log": True},
            "weight_decay": {"low": 1e-3, "high": 1.0, "log": True},
        }
