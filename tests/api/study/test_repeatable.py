"""One seed gives one study: at any `n_jobs`, on Ray, and after a kill."""

import gc
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import optuna
import pytest
from optuna import pruners, samplers

import evoflock as ef
from tests import support
from tests.api.study.objectives import learning, record, square
from tests.cluster.running import die, first_time


class Drifting(samplers.BaseSampler):
    """A user's own, with a state and a generator."""

    def __init__(self):
        self.position, self.random = 0.0, np.random.default_rng(5)

    def infer_relative_search_space(self, study, trial):
        return {"x": optuna.distributions.FloatDistribution(-5, 5)}

    def sample_relative(self, study, trial, search_space):
        self.position = float(np.clip(self.position + self.random.normal(), -5, 5))
        return {"x": self.position}

    def sample_independent(self, study, trial, name, distribution):
        return samplers.RandomSampler(int(self.random.integers(99))).sample_independent(
            study, trial, name, distribution
        )


SETTINGS = {
    "default": dict,
    "tpe": lambda: {
        "sampler": samplers.TPESampler(n_startup_trials=5),
        "pruner": pruners.HyperbandPruner(reduction_factor=2),
    },
    "nsga": lambda: {"sampler": samplers.NSGAIISampler(population_size=6), "pruner": pruners.SuccessiveHalvingPruner()},
    "own": lambda: {"sampler": Drifting()},
}


def optimized(settings, n_jobs=1, callbacks=(), **more):
    study = ef.create_study(**{"seed": 3} | SETTINGS[settings]() | more)
    study.enqueue_trial({"kind": "flat"})
    study.optimize(learning, 40, n_jobs=n_jobs, callbacks=callbacks)
    return study


@pytest.mark.parametrize("settings", SETTINGS)
def test_the_trials_are_the_same_at_any_n_jobs(settings):
    alone, shared = optimized(settings), optimized(settings, 3)
    assert record(alone) == record(shared) != record(optimized(settings, seed=4))
    assert shared.run.trials["worker"].nunique() > 1
    assert any(trial.state.name == "PRUNED" for trial in alone.trials)


def test_a_samplers_own_seed_counts():
    first, again, other = (optimized("default", sampler=samplers.RandomSampler(seed)) for seed in (1, 1, 2))
    assert record(first) == record(again) != record(other)


def test_a_callback_steers_alike_at_any_n_jobs():
    def steer(study, trial):
        if trial.number == 5:
            study.enqueue_trial({"x": 1.0})
        if trial.number == 17:
            study.stop()

    alone, shared = (optimized("default", n_jobs, [steer]) for n_jobs in (1, 2))
    assert record(alone) == record(shared)
    assert (len(shared.trials), len(shared.run.trials), shared.trials[6].params["x"]) == (18, 18, 1.0)


class Odd(Exception):
    def __init__(self, first, second):
        super().__init__(first)


def test_on_workers_errors_crashes_and_the_global_study_work(tmp_path):
    study = ef.create_study()

    def objective(trial):
        value = square(trial)
        study.set_user_attr("pid", os.getpid())
        if trial.number == 1 and first_time(tmp_path / "died"):
            die()
        if trial.number == 2:
            raise Odd(threading.Lock(), 2)
        if trial.number == 4:
            raise KeyError("wrong")
        return value

    with pytest.raises(KeyError, match="wrong") as raised:
        study.optimize(objective, 9, n_jobs=2, catch=Odd)
    assert "in objective" in raised.value.__notes__[0]
    assert [trial.state.name for trial in study.trials] == ["COMPLETE", "COMPLETE", "FAIL", "COMPLETE", "FAIL"]
    assert study.user_attrs["pid"] != os.getpid()
    assert "Odd" in study.run.trials["error"][2]


SCRIPT = """
import os, signal
from tests.api.study.test_repeatable import optimized
kill = lambda study, trial: trial.number == 21 and os.kill(os.getpid(), signal.SIGKILL)
optimized({settings!r}, 2, [kill], **{keeping})
"""
IN_A_DATABASE = {"storage": "sqlite:///study.db", "study_name": "s", "load_if_exists": True}


@pytest.mark.parametrize(
    ("settings", "keeping"), [("default", {"out": "run"}), ("own", {"out": "run"}), ("tpe", IN_A_DATABASE)]
)
def test_the_same_script_finishes_a_killed_study(settings, keeping):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[3])}
    script = SCRIPT.format(settings=settings, keeping=keeping)
    assert subprocess.run([sys.executable, "-c", script], env=environment, check=False).returncode == -signal.SIGKILL
    heard = []
    resumed = optimized(settings, callbacks=[lambda study, trial: heard.append(trial.number)], **keeping)
    calm = optimized(settings, **keeping | ({"out": "calm"} if "out" in keeping else {"storage": "sqlite:///calm.db"}))
    assert record(resumed) == record(calm)
    assert heard == list(range(22, 40))
    assert len(resumed.run.trials) == 40


def test_a_script_of_several_calls_passes_over_those_that_had_ended():
    def script(out, interrupted_at=None):
        def interrupt(study, trial):
            if trial.number == interrupted_at:
                raise KeyboardInterrupt

        study = ef.create_study(out=out, seed=1)
        for count in (3, 3, 9, 2):
            study.optimize(learning, count, callbacks=[interrupt])
        return record(study)

    with pytest.raises(KeyboardInterrupt):
        script("run", 10)
    gc.collect()
    assert ef.load("run").status == "interrupted"
    assert script("run") == script("calm")


@pytest.mark.filterwarnings("ignore:Choices for a categorical")
def test_workers_take_functions_as_choices_and_optunas_lazy_module():
    choices = [lambda x: x, lambda x: -x]

    def objective(trial):
        assert optuna.integration
        return trial.suggest_categorical("sign", choices)(square(trial))

    study = ef.create_study(seed=0)
    for _ in range(2):
        study.optimize(objective, 6, n_jobs=2)
    assert study.best_params["sign"](1) == -1


def test_a_trial_that_ended_before_its_turn_does_not_run_again(tmp_path):
    driver = os.getpid()

    def objective(trial):
        value, began = square(trial), first_time(tmp_path / f"began{trial.number}")
        if trial.number == 0 and began:
            threading.Event().wait()
        if trial.number == 3 and began:
            support.wait_until((tmp_path / "began0").exists)
            os.kill(driver, signal.SIGTERM)
            threading.Event().wait()
        trial.set_user_attr("first attempt", began)
        return value

    with pytest.raises(KeyboardInterrupt):
        ef.create_study(out="run").optimize(objective, 5, n_jobs=2)
    (study := ef.create_study(out="run")).optimize(objective, 5)
    assert [trial.user_attrs["first attempt"] for trial in study.trials] == [False, True, True, False, True]


def test_a_finished_study_is_loaded_only_when_asked_and_may_then_widen_its_range():
    (first := ef.create_study(out="run", seed=0)).optimize(lambda trial: (trial.suggest_float("x", 0, 1) - 3) ** 2, 12)
    with pytest.raises(ef.InputError, match="load_if_exists"):
        ef.create_study(out="run")
    with pytest.raises(ef.InputError, match="other directions"):
        ef.create_study(out="run", load_if_exists=True, direction="maximize")
    study = ef.create_study(out="run", load_if_exists=True)
    assert study.trials == first.trials
    study.optimize(lambda trial: (trial.suggest_float("x", 0, 9) - 3) ** 2, 20)
    assert (len(study.run.trials), study.best_params["x"]) == (32, pytest.approx(3, abs=0.1))
