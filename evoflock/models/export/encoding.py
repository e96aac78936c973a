"""A table's preprocessing in torch. Its rows hold the numbers as they are, and then each category's place in a list."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from evoflock.models.data.table.encoder import CLIP, TableEncoder, rank_curve
from evoflock.search.space.base import Array

Levels = Mapping[str, Sequence[str]]


class WithArrays(nn.Module):
    def keep(self, **arrays: Array | Tensor | None) -> None:
        """As buffers, which move with the module."""
        for name, array in arrays.items():
            self.register_buffer(name, None if array is None else torch.tensor(np.asarray(array)))


class Positions(WithArrays):
    """From places in the lists of all levels to those in one encoder's. Unknown is -1 in both."""

    table: Tensor
    starts: Tensor
    sizes: Tensor

    def __init__(self, encoder: TableEncoder, levels: Levels) -> None:
        super().__init__()
        table, starts = [-1], []
        for name, own in encoder.levels.items():
            places = {level: place for place, level in enumerate(own)}
            starts.append(len(table))
            table += [places.get(level, -1) for level in levels[name]]
        sizes = np.array([len(levels[name]) for name in encoder.levels], np.float64)
        self.keep(table=np.array(table), starts=np.array(starts, np.float64), sizes=sizes)

    def forward(self, places: Tensor) -> Tensor:
        known = (places >= 0) & (places < self.sizes)
        return self.table[torch.where(known, places + self.starts, 0.0).long()]


class Ranks(WithArrays):
    """Linear interpolation, as a sum of ramps."""

    knots: Tensor
    lengths: Tensor
    slopes: Tensor
    lowest: Tensor

    def __init__(self, knots: Array) -> None:
        super().__init__()
        starts, lengths, slopes = np.zeros((3, *knots.T.shape))
        lowest = np.zeros(knots.shape[1])
        for at, column in enumerate(knots.T):
            values, ranks = rank_curve(column)
            ramps = slice(len(values) - 1)
            starts[at, ramps], lengths[at, ramps], lowest[at] = values[:-1], np.diff(values), ranks[0]
            slopes[at, ramps] = np.diff(ranks) / np.diff(values)
        self.keep(knots=starts, lengths=lengths, slopes=slopes, lowest=lowest)

    def forward(self, values: Tensor) -> Tensor:
        climbed = torch.minimum((values[..., None] - self.knots).clamp(min=0), self.lengths)
        return self.lowest + (climbed * self.slopes).sum(dim=2)


class Encode(WithArrays):
    """As `TableEncoder.inputs`."""

    fences: Tensor
    fill: Tensor
    centre: Tensor
    scale: Tensor
    flagged: Tensor
    rotation: Tensor | None
    coded: Tensor
    first_codes: Tensor
    hot_columns: Tensor
    hot_levels: Tensor

    def __init__(self, encoder: TableEncoder, levels: Levels, width: int = 0) -> None:
        """Zeros are added up to `width`."""
        super().__init__()
        names = list(encoder.levels)
        self.numbers, self.scaling, self.width = len(encoder.numeric), encoder.scaling, width
        self.positions = Positions(encoder, levels) if names else None
        self.ranks = None if encoder.knots is None or not self.numbers else Ranks(encoder.knots)
        uncoded = [name for name in names if name not in encoder.coded]
        hot = [(names.index(name), level) for name in uncoded for level in range(len(encoder.levels[name]))]
        hot_columns, hot_levels = np.array(hot, np.int64).reshape(-1, 2).T
        self.keep(fences=encoder.fences, fill=encoder.fill, centre=encoder.centre, scale=1 / encoder.spread)
        self.keep(flagged=encoder.flagged, rotation=encoder.rotation, hot_columns=hot_columns, hot_levels=hot_levels)
        coded = np.array([names.index(name) for name in encoder.coded], np.int64)
        self.keep(coded=coded, first_codes=np.array(encoder.first_codes()[:-1], np.int64))

    def _numbers(self, values: Tensor) -> list[Tensor]:
        filled = torch.where((values >= self.fences[0]) & (values <= self.fences[1]), values, self.fill)
        scaled = (filled - self.centre) * self.scale
        if self.scaling.endswith("robust"):
            scaled = scaled / (1 + scaled * scaled / CLIP**2).sqrt()
        numbers = [scaled if self.rotation is None else scaled @ self.rotation]
        if self.ranks is not None:
            numbers.insert(0 if self.scaling == "rank+robust" else 1, self.ranks(filled))
        if len(self.flagged):
            numbers.insert(1, values[:, self.flagged].isnan())
        return numbers

    def forward(self, rows: Tensor) -> Tensor:
        parts = self._numbers(rows[:, : self.numbers]) if self.numbers else []
        if self.positions is not None:
            positions = self.positions(rows[:, self.numbers :])
            if len(self.coded):
                parts.insert(min(1, self.numbers), positions[:, self.coded] + self.first_codes + 1)
            if len(self.hot_columns):
                parts.append(positions[:, self.hot_columns] == self.hot_levels)
        joined = torch.cat([part.float() for part in parts], dim=1)
        return functional.pad(joined, (0, self.width - joined.shape[1])) if self.width > joined.shape[1] else joined
