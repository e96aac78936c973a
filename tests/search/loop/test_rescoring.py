"""`noisy=True`."""

import numpy as np
import pytest

import evoflock as ef
from tests.support import command_line, minimize, trials_of

X = {"x": ef.Float(-1, 1)}


def truth(params):
    return params["x"] ** 2


def noisy(params):
    return truth(params) + np.random.normal(0, 0.2)


def test_the_best_score_is_unbiased_where_the_luckiest_draw_is_not():
    runs = [minimize(noisy, X, strategy="random", budget=60, noisy=True, seed=seed) for seed in range(16)]
    errors = np.array([run.best_score - truth(run.best_params) for run in runs])
    lucky = np.mean([run.result["findings"]["rescoring"]["luckiest_score"] for run in runs])
    assert abs(errors.mean()) < 3 * 0.2 / np.sqrt(4 * len(runs))
    assert lucky < -0.25


@pytest.mark.parametrize("direction", ["minimize", "maximize"])
def test_it_keeps_to_the_budget_and_lists_every_score(direction):
    calls = []
    run = minimize(lambda p: calls.append(p) or noisy(p), X, budget=50, noisy=True, direction=direction)
    trials, draws = run.trials, run.result["findings"]["rescoring"]["draws"]
    assert len(calls) == run.result["evaluations"] == 50
    assert trials["x"].tolist() == [point["x"] for point in calls]
    assert set(trials["rescores"].tail(draws)) == {run.result["best"]["trial"]}
    assert run.best_score == pytest.approx(trials["score"].tail(draws).mean())
    assert f"the mean of {draws} fresh scores" in command_line("show", run.path)


def test_the_winner_is_not_a_fluke():
    def one_fluke(params, trial):
        return -5.0 if trial.number == 3 else truth(params)

    run = minimize(one_fluke, X, strategy="random", budget=100, noisy=True)
    assert run.result["findings"]["rescoring"]["luckiest_score"] == -5
    assert 0 <= run.best_score < 0.01


@pytest.mark.parametrize("strategy", [{}, {"name": "de", "population": 5, "islands": 2}])
def test_a_run_stopped_while_rescoring_or_given_more_budget_equals_a_whole_one(strategy):
    calls = []

    def stopping(params):
        calls.append(params)
        if len(calls) == 36:
            raise KeyboardInterrupt
        return noisy(params)

    settings = {"strategy": strategy | {"horizon": 40}, "noisy": True}
    with pytest.raises(KeyboardInterrupt):
        minimize(stopping, X, budget=40, out="parts", **settings)
    for budget in (40, 70):
        whole = minimize(noisy, X, budget=budget, **settings)
        parts = ef.resume("parts", objective=stopping, budget=budget, quiet=True, same_code=True)
        assert (trials_of("parts"), parts.result["best"]) == (trials_of(whole.path), whole.result["best"])


def test_a_timeout_leaves_room_for_it():
    run = minimize(noisy, X, strategy="random", timeout=0.3, noisy=True)
    assert run.result["findings"]["rescoring"]["draws"] >= 2


def test_on_a_vector():
    run = minimize(lambda x: x @ x + np.random.normal(0, 0.1), ef.Vector(4, -2, 2), budget=2000, noisy=True)
    assert run.best_score == pytest.approx(run.best_params @ run.best_params, abs=0.03)
    assert run.best_score < 0.1


@pytest.mark.parametrize("settings", [{"budget": 5}, {"direction": ["minimize"] * 2}])
def test_what_it_cannot_do_is_refused(settings):
    with pytest.raises(ef.InputError, match="noisy"):
        minimize(noisy, X, noisy=True, **settings)


def test_a_comparison_is_of_the_fresh_scores():
    settings = {"objective": noisy, "space": X, "budget": 30, "noisy": True, "workers": 1, "quiet": True}
    compared = ef.compare(strategy=["random", "de"], seeds=1, **settings).runs.set_index("strategy")["score"]
    assert compared["random"] == ef.run(strategy="random", **settings).best_score
