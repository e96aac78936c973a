"""The loss of many weight vectors of one network, as they are."""

from typing import Any

import numpy as np
import torch

from evoflock.models.stack.feed import EVALUATION_ROWS, Feed, pieces
from evoflock.models.stack.heads import Head
from evoflock.models.stack.network import Stack
from evoflock.models.stack.runtime import computing
from evoflock.search.seeds import stream
from evoflock.search.space.base import Array

TILE_WORK = {"cpu": 8_000_000, "cuda": 200_000_000}
"""Multiplications in one pass. On a CPU, few enough for its activations to stay in the cache."""
MAX_TILE = {"cpu": 16, "cuda": 1024}


class UntrainedLoss:
    """Vectors pass through one stack of fixed size, a tile at a time."""

    def __init__(self, kind: type[Stack], architecture: Any, feed: Feed, head: Head, l2: float, work: int) -> None:
        self.head, self.l2, self.rows = head, l2, feed.valid
        count, device = self.rows.inputs.shape[1], feed.device
        fitting = TILE_WORK[device.type] // (work * min(count, EVALUATION_ROWS))
        self.tile = min(MAX_TILE[device.type], max(1, fitting))
        with computing(kind.autograd):
            self.stack = kind([architecture] * self.tile, feed.frame(1))
            self.stack.initialise([stream(0)] * self.tile)
            self.size = len(self.stack.weights) // self.tile
            self.positions = self.stack.weights.order.argsort()
        self.pieces = [
            (self.rows.inputs[:, at].expand(self.tile, *self.rows.inputs[:, at].shape[1:]), at) for at in pieces(count)
        ]

    def __call__(self, vectors: Array) -> Array:
        tiles, stack = -(-len(vectors) // self.tile), self.stack
        with computing(stack.autograd, stack.frame.device):
            weights = torch.zeros(tiles * self.tile, self.size, device=stack.frame.device)
            weights[: len(vectors)] = torch.from_numpy(vectors.astype(np.float32))
            losses = torch.linalg.vector_norm(weights, dim=1).square_().mul_(self.l2 / 2)
            loaded = stack.weights.values.detach()
            for inputs, at in self.pieces:
                outputs = weights.new_empty(len(weights), stack.frame.outputs, inputs.shape[1])
                for tile, out in zip(weights.view(tiles, -1), outputs.split(self.tile), strict=True):
                    torch.index_select(tile, 0, self.positions, out=loaded)
                    out.copy_(stack.forward(inputs, training=False))
                fit = self.head.loss(outputs, self.rows.targets[..., at])
                losses.add_(torch.mv(fit.flatten(0, 1), self.rows.shares[0, 0, at]).view(len(weights), -1).sum(dim=1))
            return np.array(losses[: len(vectors)].cpu().numpy(), np.float64)
