"""The contract of every executor, and what only workers can do. One Ray serves the whole file."""

import os
import signal
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import evoflock as ef
from evoflock.cluster.auto import Auto
from evoflock.cluster.inprocess import InProcess
from evoflock.cluster.local.processes import Processes
from evoflock.cluster.ray.actors import Actors
from evoflock.search.executor import Task, consult, gather
from evoflock.search.loop.drive import drive
from tests import support
from tests.cluster.running import (
    SPACE,
    Blank,
    alive,
    bowl,
    die,
    first_time,
    outcome,
    poison_this_process,
    run_on,
    sleepy,
)
from tests.strategies import descent


@pytest.fixture(scope="module")
def actors():
    with closing(Actors(2)) as executor:
        executor.wait_for_workers(2)
        yield executor


@pytest.fixture(scope="module")
def processes():
    with closing(Processes(2)) as executor:
        yield executor


@pytest.fixture(params=["actors", "processes"])
def workers(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["in-process", "auto", "actors", "processes"])
def executor(request):
    if request.param in ("actors", "processes"):
        yield request.getfixturevalue(request.param)
        return
    with closing(InProcess() if request.param == "in-process" else Auto(1, 1, pytest.fail, print)) as opened:
        yield opened


class TestContract:
    def test_values_come_back_with_their_tasks(self, executor):
        objective, offset = Blank(), 100
        tasks = [Task(objective, lambda _, number: number + offset, (number,)) for number in range(50)]
        assert drive(executor, [gather(tasks)]) == [list(range(100, 150))]
        assert executor.room > 0
        assert executor.wait() == []

    def test_an_exception_is_a_fault_with_its_traceback(self, executor):
        def broken(_):
            raise ValueError("no good")

        fault = outcome(executor, Task(Blank(), broken)).fault
        assert (fault.kind, fault.message) == ("error", "ValueError: no good")
        assert "in broken" in fault.traceback

    def test_a_full_memory_is_told_apart(self, executor):
        assert outcome(executor, Task(Blank(), lambda _: np.ones(2**58))).fault.kind == "memory"

    def test_workers_keep_an_objective_between_tasks(self, executor):
        def count(objective):
            objective.seen += 1
            return objective.seen

        objective = Blank()
        [counts] = drive(executor, [gather([Task(objective, count) for _ in range(20)])])
        assert counts.count(1) <= executor.workers

    def test_a_task_can_consult_its_listener(self, executor):
        heard = []
        task = Task(Blank(), lambda _: consult(3) + consult(4), listener=lambda n: heard.append(n) or 10 * n)
        assert (outcome(executor, task).value, heard) == (70, [3, 4])

    def test_a_late_task_expires(self, executor):
        job = gather([Task(Blank(), id, start_by=time.monotonic() - 1)])
        with pytest.raises(ef.RunError, match="time was up"):
            drive(executor, [job])

    def test_a_task_has_the_main_thread_and_the_users_home(self, executor):
        task = Task(Blank(), lambda _: (threading.current_thread() is threading.main_thread(), Path.home()))
        assert outcome(executor, task).value == (True, Path.home())

    def test_a_task_has_one_thread_whatever_the_driver_has(self, executor):
        from threadpoolctl import threadpool_info, threadpool_limits

        def threads(_):
            vector = np.random.default_rng(0).normal(size=2_000_001)
            return {pool["num_threads"] for pool in threadpool_info()}, float(vector @ vector)

        with threadpool_limits(1):
            expected = threads(None)
        with threadpool_limits(3):
            assert outcome(executor, Task(Blank(), threads)).value == expected
            assert {pool["num_threads"] for pool in threadpool_info()} == {3}


def test_the_driver_never_imports_ray():
    script = (
        "import sys, evoflock as ef; ef.minimize(sum, ef.Vector(2, 0, 1), budget=9); sys.exit('ray' in sys.modules)"
    )
    assert os.spawnl(os.P_WAIT, sys.executable, sys.executable, "-c", script) == 0


def test_an_objective_that_cannot_travel_is_refused(workers):
    lock = threading.Lock()
    with pytest.raises(ef.InputError, match=r"cannot be sent to workers.*--workers 1"):
        run_on(workers, "run", objective=lambda params: lock.locked(), space=SPACE, strategy="random")


def test_what_a_worker_prints_reaches_the_driver(workers, capsys):
    outcome(workers, Task(Blank(), lambda _: print("from afar")))
    support.wait_until(lambda: workers.poll() or "from afar" in capsys.readouterr().out)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_a_lost_workers_task_is_run_again(workers, tmp_path, ending):
    def flaky(params):
        if params["x"] > 3 and first_time(tmp_path / "died"):
            os.kill(os.getpid(), ending)
        return sleepy(params)

    settings = {"space": SPACE, "strategy": "ga", "budget": 70}
    run_on(workers, "lost", objective=flaky, **settings)
    support.run(out="calm", objective=bowl, **settings)
    assert (tmp_path / "died").exists()
    assert support.trials_of("lost") == support.trials_of("calm")


def test_a_worker_with_a_cuda_error_is_replaced_and_its_task_run_again(workers, tmp_path):
    def unlucky(params):
        if params["x"] > 0 and first_time(tmp_path / "struck"):
            poison_this_process()
        return bowl(params)

    settings = {"space": SPACE, "strategy": "random", "budget": 12}
    run_on(workers, "run", objective=unlucky, **settings)
    assert (tmp_path / "struck").exists()
    assert support.trials_of("run") == support.trials_of(support.run(objective=bowl, **settings).path)


def test_a_crashing_and_a_hanging_candidate_fail_alone(workers, tmp_path):
    def hostile(params):
        if params["x"] == 5:
            die()
        if params["x"] == -5:
            (tmp_path / "pid").write_text(str(os.getpid()))
            time.sleep(600)
        return bowl(params)

    strategy = {"name": "ga", "islands": 2, "population": 6}
    start = [{"x": 5}, {"x": -5}]
    run = run_on(
        workers, "run", objective=hostile, space=SPACE, strategy=strategy, budget=12, start=start, trial_timeout=2
    )
    failed = run.trials[run.trials["status"] == "failed"]
    assert dict(zip(failed["x"], failed["note"], strict=True)) == {5: "crash", -5: "timeout"}
    assert len(run.trials) == 12
    support.wait_until(lambda: not alive((tmp_path / "pid").read_text()))


def test_a_timed_out_command_leaves_no_process(workers, tmp_path):
    Path("hang.sh").write_text("sleep 600 &\necho $! > pid\nwait\n")
    with pytest.raises(ef.RunError, match="trial_timeout"):
        run_on(workers, "run", command="sh hang.sh {x}", space={"x": ef.Float(0, 1)}, budget=1, trial_timeout=2)
    support.wait_until(lambda: not alive((tmp_path / "pid").read_text()))


def test_async_trials_are_pruned_on_the_reports_of_those_still_running(actors, tmp_path):
    def learn(params, trial):
        if trial.number:
            support.wait_until((tmp_path / "reported").exists)
        try:
            trial.report(5, trial.number)
            trial.report(6, trial.number)
        finally:
            (tmp_path / ("judged" if trial.number else "reported")).touch()
        support.wait_until((tmp_path / "judged").exists)
        return trial.number

    actors.wait_for_workers(2)
    run = run_on(actors, "run", objective=learn, space=SPACE, strategy="random", schedule="async", budget=2)
    assert list(run.trials["status"]) == ["complete", "pruned"]


RUNS = {
    "random sleeps": {"objective": sleepy, "space": SPACE, "strategy": "tpe", "budget": 50},
    "auto, noisy": {"objective": lambda p: sleepy(p) + np.random.rand(), "space": SPACE, "noisy": True, "budget": 50},
    "portfolio": {"objective": sleepy, "space": SPACE, "strategy": "portfolio", "budget": 120},
    "pbt": {"objective": descent.descend, "space": descent.SPACE, "strategy": descent.PBT | {"interval": 10}},
    "global generators": {"objective": lambda p: np.random.rand(), "space": SPACE, "strategy": "ga", "budget": 80},
    "slow islands": {
        "objective": sleepy,
        "space": SPACE,
        "strategy": {"name": "iga", "islands": 3, "migrate_every": 2},
        "budget": 250,
    },
    "quick islands": {
        "objective": lambda rows: (rows**2).sum(axis=1),
        "batch": True,
        "vector": {"size": 12, "low": -1, "high": 1},
        "strategy": {"name": "iga", "islands": 5, "migrate_every": 3},
        "budget": 9001,
    },
    "a model": {
        "model": "bn-mlp",
        "data": support.patients(),
        "target": "sick",
        "training": support.QUICK | {"stack": 3},
        "strategy": {"population": 7},
        "budget": 19,
    },
}


@pytest.fixture(scope="module")
def four():
    with closing(Processes(4)) as executor:
        yield executor


@pytest.mark.parametrize("name", RUNS)
def test_one_seed_gives_one_answer_on_1_2_and_4_workers(name, actors, four):
    runs = [
        run_on(each, f"run{each.workers}-{at}", **RUNS[name]) for at, each in enumerate([InProcess(), actors, four])
    ]
    assert len({support.trials_of(run.path) for run in runs}) == 1
    assert len({repr([run.result["best"], run.result["test"]]) for run in runs}) == 1
    assert runs[2].trials["worker"].nunique() > 1
