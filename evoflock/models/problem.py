"""A model on a data set: its folds, encoded once a node, and training on them."""

import math
from collections.abc import Hashable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias
from uuid import uuid4

import numpy as np
import torch

from evoflock.models.calibration import calibrated, fit_calibration, row_weights
from evoflock.models.data.dataset import Anchors, Dataset, Encoder, Split, validated
from evoflock.models.networks.model import Design, Model
from evoflock.models.stack.feed import Examples, Feed, Fold
from evoflock.models.stack.runtime import CPU, computing
from evoflock.models.stack.session import Entry, Key
from evoflock.models.stack.trainer import Regimen, Trained, train
from evoflock.search.sharing import once_a_node
from evoflock.search.space.base import Array

Scheme: TypeAlias = Literal["search", "fresh", "inner", "held", "final"]
"""Which folds to train on.

search: cross-validation over the development rows. fresh: the same with other folds, for the finish.
inner: the rows that a weight search's fitness sees. held: folds that validate only on the remaining rows.
final: what a chosen network is trained on once more, if its fold models would not do.
"""

STACK_WORK = {"cpu": 8_000_000, "cuda": 2_000_000_000}
"""Multiplications in one step's forward pass of a full stack."""
CACHED_FOLDS = 4


@dataclass(frozen=True)
class EncodedFolds:
    splits: list[Split]
    encoders: list[Encoder]
    feed: Feed
    """On the CPU."""
    anchors: list[Anchors | None]
    """Of each fold's validation rows."""
    _copies: dict[str, Feed] = field(default_factory=dict)

    def feed_on(self, device: str) -> Feed:
        if device not in self._copies:
            self._copies[device] = self.feed.on(torch.device(device))
        return self._copies[device]

    @property
    def valid_rows(self) -> Array:
        return validated(self.splits)


class Problem:
    def __init__(self, model: Model, data: Dataset, training: Any, seed: int, device: str = "cpu") -> None:
        self.model, self.data, self.task = model, data, data.task
        self.training, self.seed, self.device = training, seed, device
        self.workers = 1
        """That the finish is spread over."""
        self._name = uuid4().hex
        self._prepared: dict[tuple[Scheme, Hashable], EncodedFolds] = {}
        self._inner: dict[Hashable, Encoder] = {}
        """A weight search's one encoder. The driver fits it, and it travels so that no worker fits it again."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_prepared": {}}

    def splits(self, scheme: Scheme) -> list[Split]:
        data, folds = self.data, self.training.folds
        if scheme == "search":
            return data.splits(data.development, folds, (self.seed, scheme))
        if scheme == "fresh":
            return data.fresh_splits(folds, (self.seed, scheme))
        if scheme == "final":
            return [split] * folds if (split := data.final_split()) else []
        inner, held = data.hold_out(data.development, self.training.validation_size, (self.seed, "inner"))
        if scheme == "inner":
            return [Split(inner, inner)]
        parts = data.splits(held, folds, (self.seed, scheme))
        return [Split(np.concatenate([inner, part.train]), part.valid) for part in parts]

    def valid_truth(self, scheme: Scheme) -> Array:
        """In the order of out-of-fold predictions."""
        return self.data.truth.take(validated(self.splits(scheme)), axis=0)

    def _fold(self, split: Split, encoder: Encoder) -> Fold:
        def examples(rows: Array, emphasis: Array | None) -> Examples:
            raw = self.data.raw(rows)
            targets = encoder.scale(self.task.one_hot(self.data.truth[rows]), encoder.anchors(raw))
            weights = row_weights(self.task, self.data.truth[rows]) if self.training.class_weight else None
            if emphasis is not None:
                weights = emphasis if weights is None else weights * emphasis
            return Examples(encoder.inputs(raw), targets, weights)

        training = examples(split.train, self.data.emphasis(split.train))
        validation = training if split.valid is split.train else examples(split.valid, None)
        return Fold(training, validation, encoder.constants(), encoder.input_kinds())

    def _encoded(self, scheme: Scheme, encoding: Hashable) -> EncodedFolds:
        splits = self.splits(scheme)
        with self.data.one_thread():
            if scheme in ("inner", "held") or (scheme == "final" and encoding in self._inner):
                if encoding not in self._inner:
                    self._inner[encoding] = self.data.encoder(self.splits("inner")[0].train, encoding)
                encoders = [self._inner[encoding]] * len(splits)
            else:
                encoders = [self.data.encoder(split.train, encoding) for split in splits]
            folds = [self._fold(*each) for each in zip(splits, encoders, strict=True)]
            anchors = [each.anchors(self.data.raw(split.valid)) for split, each in zip(splits, encoders, strict=True)]
        return EncodedFolds(splits, encoders, Feed(folds, CPU, self.model.outputs), anchors)

    def prepared(self, scheme: Scheme, encoding: Hashable) -> EncodedFolds:
        found = self._prepared.pop((scheme, encoding), None)
        found = found or once_a_node(repr((self._name, scheme, encoding)), lambda: self._encoded(scheme, encoding))
        self._prepared[scheme, encoding] = found
        if len(self._prepared) > CACHED_FOLDS:
            del self._prepared[next(iter(self._prepared))]
        return found

    def stacks(self, designs: Sequence[Design], copies: int, fewest: int = 1) -> list[Array]:
        """Cut designs into stacks of about equal work."""
        most_stacked = min(self.training.most_stacked or math.inf, math.ceil(len(designs) / fewest))
        companies: dict[Hashable, list[int]] = {}
        for row, design in enumerate(designs):
            companies.setdefault(design.company, []).append(row)
        stacks = []
        for rows in companies.values():
            work = np.array([self.work(designs[row]) * copies / STACK_WORK[self.device] for row in rows])
            if self.training.stack:
                work = np.full(len(rows), 1 / self.training.stack)
            if len(rows) > most_stacked:
                work = np.maximum(work, 1 / most_stacked)
            count = math.ceil(work.sum() - 1e-9)
            numbers = ((work.cumsum() - work / 2) * count / work.sum()).astype(int)
            stacks += np.split(np.array(rows), np.flatnonzero(np.diff(numbers)) + 1)
        return stacks

    def work(self, design: Design) -> int:
        """Of one step of one network."""
        rows = min(design.batch_size or len(self.data.development), len(self.data.development))
        # Below 32 rows the cost is in the weights, not the rows.
        return self.model.work(design, self.data) * max(32, rows)

    def train(
        self,
        scheme: Scheme,
        designs: Sequence[Design],
        keys: Sequence[Key],
        starts: Array | None = None,
        states: Sequence[Mapping[str, Array]] = (),
        **changes: Any,
    ) -> list[Trained]:
        """Train designs of one company as one stack. `changes` replace parts of the usual schedule."""
        settings = self.training
        goal = -np.inf if settings.goal is None else settings.goal
        usual = Regimen(
            settings.epochs, designs[0].batch_size, (self.seed, "rows", scheme), settings.patience, goal=goal
        )
        entries = [
            Entry((self.seed, *key), design.architecture, design.update, None if starts is None else starts[row])
            for row, (design, key) in enumerate(zip(designs, keys, strict=True))
        ]
        entries = [replace(entry, state=state) for entry, state in zip(entries, states, strict=False)] or entries
        feed = self.prepared(scheme, designs[0].encoding).feed_on(self.device)
        return train(
            self.model.stack,
            entries,
            feed,
            self.model.head,
            replace(usual, cuda_graphs=settings.cuda_graphs, **changes),
        )

    def out_of_fold(self, scheme: Scheme, design: Design, trained: Trained) -> tuple[Array, Array]:
        """The truth and the predictions for every validation row."""
        prepared = self.prepared(scheme, design.encoding)
        with computing():
            predicted = self.model.head.predict(torch.tensor(trained.outputs)).numpy().astype(np.float64)
        folds = zip(prepared.encoders, predicted, prepared.feed.valid_sizes, prepared.anchors, strict=True)
        joined = np.concatenate([encoder.unscale(fold.T[:rows], anchors) for encoder, fold, rows, anchors in folds])
        return self.data.truth[prepared.valid_rows], self.task.normalised(joined)

    def score(self, scheme: Scheme, design: Design, trained: Trained) -> float:
        if trained.status == "diverged":
            return np.nan
        truth, predictions = self.out_of_fold(scheme, design, trained)
        with self.data.one_thread() if self.training.class_weight else nullcontext():
            predictions = calibrated(self.task, predictions, fit_calibration(self.task, truth, predictions))
        return self.task.validation_score(truth, predictions)
