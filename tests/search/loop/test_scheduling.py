"""The loops under faults, odd orders of arrival and simulated workers."""

import io
import random
import time

import numpy as np
import pytest
from rich.console import Console

import evoflock as ef
from benchmarks import simulation
from evoflock.api.assembly.prepare import prepare
from evoflock.api.running import progress
from evoflock.api.spec import collect
from evoflock.cluster.inprocess import InProcess, attempt
from evoflock.objectives import function
from evoflock.search.executor import Done, Fault
from evoflock.search.loop import drive, islands, scoring
from evoflock.search.loop.legs import evolve
from evoflock.search.loop.start import search
from evoflock.search.store.folder import RunFolder
from evoflock.search.store.records import Scored
from tests import support
from tests.cluster.running import SPACE, bowl, run_on


class Shuffling(InProcess):
    """Ends its tasks in a random order. `fault` may give a task a fault in place of its value."""

    workers = 8

    def __init__(self, seed=0, fault=lambda task: None):
        super().__init__()
        self.random, self.fault = random.Random(seed), fault

    @property
    def room(self):
        return self.workers - len(self._tasks)

    def wait(self):
        self._tasks.rotate(self.random.randrange(len(self._tasks)))
        task = self._tasks.popleft()
        return [Done(task, fault=fault) if (fault := self.fault(task)) else attempt(task, "any", 1)]


@pytest.mark.parametrize("name", ["iga", "cma", "de"])
@pytest.mark.parametrize("more", [{}, {"islands_per_task": 2}, {"migrants": 0}])
def test_islands_give_the_same_trials_in_any_order_and_on_the_driver(name, more, monkeypatch):
    strategy = {"name": name, "islands": 3, "migrate_every": 2, "population": 6} | more
    settings = {"objective": bowl, "space": SPACE, "strategy": strategy, "budget": 401}
    run_on(InProcess(), "plain", **settings)
    run_on(Shuffling(), "shuffled", **settings)
    monkeypatch.setattr(islands, "QUICK_GENERATION_S", 0)
    run_on(Shuffling(), "driver", **settings)
    assert support.trials_of("plain") == support.trials_of("shuffled") == support.trials_of("driver")


def test_migrants_change_an_island_only_from_their_generation_on():
    def scores(migrants):
        strategy = {"name": "de", "islands": 2, "migrate_every": 3, "migrants": migrants}
        return support.minimize(np.linalg.norm, ef.Vector(4, -1, 1), strategy=strategy, budget=600).generations["mean"]

    alone, together = scores(0), scores(5)
    assert list(alone[:6]) == list(together[:6])
    assert (alone[6:8] != together[6:8]).all()


def test_a_candidate_that_crashes_an_island_task_fails_alone(monkeypatch):
    def crash(task):
        if task.function is evolve or 41 in task.args[0].trials:
            return Fault("crash", "Its worker died.")
        return None

    monkeypatch.setattr(islands, "QUICK_GENERATION_S", 1e9)
    strategy = {"name": "de", "islands": 2, "population": 6}
    trials = run_on(Shuffling(fault=crash), "run", objective=bowl, space=SPACE, strategy=strategy, budget=90).trials
    assert len(trials) == 90
    assert list(trials["trial"][trials["status"] == "failed"]) == list(trials["trial"][trials["note"].notna()]) == [41]


def test_a_stack_that_runs_out_of_memory_is_split_and_named():
    def full(task):
        return Fault("memory", "Out of memory.") if task.function is scoring.score and len(task.args[0]) > 2 else None

    settings = {"model": "bp", "data": support.patients(), "target": "sick", "training": support.QUICK | {"stack": 8}}
    strategy = {"name": "random", "population": 8}
    trials = run_on(
        Shuffling(fault=full), "run", **settings, space={"batch_size": 32}, strategy=strategy, budget=8
    ).trials
    assert set(trials["status"]) == {"complete"}
    assert "split from its batch: memory" in set(trials["note"])


def test_a_bundle_that_proves_slow_hands_back_what_it_has(monkeypatch):
    settings = {"objective": bowl, "space": SPACE, "strategy": "random", "budget": 200}
    support.run(out="whole", **settings)
    monkeypatch.setattr(function, "LONGEST_BUNDLE_S", -1)
    run = support.run(out="parts", **settings)
    assert support.trials_of("whole") == support.trials_of("parts")
    assert {len(record.trials) for record in run.folder.journal.read(Scored)} == {1}


def test_progress_counts_results_that_arrive_out_of_order():
    plan = prepare(collect(None, {"objective": bowl, "space": SPACE, "strategy": "random", "budget": 64})).plan
    seen = []
    drive.drive(Shuffling(), [search(plan, RunFolder("."), lambda tally: seen.append(tally.finished))])
    assert seen == list(range(65))


@pytest.mark.parametrize(
    "settings", [{"strategy": "tpe"}, {"strategy": {"name": "ga", "islands": 2}}, {"schedule": "async"}]
)
def test_a_timeout_counts_what_finished_and_a_resume_repeats_nothing(settings):
    calls = []

    def slow(params):
        calls.append(params)
        time.sleep(0.4 * (len(calls) == 3))
        return bowl(params)

    run = run_on(Shuffling(), "run", objective=slow, space=SPACE, budget=70, timeout=0.3, **settings)
    assert run.result["stopped"] == "timeout"
    assert run.result["evaluations"] == len(run.trials) == len(calls) < 70
    assert len(ef.resume("run", objective=slow, timeout="1h", workers=1, quiet=True).trials) == len(calls) == 70


@pytest.mark.parametrize("strategy", ["tpe", "random", "grid", "nsga2"])
def test_async_resumes_with_its_finished_trials_and_runs_the_others_again(strategy):
    calls = []

    def interrupted(params):
        calls.append(params)
        if len(calls) == 15:
            raise KeyboardInterrupt
        return bowl(params)

    with pytest.raises(KeyboardInterrupt):
        run_on(Shuffling(), "run", objective=interrupted, space=SPACE, strategy=strategy, schedule="async", budget=30)
    before = ef.load("run").trials
    for budget in (30, 41):
        after = ef.resume("run", objective=interrupted, budget=budget, workers=1, quiet=True).trials
        assert list(after["trial"]) == list(range(budget))
        assert len(calls) == budget + 1
    assert list(after["score"][before["trial"]]) == list(before["score"])


@pytest.mark.parametrize("strategy", ["ga", "restart", {"name": "random", "islands": 2}])
def test_async_refuses_strategies_that_need_whole_rounds(strategy):
    with pytest.raises(ef.InputError, match="async"):
        support.minimize(bowl, SPACE, strategy=strategy, schedule="async")


def test_simulated_workers_stay_busy():
    small = {"workers": 8, "budget": 400, "driver_time": False}
    assert simulation.busy_share(**small, strategy={"name": "random", "population": 16}) > 0.9
    assert simulation.busy_share(**small, strategy="random", schedule="async") > 0.96
    assert simulation.busy_share(**small, strategy={"name": "ga", "population": 8}) < 0.7


@pytest.mark.parametrize(("population", "told"), [(4, True), (200, False)])
def test_a_spec_that_leaves_workers_idle_is_told_what_to_raise(population, told, monkeypatch):
    monkeypatch.setattr(drive, "IDLE_AFTER_S", 0.0)
    strategy = {"name": "de", "population": population}
    prepared = prepare(collect(None, {"objective": bowl, "space": SPACE, "strategy": strategy, "budget": 200}))
    display = progress.Lines(prepared, Console(file=(text := io.StringIO())))
    drive.drive(Shuffling(), [search(prepared.plan, RunFolder("."), lambda tally: None)], display.idle)
    assert text.getvalue().count("of 8 workers busy. Raise strategy.population or strategy.islands.") == told
