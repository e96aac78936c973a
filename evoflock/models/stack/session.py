"""A stack in training, with its update rule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from evoflock.models.stack.feed import Feed, pieces, repeat
from evoflock.models.stack.graphs import GraphedStep
from evoflock.models.stack.heads import Head
from evoflock.models.stack.network import Frame, Stack
from evoflock.models.stack.rules import RULES, Rows, Rule, Update
from evoflock.search.seeds import stream
from evoflock.search.space.base import Array

Key = tuple[int | str, ...]


@dataclass(frozen=True)
class Entry:
    """One candidate, to be trained once on every fold."""

    key: Key
    """With the fold, it keys the random weights and the dropout masks."""
    architecture: Any
    update: Update
    start: Array | None = None
    """Initial weights, in place of random ones."""


class Session:
    """The entries that are still in the stack, with their state."""

    def __init__(self, make: Callable[..., Stack], entries: Sequence[Entry], frame: Frame, head: Head) -> None:
        self.make, self.entries, self.frame, self.head = make, list(entries), frame, head
        self.stack = make([entry.architecture for entry in entries], frame)
        self.rule: Rule = RULES[entries[0].update.optimizer](self.stack, head, [e.update for e in entries])
        self.sizes = self.stack.weights.sizes(self.stack.members).reshape(len(entries), -1).sum(axis=1)
        self._whole: tuple[Tensor, Rows] | None = None
        self._graphed: GraphedStep | None = None
        self._valid: list[Tensor] = []

    def initialise(self) -> None:
        folds = range(self.frame.copies)
        self.stack.initialise([stream(*entry.key, fold) for entry in self.entries for fold in folds])
        if self.entries[0].start is not None:
            self.stack.weights.load(np.concatenate([entry.start for entry in self.entries for _ in folds]))

    def only(self, keep: Array) -> "Session":
        """The same training with fewer entries."""
        smaller = Session(self.make, [e for e, k in zip(self.entries, keep, strict=True) if k], self.frame, self.head)
        members = np.repeat(keep, self.frame.copies)
        old, new = self.stack, smaller.stack
        weights = [old.weights.values, *self.rule.per_weight], [new.weights.values, *smaller.rule.per_weight]
        for mask, (sources, targets) in (
            (old.weights.expand(members), weights),
            (old.statistics.expand(members), ([old.statistics.values], [new.statistics.values])),
            (old.noise.expand(members), ([old.noise.values], [new.noise.values])),
            (members, (self.rule.per_member, smaller.rule.per_member)),
        ):
            index = old.weights.tensor(np.flatnonzero(mask))
            for source, target in zip(sources, targets, strict=True):
                target.copy_(source.index_select(0, index))
        for source, target in zip(self.rule.shared, smaller.rule.shared, strict=True):
            target.copy_(source)
        return smaller

    def epoch(self, feed: Feed, order: Tensor, graphed: bool = False) -> None:
        rule, entries = self.rule, len(self.entries)
        if len(order) == 1 and not graphed:
            if self._whole is None or self._whole[0] is not order:
                self._whole = order, feed.rows(order[0], entries)
            rule.step(self._whole[1])
            return

        def step(index: Tensor) -> None:
            rule.step(feed.rows(index, entries))

        if graphed and self._graphed is None:
            self._graphed = GraphedStep(step, order[0])
        for index in order:
            (self._graphed or step)(index)

    def validate(self, feed: Feed) -> tuple[Array, Array]:
        """Each entry's outputs and loss."""
        count = len(self.entries)
        inputs = feed.valid.inputs
        parts = pieces(inputs.shape[1])
        if len(parts) == 1:
            self._valid = self._valid or [repeat(inputs, count)]
        each = self._valid or (repeat(inputs[:, at], count) for at in parts)
        outputs = torch.cat([self.stack.forward(part, training=False).clone() for part in each], dim=2)
        losses = self.head.loss(outputs, repeat(feed.valid.targets, count)).unflatten(0, (count, -1))
        total = losses.mul_(feed.valid.shares).sum((1, 2, 3))
        return outputs.unflatten(0, (count, -1)).cpu().numpy(), total.cpu().numpy().astype(np.float64)

    def vectors(self, name: Literal["weights", "statistics"]) -> list[Array]:
        """For each entry, one vector a fold."""
        flat, copies = getattr(self.stack, name), self.frame.copies
        ends = [0, *flat.sizes(self.stack.members).cumsum()[copies - 1 :: copies].tolist()]
        joined = flat.values.detach().index_select(0, flat.order).cpu().numpy()
        return [joined[start:stop].reshape(copies, (stop - start) // copies) for start, stop in pairwise(ends)]
