"""Each peer gives a row of forecasts for each origin, from all the values before it."""

import numpy as np


def seasonal_naive(case, values):
    return np.array([np.resize(values[origin - case.season : origin], case.horizon) for origin in case.origins()])


def auto_ets(case, values):
    """Chosen and fitted again at every origin."""
    from statsforecast.models import AutoETS

    model = AutoETS(season_length=case.season)
    return np.array([model.forecast(values[:origin], case.horizon)["mean"] for origin in case.origins()])
