"""Which executor a run gets, and when `auto` moves to workers."""

import os
import time
from contextlib import closing

import pytest

import evoflock as ef
from evoflock.cluster import auto, machine
from evoflock.cluster.auto import Auto
from evoflock.cluster.inprocess import InProcess
from evoflock.cluster.local.processes import Processes
from evoflock.cluster.open import local_places, open_executor
from evoflock.cluster.settings import ClusterSettings
from tests import support
from tests.cluster.running import SPACE, bowl, run_on

USUAL = ClusterSettings()


def test_a_short_run_starts_no_worker():
    with closing(Auto(8, 1, pytest.fail, print)) as executor:
        run = run_on(executor, "run", objective=bowl, space=SPACE, strategy="ga", budget=500)
    assert set(run.trials["worker"]) == {"driver"}


def test_workers_come_up_while_the_first_slow_trial_is_still_running(tmp_path):
    driver = os.getpid()

    def slow(params):
        if os.getpid() == driver:
            support.wait_until((tmp_path / "helped").exists)
        (tmp_path / "helped").touch()
        return bowl(params)

    settings = {"space": SPACE, "strategy": "ga", "budget": 60}
    with closing(Auto(2, 1, lambda: Processes(2), print)) as executor:
        run = run_on(executor, "auto", objective=slow, **settings)
    support.run(objective=bowl, out="alone", **settings)
    assert list(run.trials["worker"]).count("driver") == 1
    assert support.trials_of("auto") == support.trials_of("alone")


def test_it_stays_in_process_and_says_why_if_workers_cannot_be_had(monkeypatch):
    def refuse():
        raise ef.RunError("It cannot travel.")

    monkeypatch.setattr(auto, "START_S", 0.01)
    lines = []
    with closing(Auto(2, 1, refuse, lines.append)) as executor:
        run = run_on(executor, "run", objective=lambda p: time.sleep(0.01) or 1, space=SPACE, strategy="ga", budget=9)
    assert (len(run.trials), lines) == (9, ["Staying in this process. It cannot travel."])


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
    ("line", "folder", "names"),
    [
        ("0::/job/step", "job", ("memory.max", "memory.current", "inactive_file")),
        ("7:memory:/elsewhere", "memory", ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file")),
    ],
)
def test_a_cgroup_above_this_process_bounds_its_memory(monkeypatch, tmp_path, line, folder, names):
    (limit, used, cache), group = names, tmp_path / folder
    group.mkdir()
    for name, text in {limit: "9000\n", used: "5000\n", "memory.stat": f"anon 4000\n{cache} 1000\n"}.items():
        (group / name).write_text(text)
    (tmp_path / "own").write_text(f"3:cpu:/\n{line}\n")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")
    assert machine.memory() == 5000


def test_trial_timeout_stops_a_hung_trial_with_one_worker_too():
    def hang(params):
        time.sleep(600 * (params["x"] == 5))
        return 0

    run = support.minimize(hang, SPACE, strategy="random", budget=2, start={"x": 5}, trial_timeout=2, workers=1)
    assert list(run.trials["status"]) == ["failed", "complete"]
