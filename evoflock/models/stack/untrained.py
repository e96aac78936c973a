"""The loss of many weight vectors of one network, as they are."""

from typing import Any

import numpy as np
import torch

from evoflock.models.stack.feed import EVALUATION_ROWS, Feed, pieces
from evoflock.models.stack.heads import Head
from evoflock.models.stack.network import Frame, Stack
from evoflock.models.stack.trainer import computing
from evoflock.search.seeds import stream
from evoflock.search.space import Array

TILE_WORK = {"cpu": 2_000_000, "cuda": 200_000_000}
"""Multiplications in one pass. On a CPU, few enough for its activations to stay in the cache."""
MAX_TILE = {"cpu": 32, "cuda": 1024}


class UntrainedLoss:
    """Vectors pass through one stack of fixed size, a tile at a time."""

    def __init__(self, kind: type[Stack], architecture: Any, feed: Feed, head: Head, l2: float, work: int) -> None:
        self.head, self.l2, self.rows = head, l2, feed.valid
        count, device = self.rows.inputs.shape[1], feed.device
        fitting = TILE_WORK[device.type] // (work * min(count, EVALUATION_ROWS))
        self.tile = min(MAX_TILE[device.type], max(1, fitting))
        with computing(kind.autograd):
            self.stack = kind([architecture] * self.tile, Frame(feed.inputs, feed.outputs, 1, 1, device))
            self.stack.initialise([stream(0)] * self.tile)
            self.size = len(self.stack.weights) // self.tile
            self.positions = self.stack.weights.order.argsort()
        self.pieces = [
            (self.rows.inputs[:, at].expand(self.tile, *self.rows.inputs[:, at].shape[1:]), at) for at in pieces(count)
        ]

    def __call__(self, vectors: Array) -> Array:
        tiles = -(-len(vectors) // self.tile)
        padded = np.zeros((tiles * self.tile, self.size), np.float32)
        padded[: len(vectors)] = vectors
        with computing(self.stack.autograd):
            weights = self.stack.weights.tensor(padded)
            losses = weights.square().sum(dim=1).mul_(self.l2 / 2)
            for tile, loss in zip(weights.view(tiles, -1), losses.view(tiles, -1), strict=True):
                torch.index_select(tile, 0, self.positions, out=self.stack.weights.values.detach())
                for inputs, at in self.pieces:
                    fit = self.head.loss(self.stack.forward(inputs, training=False), self.rows.targets[..., at])
                    loss.add_(fit.mul_(self.rows.shares[..., at]).sum((1, 2)))
            return losses[: len(vectors)].cpu().numpy().astype(np.float64)
