"""A series whose example is an origin: the next `horizon` steps of one region, from all that came before."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from evoflock.models.data.dataset import Encoder
from evoflock.models.data.read.sheet import Sheet
from evoflock.models.data.series.forecaster import Forecaster
from evoflock.models.data.series.intervals import LEVELS, Reach
from evoflock.models.data.series.origins import Origins, Spans, origins_in
from evoflock.models.data.series.series import MAX_CELLS, Series, SeriesSettings
from evoflock.models.data.series.smoothing import PLAIN_CYCLE, Smoothing
from evoflock.search.space.base import Array

MOST_SEASONS, LONGEST_HISTORY, FEWEST_SEASONS = 20, 420, 3
LEAST_SIZE = 0.1
"""As a share of the smallest region's mean. It is the unit where the latest values are all near zero."""
HALF_LIFE = 0.3
"""A training row counts half as much as one that is later by this share of their span."""


class Horizons(Series):
    def __init__(self, settings: SeriesSettings, sheets: list[Sheet], notes: list[str]) -> None:
        super().__init__(settings, sheets, notes)
        self._smoothings: dict[bytes, Smoothing] = {}
        self.evidence_share = self.horizon**-2 / len(self.regions) ** 0.5

    @property
    def _smoothed_season(self) -> int:
        return self.season if 1 < self.season <= self.searched_steps // 2 else 1

    @property
    def spans(self) -> Spans:
        cycle = self._smoothed_season if self._smoothed_season > 1 else PLAIN_CYCLE
        affordable = MAX_CELLS // (cycle * len(self.frame) * (1 + len(self.settings.known)))
        seasons = min(MOST_SEASONS, max(FEWEST_SEASONS, LONGEST_HISTORY // cycle), affordable)
        return Spans(max(seasons, -(-self.reach // cycle)) * cycle + 1, self.reach, self.horizon)

    def raw(self, rows: Array) -> Origins:
        regions, spans = self.region_of[rows], self.spans
        order = np.argsort(regions, kind="stable")
        parts = [
            origins_in(frame, self.place[rows[regions == at]], spans, len(self.settings.known))
            for at, frame in enumerate(self.regions.values())
        ]
        return Origins.joined(parts).take(order.argsort())

    def swapped(self, rows: Array, donors: Array) -> Iterator[tuple[str, Origins]]:
        raw, other = self.raw(rows), self.raw(donors)
        yield str(self.frame.columns[0]), replace(raw, past=other.past)
        for part, names in (("features", self.settings.features), ("known", self.settings.known)):
            for name in names:
                mixed: Any = np.where(np.equal(names, name), getattr(other, part), getattr(raw, part))
                yield name, replace(raw, **{part: mixed})

    def emphasis(self, rows: Array) -> Array:
        moments = self.moment[rows]
        weights = 0.5 ** ((moments.max() - moments) / (HALF_LIFE * (np.ptp(moments) + 1)))
        return np.asarray(weights / weights.mean())

    def _horizons_in(self, rows: Array) -> float:
        return float(np.ptp(self.moment[rows]) / self.horizon + 1)

    def encoder(self, rows: Array, encoding: Hashable) -> Forecaster:
        """`encoding` is the window, or "standard" for the baselines."""
        raw, truth, settings = self.raw(rows), self.truth[rows], self.settings
        if (key := rows.tobytes()) not in self._smoothings:
            horizons = self._horizons_in(rows) * len(self.regions) ** 0.5
            sizes = pd.Series(np.abs(truth[:, 0])).groupby(self.region_of[rows]).mean()
            least_size = LEAST_SIZE * float(min(sizes[sizes > 0], default=1))
            how = self._smoothed_season, horizons, least_size
            self._smoothings[key] = Smoothing.fit(raw, truth, self.emphasis(rows), *how)
        assert settings.time
        encoder = Forecaster(
            target_centre=np.zeros(1),
            target_spread=np.ones(1),
            time=settings.time,
            group=settings.group,
            targets=settings.target,
            features=settings.features,
            known=settings.known,
            clock=vars(self.cadence),
            reading=settings.saved(),
            history=self.spans.history,
            window=encoding if isinstance(encoding, int) else self.window,
            fewest_steps=1 if len(self.regions) > 1 else self.fewest_steps,
            centre=np.zeros(1),
            spread=np.ones(1),
            bounds=list(self.task.targets[0].bounds),
            flat=encoding == "standard",
            **vars(self._smoothings[key]),
        )
        channels = encoder.channels(raw)
        encoder.centre, encoder.spread = self.scales(pd.DataFrame(channels.reshape(-1, channels.shape[-1])))
        if not encoder.flat:
            encoder.target_spread = np.maximum(encoder.scale(truth, encoder.anchors(raw)).std(axis=0), 1e-9)
        return encoder

    def knowing_its_errors(self, encoder: Encoder, rows: Array, predicted: Array) -> Forecaster:
        assert isinstance(encoder, Forecaster)
        sizes = encoder.smoothing.sizes(self.raw(rows))
        return replace(encoder, reach=list(Reach.fit(predicted - self.truth[rows], sizes, self._horizons_in(rows))))

    def for_saving(self, encoder: Encoder) -> Forecaster:
        assert isinstance(encoder, Forecaster)
        periods = vars(self.timeline.periods) if self.timeline.periods else None
        return replace(encoder, periods=periods, absent=self.settings.absent, seen=self.seen())

    def bands(self, reader: Encoder, predicted: Array) -> dict[str, Array]:
        assert isinstance(reader, Forecaster)
        return reader.intervals(self.raw(self.test), predicted, np.arange(1, self.horizon + 1))

    def coverage(self, bands: dict[str, Array]) -> dict[str, float]:
        truth = self.truth[self.test]
        return {
            str(at): float(np.mean((bands[f"low_{at}"] <= truth) & (truth <= bands[f"high_{at}"]))) for at in LEVELS
        }

    def listed(self, reader: Encoder, rows: Array) -> tuple[Origins, pd.DataFrame, Array]:
        """A row for each step of each origin."""
        assert isinstance(reader, Forecaster)
        each, lead = np.repeat(np.arange(len(rows)), self.horizon), np.tile(np.arange(self.horizon), len(rows))
        steps = rows[each] + lead
        labels = reader.labels(
            self.timeline, np.array(list(self.regions))[self.region_of[steps]], self.frame.index[steps]
        )
        labels = labels.assign(steps_ahead=lead + 1) if self.horizon > 1 else labels
        return replace(self.raw(rows).take(each), lead=lead, distance=lead + 1), labels, self.values[steps, None]
