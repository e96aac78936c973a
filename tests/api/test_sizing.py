"""A search is sized once for the workers that were asked for, and its spec.toml then gives the same trials anywhere."""

import heapq
import tomllib
from collections import deque

import numpy as np
import pytest
import tomli_w

from evoflock.api.assembly.prepare import prepare
from evoflock.api.jobs.submit import slurm_script
from evoflock.api.spec import collect
from evoflock.cluster.inprocess import attempt
from evoflock.cluster.settings import Node
from tests import support
from tests.cluster.running import SPACE, bowl, run_on
from tests.strategies import descent


class OnAClock:
    """Workers whose tasks take 1.5 to 4.5 virtual seconds."""

    def __init__(self, workers):
        self.workers, self.now, self.busy = workers, 0.0, 0.0
        self.queue, self.running, self.random = deque(), [], np.random.default_rng(0)

    @property
    def room(self):
        return 2 * self.workers - len(self.queue) - len(self.running)

    def submit(self, task):
        self.queue.append(task)

    def wait(self):
        while self.queue and len(self.running) < self.workers:
            seconds = self.random.uniform(1.5, 4.5)
            self.busy += seconds
            # A task that seemed quick would be bundled with others.
            done = attempt(self.queue.popleft(), "", None)
            heapq.heappush(
                self.running, (self.now + seconds, type(done)(done.task, done.value, done.fault, "", seconds))
            )
        self.now, done = heapq.heappop(self.running)
        return [done]

    def release(self, objective):
        pass


FUNCTION = {"objective": bowl, "space": SPACE}
MODEL = {"model": "bp", "data": support.patients(120), "target": "sick", "training": {"folds": 2, "epochs": 2}}


def prepared(planned=None, **settings):
    return prepare(collect(None, {"device": "cpu"} | settings), planned)


@pytest.mark.parametrize(
    ("settings", "share"),
    [
        (FUNCTION | {"budget": 200}, 0.88),
        (FUNCTION | {"budget": 200, "strategy": "tpe"}, 0.88),
        (FUNCTION | {"budget": 200, "strategy": "random"}, 0.88),
        (FUNCTION | {"budget": 400, "strategy": "ga"}, 0.75),
        ({"objective": sum, "vector": {"size": 4, "low": -1, "high": 1}, "budget": 1200}, 0.75),
        (
            {
                "objective": descent.descend,
                "space": descent.SPACE,
                "strategy": {"name": "pbt", "steps": 40, "interval": 10},
            },
            0.6,
        ),
    ],
    ids=["auto", "tpe", "random", "ga", "a vector", "pbt"],
)
def test_16_workers_are_kept_busy(settings, share):
    run_on(executor := OnAClock(16), "run", workers=16, **settings)
    assert executor.busy / (16 * executor.now) > share


def test_unsized_defaults_would_leave_most_of_them_idle():
    run_on(executor := OnAClock(16), "run", workers=16, sized_for=1, budget=100, **FUNCTION)
    assert executor.busy / (16 * executor.now) < 0.4
    assert support.trials_of("run") == support.trials_of(support.run(budget=100, **FUNCTION).path)


@pytest.mark.parametrize("given", [FUNCTION | {"budget": 40}, MODEL | {"budget": 12, "strategy": "random"}])
def test_the_written_spec_gives_the_same_trials_on_one_worker_and_on_a_resume_with_many(given):
    sized = run_on(OnAClock(6), "sized", workers=6, **given)
    objects = {key: given[key] for key in ("objective", "data") if key in given}
    again = support.run(spec="sized/spec.toml", **objects)
    assert sized.spec["sized_for"] == 6
    assert support.trials_of(again.path) == support.trials_of("sized")
    assert again.result["test"] == sized.result["test"]
    assert (
        prepared(**collect("sized/spec.toml", objects | {"workers": 64})).identity()
        == prepared(workers=6, **given).identity()
    )


def test_a_spec_that_an_unsized_run_wrote_is_not_sized_later():
    first = prepared(**MODEL)
    written = tomllib.loads(first.spec.to_toml().decode())
    assert "sized_for" not in tomli_w.dumps(written)
    assert prepared(**collect(written, {"data": MODEL["data"], "workers": 64})).identity() == first.identity()


def test_one_or_two_workers_and_a_machines_own_cores_change_nothing():
    assert len({repr(prepared(workers=workers, **FUNCTION).identity()) for workers in (1, 2, "auto")}) == 1


def test_the_users_own_sizes_are_kept():
    strategy = prepared(workers=32, budget=500, strategy={"population": 6}, **FUNCTION).spec.strategy
    assert strategy["population"] == 6
    assert 6 * strategy["ahead"] >= 32


def test_weights_get_an_island_for_each_gpu_of_a_job():
    settings = MODEL | {"search": "weights", "budget": 100_000, "device": "cuda"}
    assert prepared([Node(16, 4)] * 2, **settings).spec.strategy["islands"] == 8


def test_a_models_stacks_and_finalists_are_cut_for_the_workers():
    objective = prepared(workers=8, budget=64, strategy="ga", **MODEL).plan.objective
    problem, designs = objective.problem, [objective.usual_design] * 50
    assert len(problem.stacks(designs, 2)) >= 8
    assert len(prepared(budget=64, strategy="ga", **MODEL).plan.objective.problem.stacks(designs, 2)) < 8
    assert len(problem.stacks(designs[:5], 2, fewest=problem.workers)) == 5


@pytest.mark.parametrize(
    ("settings", "remark"),
    [
        ({"budget": 20}, "only 20 of its 64 workers busy. Raise the budget of 20"),
        (
            {"budget": 999, "strategy": {"name": "ga", "population": 10}},
            "only 10 of its 64 workers busy. Raise strategy.pop",
        ),
        ({"budget": 999}, None),
    ],
)
def test_a_job_that_cannot_use_its_allocation_says_so_before_it_is_queued(tmp_path, capsys, settings, remark):
    (tmp_path / "loss.py").write_text("def loss(params):\n    return params['x']\n")
    spec = {"objective": "loss.py:loss", "space": {"x": {"low": 0.0, "high": 1.0}}} | settings
    slurm_script(spec, nodes=4, cpus_per_node=16)
    said = capsys.readouterr().err
    assert remark in said if remark else not said
