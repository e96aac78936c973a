"""A stack in training, with its update rule."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from evoflock.models.stack.feed import Feed, pieces, repeat
from evoflock.models.stack.flat import Flat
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
    state: Mapping[str, Array] | None = None
    """From `Session.states`: the training that it goes on with."""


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
        if states := [entry.state for entry in self.entries if entry.state]:
            self._take_up(states)

    def _laid_out(self) -> dict[str, tuple[Flat, Tensor]]:
        """What lasts from step to step for each weight or statistic. Dropout's streams start afresh."""
        weights, statistics = self.stack.weights, self.stack.statistics
        of_the_rule = {f"rule {at}": (weights, each) for at, each in enumerate(self.rule.per_weight)}
        return {"weights": (weights, weights.values), "statistics": (statistics, statistics.values)} | of_the_rule

    def states(self) -> list[dict[str, Array]]:
        """For each entry, its rows of every tensor. It can go on in any stack of entries that have come as far."""
        tables = {name: self._by_entry(*each) for name, each in self._laid_out().items()}
        counters = np.array([counter.item() for counter in self.rule.shared])
        return [
            {name: rows[at] for name, rows in tables.items()} | {"counters": counters}
            for at in range(len(self.entries))
        ]

    def _take_up(self, states: Sequence[Mapping[str, Array]]) -> None:
        for name, (flat, tensor) in self._laid_out().items():
            rows = flat.tensor(np.concatenate([state[name].ravel() for state in states]))
            tensor.detach().index_copy_(0, flat.order, rows)
        for at, counter in enumerate(self.rule.shared):
            counter.fill_(max(state["counters"][at] for state in states))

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
        return self._by_entry(*self._laid_out()[name])

    def _by_entry(self, flat: Flat, tensor: Tensor) -> list[Array]:
        copies = self.frame.copies
        ends = [0, *flat.sizes(self.stack.members).cumsum()[copies - 1 :: copies].tolist()]
        joined = tensor.detach().index_select(0, flat.order).cpu().numpy()
        return [joined[start:stop].reshape(copies, (stop - start) // copies) for start, stop in pairwise(ends)]
