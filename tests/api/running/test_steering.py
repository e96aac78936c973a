"""Callbacks, stopping rules, and what a run shows of itself."""

import numpy as np
import pytest

import evoflock as ef
from tests import support
from tests.cluster.running import SPACE, bowl


def test_a_callback_hears_each_trial_in_order_and_may_stop_the_run():
    heard, calls = [], []

    def listen(run, trial):
        heard.append((trial.number, trial.params, trial.score, run.best_score, len(run.trials), run.status))
        if trial.number == 12:
            run.stop()

    run = support.minimize(lambda params: calls.append(params) or bowl(params), SPACE, callbacks=[listen], out="run")
    scores = list(run.trials["score"])
    assert heard == [(n, calls[n], scores[n], min(scores[: n + 1]), n + 1, "running") for n in range(13)]
    assert (run.status, run.result["stopped"], len(run.trials)) == ("complete", "stopped: by a callback", 13)
    assert len(calls) <= 14


def test_a_resume_calls_back_for_new_trials_only_and_ends_as_an_undisturbed_run():
    support.minimize(bowl, SPACE, budget=30, out="run", callbacks=[lambda run, trial: trial.number == 8 and run.stop()])
    heard = []
    ef.resume("run", objective=bowl, quiet=True, callbacks=[lambda run, t: heard.append((t.number, run.best_score))])
    calm = support.minimize(bowl, SPACE, budget=30, out="calm")
    assert heard == list(calm.trials["score"].cummin().items())[9:]
    assert support.trials_of("run") == support.trials_of("calm")


def test_an_error_in_a_callback_ends_the_run_and_loses_nothing():
    with pytest.raises(ZeroDivisionError):
        support.minimize(bowl, SPACE, budget=20, out="run", callbacks=[lambda run, trial: 1 / (trial.number - 5)])
    assert len(ef.load("run").trials) >= 6
    assert len(ef.resume("run", objective=bowl, quiet=True).trials) == 20


@pytest.mark.parametrize("schedule", ["rounds", "async"])
def test_it_stops_at_a_score_and_stays_stopped_until_the_rule_changes(schedule):
    def gain(params):
        return -bowl(params)

    run = ef.maximize(gain, SPACE, stop_score=-0.1, schedule=schedule, workers=1, quiet=True, out="run")
    assert list(run.trials["score"] >= -0.1) == [False] * (len(run.trials) - 1) + [True]
    assert len(ef.resume("run", objective=gain, quiet=True).trials) == len(run.trials)
    assert ef.resume("run", objective=gain, quiet=True, stop_score=-1e-4).best_score >= -1e-4


def test_it_stops_after_so_many_trials_without_progress():
    run = support.minimize(bowl, SPACE, strategy="random", budget=5000, stop_patience=25)
    assert len(run.trials) == run.best_trial.number + 1 + 25
    assert "no progress" in support.command_line("show", run.path)


def test_islands_stop_too():
    def sphere(rows):
        return (rows**2).sum(axis=1)

    heard, settings = [], {"batch": True, "strategy": {"name": "iga", "islands": 2}, "budget": 10**9}
    run = support.minimize(
        sphere, ef.Vector(4, -1, 1), stop_score=1e-3, callbacks=[lambda _, t: heard.append(t)], **settings
    )
    assert run.best_score <= heard[-1].score == sphere(heard[-1].params[None])[0] <= 1e-3
    assert run.result["stopped"] == "stopped: the score reached 0.001"


def test_a_noisy_run_that_stops_rescores_in_proportion():
    run = support.minimize(lambda p: bowl(p) + np.random.rand(), SPACE, noisy=True, budget=900, stop_patience=10)
    assert 0 < run.result["findings"]["rescoring"]["evaluations"] < len(run.trials) / 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"callbacks": [lambda trial: None]}, "a run and a trial"),
        ({"callbacks": ["print"]}, "a run and a trial"),
        ({"stop_patience": 0}, "stop_patience"),
        ({"stop_score": 1, "direction": ["minimize", "minimize"]}, "one objective"),
        ({"retry_failed": True}, "--from"),
    ],
)
def test_bad_input_is_refused_before_any_trial(settings, message):
    with pytest.raises(ef.InputError, match=message):
        support.minimize(pytest.fail, SPACE, **settings)


def test_the_best_trial_its_folder_and_the_top_rows():
    def train(params, trial):
        (trial.dir / "model.txt").write_text(repr(params))
        trial.report(1, -99)
        return {"score": -bowl(params), "size": params["n"] * 2}

    run = ef.load(ef.maximize(train, SPACE, budget=20, workers=1, quiet=True).path)
    best = run.best_trial
    assert (best.params, best.score, best.reports) == (run.best_params, run.best_score, [(1, -99)])
    assert best.metrics == {"size": best.params["n"] * 2}
    assert (run.best_dir / "model.txt").read_text() == repr(best.params)
    assert list(run.top(3)["score"]) == sorted(run.trials["score"], reverse=True)[:3]
    assert support.minimize(bowl, SPACE, budget=2).best_dir is None


def test_a_run_displays_itself_in_a_notebook_as_text_that_stays_text():
    from IPython.core.formatters import DisplayFormatter

    run = support.minimize(lambda params: params["x"], {"x": ef.Float(0, 1), "tag": ["<script>", "<b>"]}, budget=9)
    html = DisplayFormatter().format(run)[0]["text/html"]
    assert ("After 9 evaluations" in html, html.count("<tr"), "<script>" in html) == (True, 6, False)
