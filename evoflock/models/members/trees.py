"""Boosted trees: a forest for each fold and target."""

from collections.abc import Mapping, Sequence
from typing import Any, Self, cast

import numpy as np

from evoflock.models.data.dataset import Encoder
from evoflock.models.data.table.encoder import TableEncoder
from evoflock.models.members.forest import Forest
from evoflock.models.members.member import Member, Tensors, prefixed, under
from evoflock.models.networks.model import Model
from evoflock.search.space.base import Array

NODE_WORK = 100


class BoostedTrees(Member):
    kind = "boosting"

    def __init__(self, model: Model, encoders: Sequence[Encoder], folds: Sequence[Sequence[Forest]]) -> None:
        """All folds share one encoder, in whose scale the trees predict numbers."""
        super().__init__(model, encoders)
        self.encoder, self.folds = cast(TableEncoder, encoders[0]), folds

    @property
    def work(self) -> int:
        return NODE_WORK * sum(forest.roots.size * forest.depth() for fold in self.folds for forest in fold)

    def encode(self, raw: Any) -> Array:
        return self.encoder.plain(raw)

    def outputs(self, encoded: Array) -> Array:
        sums = (np.hstack([forest.sums(encoded) for forest in fold]) for fold in self.folds)
        return np.asarray(np.mean([self.task.from_sums(self.encoder.unscale(each)) for each in sums], axis=0))

    def saved(self) -> tuple[dict[str, Any], Tensors]:
        tensors: Tensors = {}
        for fold, forests in enumerate(self.folds):
            for target, forest in enumerate(forests):
                tensors |= prefixed(f"{fold}.trees.{target}.", vars(forest))
        return {"folds": len(self.folds)}, tensors

    @classmethod
    def restore(cls, model: Model, encoders: Sequence[Encoder], saved: Mapping[str, Any], tensors: Tensors) -> Self:
        targets = range(len(model.task.targets))
        folds = [
            [Forest(**under(f"{fold}.trees.{target}.", tensors)) for target in targets]
            for fold in range(saved["folds"])
        ]
        return cls(model, encoders, folds)
