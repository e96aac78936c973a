"""The one training loop. It owns folds, early stopping and pruning; networks, batches and rules plug in."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from evoflock.models.stack.feed import Feed, pieces, repeat
from evoflock.models.stack.heads import Head
from evoflock.models.stack.network import Frame, Stack
from evoflock.models.stack.rules import RULES, Rows, Rule, Update
from evoflock.search.seeds import stream
from evoflock.search.space import Array

Key = tuple[int | str, ...]
WORTH_DROPPING = 0.1
"""The stack is rebuilt without its stopped members once they hold this share of its weights."""


@dataclass(frozen=True)
class Entry:
    """One candidate, to be trained once on every fold."""

    key: Key
    """With the fold, it keys the random weights and the dropout masks."""
    architecture: Any
    update: Update
    start: Array | None = None
    """Initial weights, in place of random ones."""


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    key: Key
    """With the fold, it keys the order of the rows, which all entries share."""
    patience: int = 0
    """Stop after this many epochs without progress, and keep the best epoch. With 0, keep the last."""
    tolerance: float = 0.0
    """The relative fall in the loss that counts as progress."""
    goal: float = -np.inf
    """Stop when the loss is this low."""
    every: int = 1
    """Epochs between two validations."""
    penalised: bool = False
    """Whether the validation loss includes the `l2` penalty, as it must when the aim is a minimum."""
    cutoffs: Mapping[int, float] = field(default_factory=dict)
    keep_weights: bool = False


@dataclass
class Trained:
    """An entry's folds stop together, on their joint validation loss."""

    status: Literal["running", "complete", "pruned", "diverged"] = "running"
    curve: list[list[float]] = field(default_factory=list)
    epochs: int = 0
    best_epoch: int = 0
    progress_epoch: int = 0
    loss: float = np.inf
    outputs: Any = None
    """The validation outputs at the best epoch, with shape (folds, outputs, rows)."""
    weights: Any = None
    statistics: Any = None
    """With `keep_weights`: one vector a fold."""

    def judge(self, epoch: int, loss: float, schedule: Schedule) -> bool:
        """Take in a validation loss. Says whether this epoch is the one to keep, so far."""
        self.epochs = epoch
        if not np.isfinite(loss):
            self.status = "diverged"
            return False
        self.curve.append([epoch, float(f"{loss:.6g}")])
        if loss < self.loss * (1 - schedule.tolerance):
            self.progress_epoch = epoch
        keep = loss < self.loss or not schedule.patience
        if keep:
            self.loss, self.best_epoch = loss, epoch
        stalled = 0 < schedule.patience <= epoch - self.progress_epoch
        if stalled or epoch == schedule.epochs or loss <= schedule.goal:
            self.status = "complete"
        elif epoch in schedule.cutoffs and min(value for _, value in self.curve) > schedule.cutoffs[epoch]:
            self.status = "pruned"
        return keep


@contextmanager
def computing(autograd: bool = False) -> Iterator[None]:
    """One thread, so that results do not depend on the machine's cores; and no slow denormal numbers."""
    threads = torch.get_num_threads()
    flushing = np.float32(1e-38) / np.float32(1e3) == 0
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        with torch.inference_mode(not autograd), torch.no_grad():
            yield
    finally:
        torch.set_flush_denormal(bool(flushing))
        torch.set_num_threads(threads)


class Session:
    """The entries that are still in the stack, with their state."""

    def __init__(self, make: Callable[..., Stack], entries: Sequence[Entry], frame: Frame, head: Head) -> None:
        self.make, self.entries, self.frame, self.head = make, list(entries), frame, head
        self.stack = make([entry.architecture for entry in entries], frame)
        self.rule: Rule = RULES[entries[0].update.optimizer](self.stack, head, [e.update for e in entries])
        self.sizes = self.stack.weights.sizes(self.stack.members).reshape(len(entries), -1).sum(axis=1)
        self._whole: tuple[Tensor, Rows] | None = None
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

    def epoch(self, feed: Feed, order: Tensor) -> None:
        if len(order) > 1:
            for index in order:
                self.rule.step(feed.rows(index, len(self.entries)))
            return
        if self._whole is None or self._whole[0] is not order:
            self._whole = order, feed.rows(order[0], len(self.entries))
        self.rule.step(self._whole[1])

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


def train(kind: type[Stack], entries: Sequence[Entry], feed: Feed, head: Head, schedule: Schedule) -> list[Trained]:
    """Train every entry on every fold of `feed`, as one stack."""
    results = [Trained() for _ in entries]
    ranked = sorted(range(len(entries)), key=lambda i: kind.rank(entries[i].architecture))
    frame = Frame(feed.inputs, feed.outputs, feed.folds, feed.batch(schedule.batch_size), feed.device)
    orders = feed.epochs(frame.batch, [stream(*schedule.key, fold) for fold in range(feed.folds)])
    with computing(kind.autograd):
        session = Session(kind, [entries[i] for i in ranked], frame, head)
        session.initialise()
        present = [results[i] for i in ranked]
        # A given start may already be the best there is.
        first = 0 if not schedule.epochs or (schedule.patience and entries[0].start is not None) else 1
        for epoch in range(first, schedule.epochs + 1):
            if epoch:
                session.epoch(feed, next(orders))
            if epoch % schedule.every and epoch < schedule.epochs:
                continue
            _review(session, present, feed, schedule, epoch)
            running = np.array([result.status == "running" for result in present])
            if not running.any():
                break
            if session.sizes[~running].sum() >= WORTH_DROPPING * session.sizes.sum():
                session, present = session.only(running), [r for r in present if r.status == "running"]
    return results


def _review(session: Session, present: list[Trained], feed: Feed, schedule: Schedule, epoch: int) -> None:
    outputs, losses = session.validate(feed)
    if schedule.keep_weights or schedule.penalised:
        weights, statistics = session.vectors("weights"), session.vectors("statistics")
    for at, (result, entry) in enumerate(zip(present, session.entries, strict=True)):
        if result.status != "running":
            continue
        if schedule.penalised:
            losses[at] += entry.update.l2 / 2 * np.vdot(weights[at], weights[at]) / feed.folds
        if result.judge(epoch, float(losses[at]), schedule):
            result.outputs = outputs[at].copy()
            if schedule.keep_weights:
                result.weights, result.statistics = weights[at].copy(), statistics[at].copy()
