"""Strategies against problems whose answers are known."""

import numpy as np
import optuna
import pytest
from optuna.samplers import TPESampler

import evoflock as ef
from evoflock.api.results.export import export_optuna
from evoflock.search.results import pareto
from tests.support import QUICK, minimize, patients, run


def rastrigin(rows):
    """About 49 minima in the box used here. The lowest is 0, at (0.7, 0.7)."""
    return (np.square(rows - 0.7) + 10 - 10 * np.cos(2 * np.pi * (rows - 0.7))).sum(axis=1)


def restart(**settings):
    return minimize(rastrigin, ef.Vector(2, -3.5, 3.5), batch=True, strategy="restart", **settings)


def test_restart_finds_the_global_minimum_where_one_descent_mostly_does_not():
    assert sum(restart(seed=seed).best_score < 1e-6 for seed in range(20)) >= 19
    assert sum(restart(seed=seed, budget=1).best_score < 1e-6 for seed in range(20)) <= 6


def test_restart_says_why_it_stopped_and_what_minima_it_found():
    result = restart(budget=2000).result
    minima = result["findings"]["minima"]
    assert result["stopped"].startswith("recurred")
    assert [round(each["score"], 2) for each in minima[:3]] == [0, 0.99, 1.99]
    assert minima[0]["count"] >= 5
    assert sum(each["count"] for each in minima) == result["evaluations"] < 2000
    assert restart(budget=32).result["stopped"] == "budget"


def test_cma_solves_rosenbrock_and_restarts():
    def rosenbrock(x):
        return (100 * np.square(x[:, 1:] - x[:, :-1] ** 2) + np.square(1 - x[:, :-1])).sum(axis=1)

    found = minimize(rosenbrock, ef.Vector(5, -3, 3), batch=True, strategy="cma", budget=15_000)
    np.testing.assert_allclose(found.best_params, 1, atol=1e-6)
    assert found.trials["restarts"].max() >= 1


def test_cma_reaches_an_optimum_on_the_bound_and_refuses_too_many_dimensions():
    found = minimize(lambda x: x.sum(axis=1), ef.Vector(3, 2, 5), batch=True, strategy="cma", budget=3000)
    assert found.best_score == pytest.approx(6, abs=1e-6)
    with pytest.raises(ef.InputError, match="up to 1,000 dimensions"):
        minimize(sum, ef.Vector(1001, 0, 1), strategy="cma")


def test_grid_visits_each_point_once_and_says_that_it_is_done():
    space = {"kind": ["a", "b"], "x": ef.Float(0, 1, when={"kind": "a"})}
    found = minimize(lambda p: p.get("x", 2), space, strategy={"name": "grid", "steps": 3, "population": 3})
    assert found.trials["score"].tolist() == [0, 0.5, 1, 2]
    assert found.result["stopped"].startswith("exhausted")


def test_tpe_leaves_a_region_that_fails():
    def cliff(params):
        if params["x"] > 0:
            raise ValueError("too far")
        return (params["x"] + 3) ** 2

    failed = minimize(cliff, {"x": ef.Float(-5, 5)}, strategy="tpe", budget=128).trials["status"] == "failed"
    assert 0 < failed.mean() < 0.1


def test_tpe_keeps_improving_with_a_bounded_history():
    found = minimize(
        lambda x: np.square(x - 1).sum(), ef.Vector(2, -5, 5), strategy={"name": "tpe", "history": 32}, budget=192
    )
    assert found.best_score < 0.1


def test_an_exhaustive_sampler_ends_the_run():
    def sampler(seed):
        return optuna.samplers.GridSampler({"x": [0.0, 0.25, 0.5, 1.0]}, seed=seed)

    found = minimize(lambda p: p["x"], {"x": ef.Float(0, 1)}, strategy={"name": sampler, "population": 2})
    assert sorted(found.trials["x"]) == [0, 0.25, 0.5, 1]


def test_the_front_equals_a_pairwise_comparison():
    losses = np.random.default_rng(0).integers(0, 6, (200, 3)).astype(float)
    beaten = [((losses <= row).all(axis=1) & (losses < row).any(axis=1)).any() for row in losses]
    assert pareto(np.r_[losses, [[np.nan, -1, -1]]]).tolist() == [*np.logical_not(beaten), False]


def open_study(folder):
    name = export_optuna(folder, "study.log")
    storage = optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend("study.log"))
    return optuna.load_study(study_name=name, storage=storage)


@pytest.mark.parametrize("strategy", ["nsga2", "tpe"])
def test_error_against_size_gives_the_front_that_optuna_finds_in_the_export(strategy):
    training = QUICK | {"minimize_size": True, "epochs": 3}
    found = run(model="bn-mlp", data=patients(), target="sick", strategy=strategy, budget=30, training=training)
    study = open_study(found.path)
    assert len(found.front) > 1
    assert sorted(found.front["trial"]) == [trial.number for trial in study.best_trials]
    assert [trial.params["width_1"] for trial in study.trials] == found.trials["width_1"].tolist()


def test_an_export_keeps_failures_and_choices_and_overwrites_nothing():
    space = {"x": ef.Float(-1, 1), "layers": ef.Choice([[8], [8, 4], None])}
    found = minimize(lambda p: np.nan if p["x"] < -0.5 else p["x"], space, budget=20, direction="maximize")
    study = open_study(found.path)
    assert study.best_value == found.best_score
    assert len(study.get_trials(states=[optuna.trial.TrialState.FAIL])) == found.result["failures"] > 0
    assert {trial.params["layers"] for trial in study.trials} == {"[8]", "[8, 4]", None}
    with pytest.raises(ef.InputError, match="exists already"):
        export_optuna(found.path, "study.log")
    name = export_optuna(found.path, "study.db")
    assert optuna.load_study(study_name=name, storage="sqlite:///study.db").best_params == study.best_params


def test_tpe_fits_optunas_estimators_once_a_round_and_still_draws_distinct_candidates(monkeypatch):
    fits, sample = [], TPESampler._sample
    monkeypatch.setattr(TPESampler, "_sample", lambda *args: fits.append(1) or sample(*args))
    space = {"x": ef.Float(-5, 5), "n": ef.Int(0, 3)}
    run = minimize(lambda p: p["x"] ** 2 + p["n"], space, strategy={"name": "tpe", "population": 16}, budget=96)
    assert len(fits) == 4
    assert run.trials["x"].nunique() == 96
    assert run.trials["score"][-32:].median() < run.trials["score"][:32].median() / 3


def test_rounds_start_small_for_a_function_and_full_for_a_model():
    found = minimize(lambda p: p["x"] ** 2, {"x": ef.Float(-5, 5)}, budget=69)
    assert found.generations["evaluations"].tolist() == [2] * 16 + [3] * 11 + [4]
    stacked = run(model="bp", data=patients(), target="sick", budget=16, training=QUICK)
    assert stacked.generations["evaluations"].tolist() == [16]
