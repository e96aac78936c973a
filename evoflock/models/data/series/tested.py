"""What a report shows of a series' test period."""

from typing import Any

import numpy as np

from evoflock.models.data.dataset import Encoder
from evoflock.models.data.series.series import Series
from evoflock.search.space.base import Array

SHOWN_REGIONS, SHOWN_STEPS = 6, 400


def _picture(data: Series, region: int, columns: dict[str, Array]) -> dict[str, Any]:
    """The forecasts of origins that lie a horizon apart, and as many steps again before them."""
    own = np.flatnonzero(data.region_of[data.test] == region)[-SHOWN_STEPS:]
    chosen = own[(data.test[own[-1]] - data.test[own]) % data.horizon == 0]
    first, stop = data.test[chosen[0]], data.test[chosen[-1]] + data.horizon
    start = first - min(data.place[first], max(stop - first, 2 * data.window))
    times = data.timeline.labels(data.frame.index[start:stop]).astype(str).agg("-".join, axis=1)
    return {
        "region": list(data.regions)[region],
        "times": times.tolist(),
        "actual": data.values[start:stop].tolist(),
        "origins": (data.test[chosen] - start).tolist(),
    } | {name: column[chosen].tolist() for name, column in columns.items()}


def describe_test(data: Series, reader: Encoder, predicted: Array) -> dict[str, Any]:
    """The entry "forecast" of result.json. The largest regions are drawn."""
    bands, regions = data.bands(reader, predicted), data.region_of[data.test]
    largest = np.argsort(-np.bincount(regions, np.abs(data.truth[data.test, 0]) + 1e-12), kind="stable")
    shown = [at for at in largest.tolist() if at in regions][:SHOWN_REGIONS]
    return {
        "target": str(data.frame.columns[0]),
        "horizon": data.horizon,
        "coverage": data.coverage(bands),
        "pictures": [_picture(data, region, {"prediction": predicted} | bands) for region in shown],
    }
