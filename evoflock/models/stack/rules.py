"""Update rules. Each member has its own settings, and one call updates the whole stack."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor

from evoflock.models.stack.heads import Head
from evoflock.models.stack.network import Stack
from evoflock.search.space.base import Array

OptimizerName: TypeAlias = Literal["adam", "sgd", "adadelta", "lm"]


@dataclass(frozen=True)
class Update:
    """One entry's optimiser. All entries of a stack have the same `optimizer` and `beta2`."""

    optimizer: OptimizerName = "adam"
    lr: float = 1e-3
    weight_decay: float = 0.0
    """Decoupled for Adam, as in `torch.optim.AdamW`. For the other rules it adds to `l2`."""
    l2: float = 0.0
    """Adds l2 / 2 times the sum of squared weights to the loss."""
    momentum: float = 0.0
    rho: float = 0.95
    beta2: float = 0.999
    cosine_epochs: int = 0
    """If not 0, the rate falls to zero along a cosine over so many epochs, and training ends there."""
    averaging: float = 0.0
    """If not 0, the network that is validated and kept is a moving average of the weights, with this decay a step."""
    label_smoothing: float = 0.0
    schedule: Callable[[int], float] | None = None
    """A factor on the rate, from the number of epochs done."""

    def lr_in(self, epoch: int) -> float:
        """Epochs count from 1."""
        rate = self.lr * float(self.schedule(epoch - 1)) if self.schedule else self.lr
        if not self.cosine_epochs:
            return rate
        return rate * (1 + math.cos(math.pi * min(1, (epoch - 1) / self.cosine_epochs))) / 2


class Rows(NamedTuple):
    """Some rows for every member."""

    inputs: Tensor
    targets: Tensor
    shares: Tensor
    """Each row's share of its member's loss: shape (members, 1, rows), or one number for all."""


class Rule(ABC):
    def __init__(self, stack: Stack, head: Head, updates: Sequence[Update]) -> None:
        self.stack, self.head, self.updates = stack, head, updates
        self.weights, self.grads = stack.weights.values.detach(), stack.grads
        self.per_weight: list[Tensor] = []
        self.per_member: list[Tensor] = []
        self.shared: list[Tensor] = []
        """With the two lists above, the state that is carried over when the stack drops members."""

    def _zeros(self) -> Tensor:
        self.per_weight.append(torch.zeros_like(self.weights))
        return self.per_weight[-1]

    def _setting(self, per_entry: Sequence[float]) -> Tensor:
        """A setting for each weight, or a single number if all agree."""
        if len(set(per_entry)) == 1:
            return self.weights.new_full((), per_entry[0])
        return self.stack.weights.tensor(self.stack.weights.expand(self._for_each_fold(per_entry)))

    def _by_member(self, per_entry: Sequence[float]) -> Tensor:
        return self.stack.weights.tensor(self._for_each_fold(per_entry))

    def _for_each_fold(self, per_entry: Sequence[float]) -> Array:
        return np.repeat(np.array(per_entry, np.float32), self.stack.frame.copies)

    def begin_epoch(self, epoch: int) -> None:
        """Changes tensors in place only, so that a captured step sees it."""
        return

    @contextmanager
    def as_kept(self) -> Iterator[None]:
        """Meanwhile the stack holds the weights that are to be validated and kept."""
        yield

    @abstractmethod
    def step(self, rows: Rows) -> None:
        """One update. It never waits for the device."""


class Gradient(Rule):
    decoupled = False

    def __init__(self, stack: Stack, head: Head, updates: Sequence[Update]) -> None:
        super().__init__(stack, head, updates)
        self.annealed = any(update.cosine_epochs or update.schedule for update in updates)
        self.lr = self._setting([update.lr for update in updates])
        if len({update.cosine_epochs for update in updates}) > 1:
            self.lr = self.lr.expand_as(self.weights).clone()
        l2 = [update.l2 + (0 if self.decoupled else update.weight_decay) for update in updates]
        self.l2 = self._setting(l2) if any(l2) else None
        smoothing = [update.label_smoothing for update in updates]
        self.smoothing = self._by_member(smoothing)[:, None, None] if any(smoothing) else None
        # The state is there even if unused, since the entries that use it may be the ones to leave the stack.
        self.average, self.steps = self._zeros(), self.weights.new_zeros(())
        self.shared.append(self.steps)
        decays = [update.averaging for update in updates]
        self.newest_share = self._setting([1 - decay for decay in decays]) if any(decays) else None
        self._prepare()

    def begin_epoch(self, epoch: int) -> None:
        if self.annealed:
            self.lr.copy_(self._setting([update.lr_in(epoch) for update in self.updates]))

    @contextmanager
    def as_kept(self) -> Iterator[None]:
        if self.newest_share is None:
            yield
            return
        trained = self.weights.clone()
        torch.where(self.steps > 0, self.average, trained, out=self.weights)
        yield
        self.weights.copy_(trained)

    def step(self, rows: Rows) -> None:
        outputs = self.stack.forward(rows.inputs, training=True).detach()
        targets = rows.targets if self.smoothing is None else self.head.smoothed(rows.targets, self.smoothing)
        self.stack.backward(self.head.slope(outputs, targets).mul_(rows.shares))
        if self.l2 is not None:
            self.grads.addcmul_(self.weights, self.l2)
        self._update()
        if self.newest_share is not None:
            # Until there are enough steps, it is their plain mean, so that the random start does not linger.
            self.average.lerp_(self.weights, torch.maximum(self.newest_share, self.steps.add_(1).reciprocal()))

    @abstractmethod
    def _prepare(self) -> None: ...

    @abstractmethod
    def _update(self) -> None: ...


class SGD(Gradient):
    def _prepare(self) -> None:
        self.momentum = self._setting([update.momentum for update in self.updates])
        self.velocity = self._zeros()

    def _update(self) -> None:
        torch.addcmul(self.grads, self.velocity, self.momentum, out=self.velocity)
        self.weights.addcmul_(self.velocity, self.lr, value=-1)


class AdamMoments(NamedTuple):
    mean: Tensor
    square: Tensor
    steps: Tensor


def adam_step(weights: Tensor, grads: Tensor, moments: AdamMoments, lr: float, decay: float, beta2: float) -> None:
    """AdamW at a single rate. This is the one use of a private function of torch.

    At rate 1 and decay 1 it erases `weights` and writes the bare step there, to which each member can apply its own.
    """
    moments.steps.add_(1)
    torch._fused_adamw_(
        [weights], [grads], [moments.mean], [moments.square], [], [moments.steps],
        lr=lr, beta1=0.9, beta2=beta2, weight_decay=decay, eps=1e-8, amsgrad=False, maximize=False,
    )  # fmt: skip


class Adam(Gradient):
    decoupled = True

    def _prepare(self) -> None:
        self.moments = AdamMoments(self._zeros(), self._zeros(), self.weights.new_zeros(()))
        self.shared.append(self.moments.steps)
        self.direction, self.first_lr = torch.zeros_like(self.weights), self.updates[0].lr
        self.kept = self._setting(self._kept_in(1)) if any(each.weight_decay for each in self.updates) else None
        if self.kept is not None and self.annealed:
            self.kept = self.kept.expand_as(self.weights if len(self.updates) > 1 else self.kept).clone()

    def _kept_in(self, epoch: int) -> list[float]:
        return [1 - update.lr_in(epoch) * update.weight_decay for update in self.updates]

    def begin_epoch(self, epoch: int) -> None:
        super().begin_epoch(epoch)
        self.first_lr = self.updates[0].lr_in(epoch)
        if self.kept is not None and self.annealed:
            self.kept.copy_(self._setting(self._kept_in(epoch)))

    def _update(self) -> None:
        first = self.updates[0]
        # A network that fills a stack is bound by passes over its weights. A CUDA graph would freeze this rate.
        if len(self.updates) == 1 and self.weights.is_cpu:
            adam_step(self.weights, self.grads, self.moments, self.first_lr, first.weight_decay, first.beta2)
            return
        adam_step(self.direction, self.grads, self.moments, 1.0, 1.0, first.beta2)
        if self.kept is not None:
            self.weights.mul_(self.kept)
        self.weights.addcmul_(self.direction, self.lr)


class Adadelta(Gradient):
    def _prepare(self) -> None:
        self.forget = self._setting([1 - update.rho for update in self.updates])
        self.square, self.moved = self._zeros(), self._zeros()
        self.delta, self.scratch = torch.empty_like(self.weights), torch.empty_like(self.weights)
        self.epsilon = self.weights.new_full((), 1e-6)

    def _update(self) -> None:
        delta, scratch = self.delta, self.scratch
        self.square.lerp_(torch.mul(self.grads, self.grads, out=scratch), self.forget)
        torch.add(self.square, self.epsilon, out=delta).div_(torch.add(self.moved, self.epsilon, out=scratch))
        delta.rsqrt_().mul_(self.grads)
        self.moved.lerp_(torch.mul(delta, delta, out=scratch), self.forget)
        self.weights.addcmul_(delta, self.lr, value=-1)


class LevenbergMarquardt(Rule):
    """A damped Gauss-Newton step, kept only by the members whose loss it lowers.

    The damping follows MATLAB's `trainlm`: from 0.001, times 0.1 on success and times 10 on failure.
    A failed step uses up its epoch. All members must have one shape.
    """

    def __init__(self, stack: Stack, head: Head, updates: Sequence[Update]) -> None:
        super().__init__(stack, head, updates)
        self.damping = self.weights.new_full((stack.members, 1), 1e-3)
        self.per_member.append(self.damping)
        self.l2 = self._by_member([update.l2 + update.weight_decay for update in updates])[:, None]

    def _loss(self, outputs: Tensor, rows: Rows, vectors: Tensor) -> Tensor:
        fit = self.head.loss(outputs, rows.targets).mul_(rows.shares).sum((1, 2))
        return fit[:, None] + self.l2 / 2 * vectors.square().sum(1, keepdim=True)

    def step(self, rows: Rows) -> None:
        stack, order = self.stack, self.stack.weights.order
        vectors = self.weights[order].view(stack.members, -1)
        outputs = stack.forward(rows.inputs, training=True)
        before = self._loss(outputs, rows, vectors)
        roots = self.head.curvature(outputs).mul_(rows.shares).sqrt_()
        # MATLAB damps the sum of squares, where this loss is their mean.
        hessian = torch.diag_embed((self.l2 + self.damping * (2 / stack.frame.batch)).expand_as(vectors))
        for output in range(stack.frame.outputs):
            only = torch.zeros_like(roots)
            only[:, output] = roots[:, output]
            stack.backward(only)
            jacobian = stack.jacobian()
            hessian.baddbmm_(jacobian, jacobian.mT)
        stack.backward(self.head.slope(outputs, rows.targets).mul_(rows.shares))
        gradient = self.grads[order].view_as(vectors).addcmul_(vectors, self.l2)
        factor, trouble = torch.linalg.cholesky_ex(hessian)
        half = torch.linalg.solve_triangular(factor, gradient[..., None], upper=False)
        tried = vectors - torch.linalg.solve_triangular(factor.mT, half, upper=True)[..., 0]
        self.weights.index_copy_(0, order, tried.view(-1))
        after = self._loss(stack.forward(rows.inputs, training=True), rows, tried)
        better = (after < before) & (trouble == 0)[:, None]
        self.weights.index_copy_(0, order, torch.where(better, tried, vectors).view(-1))
        self.damping.mul_(torch.where(better, 0.1, 10.0)).clamp_(1e-10, 1e10)


RULES: dict[OptimizerName, type[Rule]] = {
    "adam": Adam,
    "sgd": SGD,
    "adadelta": Adadelta,
    "lm": LevenbergMarquardt,
}
