"""The default for a table: perceptrons with embeddings, gains and averaged weights, after RealMLP and TabM."""

import math
from typing import Any

from evoflock.models import portfolio
from evoflock.models.data.table.table import Table
from evoflock.models.networks.perceptron import Perceptron
from evoflock.search.space.base import Params

SMALL_TABLE = 6_000
"""Below so many rows, more folds gain more than more trials do: each network then sees more of the rows."""
BUDGETS = ((100_000, 3), (20_000, 6), (SMALL_TABLE, 12), (0, 16))
"""From so many rows, so many trials."""
FREQUENCIES, MOST_WAVES = (0, 2, 4, 8), 1024


def _frequencies(data: Table) -> list[int]:
    """A wide table gets fewer, since they multiply the size of the first layer."""
    return [count for count in FREQUENCIES if count * len(data.numeric) <= MOST_WAVES]


def _batch_size(rows: int) -> int:
    """The power of two nearest to twice the root of the rows, from 32 to 1024."""
    return min(1024, max(32, 1 << round(math.log2(2 * math.sqrt(rows)))))


class ModernMLP(Perceptron):
    name = "mlp"
    sample = "breast_cancer"

    def training_defaults(self, data: Table) -> dict[str, Any]:
        rows = len(data.development)
        groups = rows if data.groups is None else len(set(data.groups[data.development].tolist()))
        steps = 0.8 * rows / _batch_size(rows)
        patience = min(30, max(3, round(200 / steps)))
        return {
            "weight_range": None,
            "folds": max(2, min(groups, 8 if rows < SMALL_TABLE else 5)),
            "patience": patience,
            "epochs": min(200, max(30, 3_000_000 // rows)),
        }

    def search_defaults(self, search: str, data: Table) -> dict[str, Any]:
        if search != "architecture":
            return {}
        budget = next(count for fewest, count in BUDGETS if len(data.development) >= fewest)
        # A network that starts slowly often ends best, and one that ends badly may still help the ensemble.
        return {"budget": budget, "strategy": {"pruning": False, "population": 8}}

    def portfolio(self, data: Table) -> list[Params]:
        return portfolio.networks(len(data.development))

    def untuned(self, data: Table) -> Params:
        return {
            "depth": 2,
            "width": 96,
            "activation": "silu",
            "dropout": 0.1,
            "scaling": "robust",
            "frequencies": min(4, max(_frequencies(data))),
            "frequency_scale": 0.2,
            "category_size": 8 if data.many_levels else 0,
            "gain_speed": 10.0,
            "optimizer": "adam",
            "lr": 3e-3,
            "weight_decay": 0.1,
            "beta2": 0.95,
            "averaging": 0.98,
            "batch_size": _batch_size(len(data.development)),
        }

    def ranges(self, data: Table) -> dict[str, Any]:
        smoothing = {} if self.task.kind == "regression" else {"label_smoothing": [0.0, 0.05]}
        return smoothing | {
            "depth": {"low": 1, "high": 3},
            "width": {"low": 32, "high": 192, "step": 16},
            "activation": ["silu", "relu", "elu"],
            "dropout": [0.0, 0.1, 0.25],
            "scaling": ["robust", "rank+robust", "standard", "whiten+rank"],
            "frequencies": _frequencies(data),
            "frequency_scale": {"low": 0.03, "high": 3.0, "log": True},
            "gain_speed": [0.0, 3.0, 10.0, 30.0],
            "lr": {"low": 1e-3, "high": 3e-2, "log": True},
            "weight_decay": {"low": 0.003, "high": 3.0, "log": True},
            "averaging": [0.9, 0.98, 0.995],
            "cosine_epochs": [0, 30, 80],
        }
