"""What is said and drawn of the test rows."""

import numpy as np
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_auc_score, roc_curve

from evoflock.models.finish import curves
from evoflock.models.finish.verdict import verdict
from evoflock.models.task import PredictionTask, Target


def forecast(rows, seed=0):
    random = np.random.default_rng(seed)
    risk = random.uniform(size=rows)
    return (random.uniform(size=rows) < risk).astype(float), risk


@pytest.mark.parametrize("digits", [1, 9])
def test_the_roc_curve_matches_scikit_learn(digits):
    events, risk = forecast(500)
    ours, grid = curves.roc(events, risk.round(digits)), np.arange(101) / 100
    assert ours == pytest.approx(np.interp(grid, *roc_curve(events, risk.round(digits))[:2]), abs=1e-4)
    assert np.trapezoid(ours, grid) == pytest.approx(roc_auc_score(events, risk.round(digits)), abs=0.003)
    assert curves.roc(np.ones(5), risk[:5]) == []


def test_calibration_matches_scikit_learn():
    events, risk = forecast(500)
    groups = curves.grouped(events, risk, np.arange(500))
    actual, predicted = calibration_curve(events, risk, n_bins=10, strategy="quantile")
    assert (groups["actual"], groups["predicted"]) == (pytest.approx(actual), pytest.approx(predicted))


@pytest.mark.parametrize("rows", [1, 9, 10, 19, 25, 101])
@pytest.mark.parametrize("digits", [0, 1, 9])
def test_no_group_is_smaller_than_ten_rows(rows, digits):
    events, risk = forecast(rows)
    sizes = curves.grouped(events, risk.round(digits), np.arange(rows))["rows"]
    assert all(size >= 10 for size in sizes)
    assert sum(sizes) == (rows if rows >= 10 else 0)


def test_many_outputs_of_a_few_patients_are_not_shown():
    events, risk = (each.reshape(5, 40) for each in forecast(200))
    task = PredictionTask([Target(f"code {n}", [0, 1]) for n in range(40)])
    [pooled] = curves.on_test(task, events, risk, {})
    assert pooled["groups"]["rows"] == []


def said(sure=True, **gains):
    details = {name: {"gain": gain, "gain_interval": [low, 1]} for name, (gain, low) in gains.items()}
    return verdict("auc", details, dict.fromkeys(gains, 0.9), sure)


def test_the_verdict_gives_the_size_of_every_difference():
    assert said(untuned=(0.05, 0.01), linear=(-0.012, -0.1), boosting=(0, -0.1), last_value=(0.02, -0.01)) == (
        "The search did not beat the linear model (auc worse by 0.012) or gradient boosting (a tie). "
        "It is ahead, but within chance, of the last-value baseline (auc better by 0.02). "
        "It is clearly ahead of the untuned network (auc better by 0.05)."
    )


def test_a_gain_is_not_clear_when_it_is_trivial_or_the_test_is_small_or_undefined():
    assert "by very little, of the linear model (auc better by 0.0004)" in said(linear=(0.0004, 0.0001))
    assert "too small to be sure" in said(sure=False, linear=(0.3, 0.2))
    assert "could not be compared" in said(linear=(np.nan, np.nan))
