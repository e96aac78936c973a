"""The one training loop. It owns folds, early stopping and pruning; networks, batches and rules plug in."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from evoflock.models.stack.feed import Feed
from evoflock.models.stack.heads import Head
from evoflock.models.stack.network import Stack
from evoflock.models.stack.runtime import computing as computing
from evoflock.models.stack.session import Entry as Entry
from evoflock.models.stack.session import Key as Key
from evoflock.models.stack.session import Session
from evoflock.search.pruning import Cutoffs
from evoflock.search.seeds import stream

WORTH_DROPPING = 0.1
"""The stack is rebuilt without its stopped members once they hold this share of its weights."""


@dataclass(frozen=True)
class Regimen:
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
    cutoffs: Cutoffs = field(default_factory=Cutoffs)
    keep_weights: bool = False
    cuda_graphs: bool = False
    since: int = 0
    """The epochs that the entries' states have behind them."""
    keep_state: bool = False


@dataclass
class Trained:
    """An entry's folds stop together, on their joint validation loss."""

    status: Literal["running", "complete", "pruned", "diverged"] = "running"
    curve: list[list[float]] = field(default_factory=list)
    epochs: int = 0
    best_epoch: int = 0
    progress_epoch: int = 0
    loss: float = np.inf
    """At the epoch that is kept, which without early stopping need not be the lowest."""
    lowest: float = np.inf
    outputs: Any = None
    """The validation outputs at the best epoch, with shape (folds, outputs, rows)."""
    weights: Any = None
    statistics: Any = None
    """With `keep_weights`: one vector a fold."""
    state: dict[str, Any] | None = None
    """With `keep_state`: all that it needs to go on."""

    def judge(self, epoch: int, loss: float, schedule: Regimen, cosine_epochs: int = 0) -> bool:
        """Take in a validation loss. Says whether this epoch is the one to keep, so far."""
        self.epochs = epoch
        if not np.isfinite(loss):
            self.status = "diverged"
            return False
        self.curve.append([epoch, float(f"{loss:.6g}")])
        self.lowest = min(self.lowest, self.curve[-1][1])
        if loss < self.loss * (1 - schedule.tolerance):
            self.progress_epoch = epoch
        keep = loss < self.loss or not schedule.patience
        if keep:
            self.loss, self.best_epoch = loss, epoch
        # A falling rate often ends a plateau, so its patience is twice as long.
        stalled = 0 < schedule.patience * (2 if cosine_epochs else 1) <= epoch - self.progress_epoch
        if stalled or epoch == schedule.epochs or 0 < cosine_epochs <= epoch or loss <= schedule.goal:
            self.status = "complete"
        return keep


def train(kind: type[Stack], entries: Sequence[Entry], feed: Feed, head: Head, schedule: Regimen) -> list[Trained]:
    """Train every entry on every fold of `feed`, as one stack."""
    results = [Trained() for _ in entries]
    ranked = sorted(range(len(entries)), key=lambda i: kind.rank(entries[i].architecture))
    frame = feed.frame(feed.batch(schedule.batch_size))
    later = (schedule.since,) if schedule.since else ()
    shuffles = feed.epochs(frame.batch, [stream(*schedule.key, fold, *later) for fold in range(feed.folds)])
    graphed = schedule.cuda_graphs and feed.device.type == "cuda"
    with computing(kind.autograd, feed.device):
        session = Session(kind, [entries[i] for i in ranked], frame, head)
        session.initialise()
        present = [results[i] for i in ranked]
        # A given start may already be the best there is.
        first = 0 if not schedule.epochs or (schedule.patience and entries[0].start is not None) else schedule.since + 1
        for epoch in range(first, schedule.epochs + 1):
            if epoch:
                session.rule.begin_epoch(epoch)
                session.epoch(feed, next(shuffles), graphed)
            if epoch % schedule.every and epoch < schedule.epochs:
                continue
            with session.rule.as_kept():
                _review(session, present, feed, schedule, epoch)
            if schedule.keep_state and epoch == schedule.epochs:
                for result, state in zip(present, session.states(), strict=True):
                    result.state = state
            running = np.array([result.status == "running" for result in present])
            if not running.any():
                break
            if session.sizes[~running].sum() >= WORTH_DROPPING * session.sizes.sum():
                session, present = session.only(running), [r for r in present if r.status == "running"]
    return results


def _review(session: Session, present: list[Trained], feed: Feed, schedule: Regimen, epoch: int) -> None:
    outputs, losses = session.validate(feed)
    if schedule.keep_weights or schedule.penalised:
        weights, statistics = session.vectors("weights"), session.vectors("statistics")
    rivals = [result for result in present if result.status == "running"]
    since = rivals[0].epochs
    for at, (result, entry) in enumerate(zip(present, session.entries, strict=True)):
        if result.status != "running":
            continue
        if schedule.penalised:
            losses[at] += entry.update.l2 / 2 * np.vdot(weights[at], weights[at]) / feed.folds
        if result.judge(epoch, float(losses[at]), schedule, entry.update.cosine_epochs):
            result.outputs = outputs[at].copy()
            if schedule.keep_weights:
                result.weights, result.statistics = weights[at].copy(), statistics[at].copy()
    cutoffs = schedule.cutoffs.among(since, epoch, [result.lowest for result in rivals])
    for result in rivals:
        if result.status == "running" and cutoffs.prunes(since, epoch, result.lowest):
            result.status = "pruned"
