"""Zang, Zuo and Guo's bidirectional LSTM over Doc2Vec vectors, for the diagnoses of a patient's next visit."""

from collections.abc import Hashable
from typing import Any, Literal

from pydantic import Field

from evoflock.models.data.visits.encoder import Embedding, VisitEncoder
from evoflock.models.data.visits.visits import PAPER_EMBEDDING, Visits
from evoflock.models.networks.model import Design, batch_size_for
from evoflock.models.networks.recurrent import RecurrentHyper, RecurrentModel
from evoflock.models.stack.sequence import Recurrent
from evoflock.search.space.base import Params
from evoflock.search.space.named import Named


class VisitHyper(RecurrentHyper):
    pooling: Literal["last", "max", "mean"] = "max"
    dimensions: int = Field(PAPER_EMBEDDING.dimensions, ge=1, le=1000)
    context: int = Field(PAPER_EMBEDDING.context, ge=1, le=100)
    embedding_epochs: int = Field(PAPER_EMBEDDING.epochs, ge=1, le=1000)


class Doc2VecBiLSTM(RecurrentModel):
    name = "doc2vec-bilstm"
    sample = "diagnoses"
    Data = Visits
    Encoder = VisitEncoder
    Parameters = VisitHyper
    blends = True

    def training_defaults(self, data: Any) -> dict[str, Any]:
        return {"folds": 3, "epochs": 30, "patience": 2, "finalists": 2, "weight_range": 0.2}

    def search_defaults(self, search: str, data: Visits) -> dict[str, Any]:
        if search == "weights":
            return {"budget": 300, "strategy": {"population": 20}}
        return {"budget": 16, "strategy": {"population": 4, "prune_after": 2}}

    def untuned(self, data: Visits) -> Params:
        batch_size = min(256, 2 * batch_size_for(len(data.development)))
        shared = {"window": data.window, "bidirectional": True, "batch_size": batch_size}
        if self.paper:
            # The size, the pooling and the optimiser are reconstructed.
            return shared | {"dimensions": 100, "units": 64, "peepholes": True, "pooling": "last", "lr": 3e-3}
        return shared | {"dimensions": 48, "units": 32, "pooling": "max", "lr": 5e-3}

    def ranges(self, data: Visits) -> dict[str, Any]:
        return {
            "units": [32, 64],
            "dropout": {"low": 0.0, "high": 0.3},
            "lr": {"low": 3e-3, "high": 1.5e-2, "log": True},
            "weight_decay": {"low": 0.1, "high": 1.0, "log": True},
        }

    def architecture(self, hyper: VisitHyper) -> Recurrent:
        # Without an LSTM, the last step knows only its kernel's reach of the history.
        pooling = "max" if not hyper.units and hyper.pooling == "last" else hyper.pooling
        return hyper.network(pooling, dimensions=hyper.dimensions)

    def encoding(self, hyper: VisitHyper) -> Hashable:
        return hyper.window, Embedding(hyper.dimensions, hyper.context, hyper.embedding_epochs)

    def size(self, design: Design, data: Visits) -> int:
        return int(design.architecture.size(design.architecture.dimensions))

    def check(self, space: Named, data: Visits) -> None:
        self.largest(space, data)
