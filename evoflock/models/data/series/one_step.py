"""A series as the paper and release 0.1 take it: each step from a window of fixed scale."""

from collections.abc import Hashable, Iterator
from dataclasses import replace

import numpy as np

from evoflock.models.data.dataset import Encoder
from evoflock.models.data.series.encoder import SeriesEncoder, Windows, windows
from evoflock.models.data.series.regions import ONLY
from evoflock.models.data.series.series import Series
from evoflock.search.space.base import Array


class OneStep(Series):
    def raw(self, rows: Array) -> Windows:
        return windows(self.frame, rows, self.reach)

    def swapped(self, rows: Array, donors: Array) -> Iterator[tuple[str, Windows]]:
        raw, other = self.raw(rows), self.raw(donors)
        for name in self.frame.columns:
            yield name, replace(raw, values=np.where(self.frame.columns == name, other.values, raw.values))

    def encoder(self, rows: Array, encoding: Hashable) -> SeriesEncoder:
        """`encoding` is the window, or "standard" for the baselines."""
        seen = self.frame.iloc[: rows.max() + 1]
        centre, spread = self.scales(seen)
        described = str(seen.index.name), list(seen.columns), vars(self.cadence), self.settings.saved()
        window = encoding if isinstance(encoding, int) else self.window
        encoder = SeriesEncoder(centre[:1], spread[:1], *described, window, centre, spread, encoding == "standard")
        if not encoder.flat:
            encoder.fit_linear(self.raw(rows), self.truth[rows])
        return encoder

    def for_saving(self, encoder: Encoder) -> Encoder:
        assert isinstance(encoder, SeriesEncoder)
        periods = vars(self.timeline.periods) if self.timeline.periods else None
        return replace(encoder, periods=periods, absent=self.settings.absent, seen=self.seen()[ONLY])
