"""The source of batches: every fold's rows, kept on the device."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from evoflock.models.stack.network import Columns, Frame
from evoflock.models.stack.rules import Rows
from evoflock.search.space.base import Array

EVALUATION_ROWS = 512
"""Longer validation sets pass through a stack in pieces."""


class Examples(NamedTuple):
    """Encoded rows, with the row first in each array."""

    inputs: Array
    targets: Array
    weights: Array | None = None


class Fold(NamedTuple):
    train: Examples
    valid: Examples
    constants: Array | None = None
    columns: Columns = Columns()


def widen(inputs: Array, width: int) -> Array:
    """Pad the last axis with zeros. Folds can differ in width, since each has its own vocabulary."""
    missing = width - inputs.shape[-1]
    return np.pad(inputs, [(0, 0)] * (inputs.ndim - 1) + [(0, missing)]) if missing else inputs


def stacked(arrays: Sequence[Array | None]) -> Array | None:
    """The folds' constants as one array, if they have any."""
    given = [array for array in arrays if array is not None]
    return np.stack([widen(array, max(each.shape[-1] for each in given)) for array in given]) if given else None


def pieces(rows: int) -> list[slice]:
    size = math.ceil(rows / math.ceil(rows / EVALUATION_ROWS))
    return [slice(start, start + size) for start in range(0, rows, size)]


class Feed:
    def __init__(self, folds: Sequence[Fold], device: torch.device, outputs: int | None = None) -> None:
        self.device, self.folds = device, len(folds)
        width = max(fold.train.inputs.shape[-1] for fold in folds)
        self.train_sizes = [len(fold.train.inputs) for fold in folds]
        self.valid_sizes = [len(fold.valid.inputs) for fold in folds]
        self._starts = list(accumulate(self.train_sizes, initial=0))
        self._inputs = self._tensor(np.concatenate([widen(fold.train.inputs, width) for fold in folds]))
        self._targets = self._tensor(np.concatenate([fold.train.targets for fold in folds]))
        weights = [fold.train.weights for fold in folds if fold.train.weights is not None]
        self._weights = self._tensor(np.concatenate(weights)) if weights else None
        self.inputs, self.outputs = tuple(self._inputs.shape[1:]), outputs or self._targets.shape[1]
        constants = stacked([fold.constants for fold in folds])
        self.constants = None if constants is None else self._tensor(constants)
        self.columns = max(fold.columns for fold in folds)

        # Short validation folds repeat rows, whose share of the loss is zero.
        longest = np.arange(max(self.valid_sizes))
        valid = [(fold.valid, longest % size) for fold, size in zip(folds, self.valid_sizes, strict=True)]
        shares = np.stack([np.ones(len(at)) if v.weights is None else v.weights[at] for v, at in valid])
        shares *= longest < np.array(self.valid_sizes)[:, None]
        self.valid = Rows(
            self._tensor(np.stack([widen(v.inputs, width)[at] for v, at in valid])),
            self._tensor(np.stack([v.targets[at].T for v, at in valid])),
            self._tensor(shares[:, None] / shares.sum()),
        )
        """One member a fold. The shares of all folds add up to 1."""

    def _tensor(self, array: Array) -> Tensor:
        dtype = torch.float32 if array.dtype.kind == "f" else None
        with torch.inference_mode(False):
            return torch.tensor(np.ascontiguousarray(array), dtype=dtype, device=self.device)

    def _converted(self, kind: type, convert: Callable[[Any], Any]) -> dict[str, Any]:
        state = {name: convert(value) if isinstance(value, kind) else value for name, value in vars(self).items()}
        return state | {"valid": Rows(*map(convert, self.valid))}

    def __getstate__(self) -> dict[str, Any]:
        """Pickle can leave an array where it lies, so that workers share it, but would copy a tensor."""
        return self._converted(Tensor, Tensor.numpy)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        with torch.inference_mode(False):
            vars(self).update(self._converted(np.ndarray, torch.from_numpy))

    def on(self, device: torch.device) -> "Feed":
        moved = Feed.__new__(Feed)
        with torch.inference_mode(False):
            vars(moved).update(self._converted(Tensor, lambda tensor: tensor.to(device)), device=device)
        return moved

    def frame(self, batch: int) -> Frame:
        return Frame(self.inputs, self.outputs, self.folds, batch, self.device, self.constants, self.columns)

    def batch(self, wanted: int) -> int:
        """The rows in a step. 0, or more than a fold has, asks for all of them."""
        return min(wanted or math.inf, *self.train_sizes)  # type: ignore[return-value]

    def order(self, batch: int, randoms: Sequence[np.random.Generator]) -> Array:
        """An epoch's rows, with shape (steps, folds, batch).

        Every batch is full, so no padding reaches batch norm or the loss: the last one is topped up from the
        start of the shuffled rows.
        """
        if batch == max(self.train_sizes):
            return np.add.outer(self._starts[:-1], np.arange(batch))[None]
        steps = 1 if batch == min(self.train_sizes) else math.ceil(np.mean(self.train_sizes) / batch)
        shuffled = [
            start + np.resize(random.permutation(size), (steps, batch))
            for start, size, random in zip(self._starts, self.train_sizes, randoms, strict=False)
        ]
        return np.stack(shuffled, axis=1)

    def epochs(self, batch: int, randoms: Sequence[np.random.Generator]) -> Iterator[Tensor]:
        """Each epoch's order. With all rows in every step, it is the same tensor each time."""
        order = None
        while True:
            if order is None or batch < max(self.train_sizes):
                order = self._tensor(self.order(batch, randoms))
            yield order

    def rows(self, index: Tensor, entries: int) -> Rows:
        """One step's rows, from an index of shape (folds, batch). Entries share them."""
        flat, batch = index.view(-1), index.shape[1]

        def pick(source: Tensor) -> Tensor:
            return repeat(source.index_select(0, flat).view(self.folds, batch, *source.shape[1:]), entries)

        shares = torch.scalar_tensor(1 / batch) if self._weights is None else pick(self._weights)[:, None] / batch
        return Rows(pick(self._inputs), pick(self._targets).mT, shares)


def repeat(per_fold: Tensor, entries: int) -> Tensor:
    """A tensor for each member, from one for each fold."""
    return per_fold.expand(entries, *per_fold.shape).flatten(0, 1)
