"""From a state at every step to one vector a row.

States come in consecutive parts of shape (steps, LSTMs, features, rows), where later parts may have fewer rows.
"""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import torch
from torch import Tensor

PoolingName: TypeAlias = Literal["last", "max", "mean", "all"]


class Pooling:
    def __init__(self, name: PoolingName, parts: Sequence[Tensor], lengths: Tensor | None) -> None:
        """`lengths` has shape (LSTMs, rows). Without it there is one part, and every row fills it."""
        self.name, self._whole = name, lengths is None and name in ("last", "all")
        first = parts[0]
        if self._whole:
            self.result = first[-1] if name == "last" else first.transpose(0, 1).flatten(1, 2)
            return
        sizes = [len(part) for part in parts]
        if lengths is None:
            lengths = first.new_full((1, first.shape[3]), len(first))
        left = lengths[:, None] - torch.arange(sum(sizes), device=first.device).view(-1, 1, 1, 1)
        if name == "max":
            factors = torch.where(left > 0, 0.0, -torch.inf)
        else:
            factors = (left == 1).float() if name == "last" else (left > 0) / lengths[:, None]
        self._factors = [f[..., : part.shape[3]] for f, part in zip(factors.split(sizes), parts, strict=True)]
        self.result = first.new_full(first.shape[1:], -torch.inf if name == "max" else 0.0)
        self._barred = []
        for part, factor in zip(parts, self._factors, strict=True):
            so_far = self.result[..., : part.shape[3]]
            if name == "max":
                self._barred.append(part + factor)
                so_far.clamp_(min=self._barred[-1].amax(0))
            else:
                so_far.add_((part * factor).sum(0))

    def backward(self, slopes: Tensor, parts: Sequence[Tensor]) -> None:
        """Write the slope at each state into `parts`. What is always zero is left as it is."""
        if self._whole:
            reached = parts[0][-1:] if self.name == "last" else parts[0]
            reached.copy_(slopes.unflatten(1, (len(reached), -1)).transpose(0, 1))
            return
        factors = self._factors
        if self.name == "max":
            factors = [barred.eq_(self.result[..., : barred.shape[3]]) for barred in self._barred]
            ties = torch.zeros_like(self.result)
            for hits in factors:
                ties[..., : hits.shape[3]] += hits.sum(0)
            slopes = slopes / ties
        for part, factor in zip(parts, factors, strict=True):
            torch.mul(factor, slopes[..., : part.shape[3]], out=part)
