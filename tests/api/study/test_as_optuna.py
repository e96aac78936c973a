"""Code that was written for Optuna does what it did."""

import copy
import pickle
import threading

import numpy as np
import optuna
import pytest
from optuna.trial import TrialState

import evoflock as ef
from tests import support
from tests.api.study.objectives import branching, learning, square


@pytest.fixture(autouse=True)
def _seeded():
    """A study without a seed takes one from NumPy's global generator."""
    np.random.seed(0)


both = pytest.mark.parametrize("create", [optuna.create_study, ef.create_study], ids=["optuna", "evoflock"])
"""Such a test passes on Optuna itself too."""


@both
def test_a_trial_is_an_optuna_trial_with_every_kind_of_suggestion(create):
    def objective(trial):
        assert isinstance(trial, optuna.Trial)
        assert isinstance(trial.study, optuna.Study)
        assert (trial.study.direction.name, trial.study.user_attrs) == ("MAXIMIZE", {"data": "v2"})
        assert [each.number for each in trial.study.trials] == list(range(trial.number + 1))
        x = trial.suggest_float("x", 0, 1)
        assert x == trial.suggest_float("x", 0, 1) == trial.params["x"]
        assert x <= trial.suggest_float("above", x, 2) <= 2
        assert 1e-5 <= trial.suggest_float("rate", 1e-5, 1, log=True) <= 1
        assert round(trial.suggest_float("tenth", 0, 1, step=0.1) * 10, 9) % 1 == 0
        assert trial.suggest_int("eighth", 8, 64, step=8) % 8 == 0
        assert trial.suggest_int("one", 3, 3) == 3
        assert trial.suggest_categorical("odd", [None, True, 2.5, "a"]) in (None, True, 2.5, "a")
        with pytest.raises(ValueError, match="low"):
            trial.suggest_float("backwards", 1, 0)
        return x

    study = create(direction="maximize")
    study.set_user_attr("data", "v2")
    study.optimize(objective, n_trials=30)
    assert isinstance(study, optuna.Study)
    assert study.best_value == max(trial.params["x"] for trial in study.trials) > 0.8
    assert len(study.trials_dataframe()) == 30


@both
def test_a_callback_follows_its_own_trial_at_once(create):
    last, seen = {}, []

    def objective(trial):
        last["number"] = trial.number
        return square(trial)

    create().optimize(objective, 9, callbacks=[lambda s, t: seen.append((t.number, last["number"], len(s.trials)))])
    assert seen == [(n, n, n + 1) for n in range(9)]


@both
def test_enqueued_trials_come_next_whoever_enqueues_them(create):
    def objective(trial):
        if trial.number == 6:
            trial.study.enqueue_trial({"x": 3})
        return square(trial)

    study = create()
    study.enqueue_trial({"x": 1}, user_attrs={"why": "known"})
    study.optimize(objective, 10, callbacks=[lambda s, t: t.number == 3 and s.enqueue_trial({"x": 2})])
    assert [study.trials[n].value for n in (0, 4, 7)] == [1, 4, 9]
    assert (len(study.trials), study.trials[0].user_attrs) == (10, {"why": "known"})


@both
def test_only_caught_errors_let_a_study_go_on(create):
    def objective(trial):
        value = square(trial)
        if trial.number in (2, 5):
            raise (KeyError if trial.number == 2 else ZeroDivisionError)
        return float("nan") if trial.number == 3 else value

    study = create()
    with pytest.raises(ZeroDivisionError):
        study.optimize(objective, 20, catch=KeyError)
    assert [trial.number for trial in study.trials if trial.state == TrialState.FAIL] == [2, 3, 5]
    study.optimize(objective, 20)
    assert len(study.trials) == 26


@both
def test_it_stops_by_callback_objective_and_timeout(create):
    study = create()
    study.optimize(square, callbacks=[optuna.study.MaxTrialsCallback(7)])
    assert len(study.trials) == 7
    study.optimize(lambda trial: (trial.number == 9 and study.stop()) or square(trial))
    assert len(study.trials) == 10
    study.optimize(square, timeout=0.2, show_progress_bar=True, gc_after_trial=True)
    assert {trial.state for trial in study.trials[10:]} == {TrialState.COMPLETE}


@both
@pytest.mark.parametrize("kind", ["grid", "brute force"])
def test_an_exhaustive_sampler_tries_each_point_once(create, kind):
    grid = optuna.samplers.GridSampler({"a": [0, 1, 2], "b": [0, 1, 2, 3]})
    study = create(sampler=grid if kind == "grid" else optuna.samplers.BruteForceSampler())
    study.optimize(lambda trial: 4 * trial.suggest_int("a", 0, 2) + trial.suggest_int("b", 0, 3))
    assert sorted(trial.value for trial in study.trials) == list(range(12))


@both
def test_a_sampler_keeps_its_state_between_calls(create):
    study = create(sampler=optuna.samplers.QMCSampler(seed=0))
    for _ in range(3):
        study.optimize(square, 6)
    assert len({trial.params["x"] for trial in study.trials}) == 18


@both
def test_a_trial_serves_other_threads_and_optunas_helpers(create, tmp_path):
    store = optuna.artifacts.FileSystemArtifactStore(tmp_path)

    def objective(trial):
        (thread := threading.Thread(target=trial.report, args=(0.5, 1))).start()
        thread.join()
        optuna.artifacts.upload_artifact(artifact_store=store, file_path=__file__, study_or_trial=trial)
        return square(trial)

    (study := create(storage=(storage := optuna.storages.InMemoryStorage()))).optimize(objective, 2)
    assert study.trials[1].intermediate_values == {1: 0.5}
    assert len(optuna.artifacts.get_all_artifact_meta(study.trials[1], storage=storage)) == 1


@both
def test_a_pickled_study_goes_on(create):
    copies = []
    create().optimize(square, 6, callbacks=[lambda study, _: copies.append(pickle.dumps(study))])
    (loaded := pickle.loads(copies[2])).optimize(square, 6)
    assert len(loaded.trials) == 9


@both
def test_two_writers_share_a_storage(create):
    settings = {"storage": "sqlite:///shared.db", "study_name": "s", "load_if_exists": True}

    def another_writes(study, trial):
        if trial.number == 2:
            create(**settings).optimize(square, 10)

    (study := create(**settings)).optimize(square, 10, callbacks=[another_writes])
    assert [trial.state for trial in study.trials] == [TrialState.COMPLETE] * 20


@both
def test_repeats_differ_unless_something_is_seeded(create):
    def drawn(**settings):
        (study := create(**settings)).optimize(square, 3)
        return study.trials[2].params

    assert drawn() != drawn()
    assert drawn(sampler=optuna.samplers.TPESampler(seed=1)) == drawn(sampler=optuna.samplers.TPESampler(seed=1))


@both
def test_the_very_end_of_a_range_is_never_drawn(create):
    (study := create()).optimize(lambda trial: trial.suggest_float("share", 0, 1), 30)
    assert 0 < study.best_value < 0.05


@both
def test_a_trial_can_be_copied_pickled_and_kept(create):
    kept = []

    def objective(trial):
        kept.append(copy.copy(trial))
        value = square(trial)
        assert pickle.loads(pickle.dumps(trial)).params == trial.params
        assert pickle.loads(pickle.dumps(trial.study)).study_name == trial.study.study_name
        return value

    (study := create()).optimize(objective, 3)
    assert [trial.number for trial in kept] == [0, 1, 2]
    assert kept[1].params == study.trials[1].params


@both
def test_an_attribute_that_the_storage_cannot_hold_fails_its_own_trial(create):
    study = create(storage="sqlite:///study.db")
    study.optimize(lambda trial: trial.set_user_attr("model", object()) or 1, 2, catch=TypeError)
    assert [trial.state for trial in study.trials] == [TrialState.FAIL] * 2


def test_after_an_interrupt_the_same_study_adds_whole_calls():
    def interrupt(study, trial):
        if trial.number == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        (study := ef.create_study()).optimize(square, 10, callbacks=[interrupt])
    study.optimize(square, 10)
    assert len(study.trials) == 14


def test_constraints_and_several_objectives_are_respected():
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 3), trial.suggest_float("y", 0, 3)
        trial.set_constraint("sum", 2 - x - y)
        return x, -y

    study = ef.create_study(directions=["minimize", "maximize"])
    study.optimize(objective, 60)
    sums = [sum(trial.params.values()) for trial in study.best_trials]
    assert len(sums) > 10
    assert 2 <= min(sums) <= np.median(sums) < 2.1
    assert sorted(study.run.front["trial"]) == [trial.number for trial in study.best_trials]


def test_ask_and_tell_are_kept_in_the_folder():
    study = ef.create_study(out="run")
    for _ in range(10):
        trials = [study.ask() for _ in range(3)]
        for trial in reversed(trials):
            study.tell(trial, square(trial))
    assert study.best_value < 0.01
    assert (study.run.best_params, len(study.run.trials)) == (study.best_params, 30)


def test_the_run_folder_agrees_with_the_study():
    (study := ef.create_study(out="run")).optimize(learning, 30)
    run = ef.load("run")
    assert (run.status, run.best_params, run.best_score) == ("complete", study.best_params, study.best_value)
    assert list(run.trials["status"]) == [trial.state.name.lower() for trial in study.trials]
    assert {"pruned", "complete"} == set(run.trials["status"])
    assert "Which parameters matter" in (run.path / "report.html").read_text()
    assert "30 evaluations" in support.command_line("show", "run")
    support.command_line("export", "run", "--optuna", "study.db")
    assert optuna.load_study(study_name="run", storage="sqlite:///study.db").best_params == study.best_params
    assert set(optuna.importance.get_param_importances(study)) >= {"kind", "x"}
    with pytest.raises(ef.InputError, match="load_if_exists"):
        ef.resume("run")


@pytest.mark.parametrize(
    ("settings", "call", "message"),
    [
        ({"seed": -1}, {}, "seed"),
        ({"sampler": optuna.samplers.TPESampler}, {}, "an instance"),
        ({"ahead": 1.5}, {}, "ahead"),
        ({"cluster": {"cpus": 1}}, {}, "cpus_per_trial"),
        ({}, {"func": lambda params, trial: 0}, "a trial and nothing else"),
        ({}, {"n_jobs": 0}, "n_jobs"),
        ({}, {"n_trials": "9"}, "n_trials"),
        ({}, {"catch": ["KeyError"]}, "classes of exceptions"),
        ({}, {"callbacks": [3]}, "callbacks"),
    ],
)
def test_bad_input_is_refused_before_any_trial(settings, call, message, tmp_path):
    with pytest.raises(ef.InputError, match=message):
        ef.create_study(**settings).optimize(**{"func": branching, "n_trials": 1} | call)
    assert not list(tmp_path.iterdir())
