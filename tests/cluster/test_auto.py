"""Which executor a run gets, and when `auto` moves to actors."""

import os
import time
from contextlib import closing

import pytest

import evoflock as ef
from evoflock.cluster import auto, machine
from evoflock.cluster.auto import Auto
from evoflock.cluster.inprocess import InProcess
from evoflock.cluster.open import local_places, open_executor, resolve_device
from evoflock.cluster.ray.actors import Actors
from evoflock.cluster.settings import ClusterSettings
from tests import support
from tests.cluster.running import SPACE, bowl, run_on

USUAL = ClusterSettings()


def test_a_short_run_starts_no_ray():
    with closing(Auto(8, 1, pytest.fail, print)) as executor:
        run = run_on(executor, "run", objective=bowl, space=SPACE, strategy="ga", budget=500)
    assert set(run.trials["worker"]) == {"driver"}


def test_actors_come_up_while_the_first_slow_trial_is_still_running(tmp_path):
    driver = os.getpid()

    def slow(params):
        if os.getpid() == driver:
            support.wait_until((tmp_path / "helped").exists)
        (tmp_path / "helped").touch()
        return bowl(params)

    settings = {"space": SPACE, "strategy": "ga", "budget": 60}
    with closing(Auto(2, 1, lambda: Actors(2), print)) as executor:
        run = run_on(executor, "auto", objective=slow, **settings)
    support.run(objective=bowl, out="alone", **settings)
    assert list(run.trials["worker"]).count("driver") == 1
    assert support.trials_of("auto") == support.trials_of("alone")


def test_it_stays_in_process_and_says_why_if_actors_cannot_be_had(monkeypatch):
    def refuse():
        raise ef.RunError("Ray failed.")

    monkeypatch.setattr(auto, "START_S", 0.01)
    lines = []
    with closing(Auto(2, 1, refuse, lines.append)) as executor:
        run = run_on(executor, "run", objective=lambda p: time.sleep(0.01) or 1, space=SPACE, strategy="ga", budget=9)
    assert (len(run.trials), lines) == (9, ["Staying in this process. Ray failed."])


def test_an_affinity_of_one_core_gives_one_worker():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        assert isinstance(open_executor("auto", None, "cpu", USUAL, [], print), InProcess)
    finally:
        os.sched_setaffinity(0, allowed)


def test_an_allocation_bounds_cores_and_memory(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "1")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "10")
    assert (machine.cores(), machine.memory(), local_places("auto", "cpu", USUAL)) == (1, 10 * 2**20, 1)


@pytest.mark.parametrize(
    ("device", "cpus", "gpus", "workers"),
    [
        ("cpu", 1, 1, 16),
        ("cpu", 5, 1, 3),
        ("cuda", 1, 1, 4),
        ("cuda", 1, 0.3, 12),
        ("cuda", 1, 2, 2),
        ("cuda", 8, 1, 2),
    ],
)
def test_workers_on_16_cores_and_4_gpus(monkeypatch, device, cpus, gpus, workers):
    for name, count in {"cores": 16, "gpus": 4, "copies_in_memory": 99}.items():
        monkeypatch.setattr(machine, name, lambda count=count: count)
    assert resolve_device("auto", None) == "cuda"
    assert local_places("auto", device, ClusterSettings(cpus_per_trial=cpus, gpus_per_trial=gpus)) == workers


def test_a_function_that_is_not_told_its_device_gets_the_cores(monkeypatch):
    monkeypatch.setattr(machine, "gpus", lambda: 1)
    settings = {"strategy": "random", "budget": 1}
    assert support.minimize(bowl, SPACE, **settings).spec["device"] == "cpu"
    told = support.minimize(lambda params, trial: {"score": 0, "on": trial.device}, SPACE, **settings)
    assert told.spec["device"] == told.trials["on"][0] == "cuda"


def test_a_missing_gpu_is_refused(monkeypatch):
    monkeypatch.setattr(machine, "gpus", lambda: 0)
    with pytest.raises(ef.InputError, match="has no GPU"):
        support.minimize(bowl, SPACE, device="cuda")


def test_trial_timeout_stops_a_hung_trial_with_one_worker_too():
    def hang(params):
        time.sleep(600 * (params["x"] == 5))
        return 0

    run = support.minimize(hang, SPACE, strategy="random", budget=2, start={"x": 5}, trial_timeout=2, workers=1)
    assert list(run.trials["status"]) == ["failed", "complete"]
