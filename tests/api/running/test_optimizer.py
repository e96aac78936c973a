"""The ask and tell form of `minimize`."""

import numpy as np
import pytest

import evoflock as ef
from tests import support
from tests.cluster.running import SPACE, bowl


def test_many_trials_may_be_out_at_once_and_be_told_in_any_order():
    with ef.Optimizer(SPACE, out="run") as optimizer:
        for _ in range(12):
            trials = [optimizer.ask() for _ in range(10)]
            for trial in reversed(trials):
                optimizer.tell(trial, {"score": bowl(trial.params), "twice": 2 * trial.number})
        optimizer.ask()
    run = ef.load("run")
    assert (run.status, list(run.trials["twice"])) == ("complete", list(range(0, 240, 2)))
    assert run.best_score < 1e-3
    assert (run.path / "report.html").exists()


@pytest.mark.parametrize(("space", "strategy"), [(SPACE, "tpe"), (ef.Vector(3, -1, 2), "cma")])
def test_it_gives_the_trials_of_minimize(space, strategy):
    def loss(point):
        return bowl(point) if isinstance(point, dict) else float(np.square(point).sum())

    optimizer = ef.Optimizer(space, strategy=strategy, budget=40, seed=2, out="asked")
    for trial in optimizer:
        optimizer.tell(trial, loss(trial.params))
    support.minimize(loss, space, strategy=strategy, budget=40, seed=2, out="called")
    assert support.trials_of("asked") == support.trials_of("called")
    with pytest.raises(ef.InputError, match="has ended"):
        optimizer.ask()


def test_it_goes_on_after_a_crash_with_what_was_not_told():
    def crash():
        with ef.Optimizer(SPACE, out="run") as optimizer:
            trials[:] = [optimizer.ask() for _ in range(3)]
            optimizer.tell(trials[0], 1.0)
            optimizer.tell(trials[2], error="the sample was spoilt")
            raise KeyboardInterrupt

    trials = []
    with pytest.raises(KeyboardInterrupt):
        crash()
    optimizer = ef.Optimizer(SPACE, out="run")
    again, new = optimizer.ask(), optimizer.ask()
    assert (again.number, again.params, new.number) == (1, trials[1].params, 3)
    optimizer.tell(again, 0.5)
    assert list(optimizer.close().trials["status"]) == ["complete", "complete", "failed"]


def test_a_mistake_in_telling_costs_no_trial():
    optimizer = ef.Optimizer(ef.Vector(2, 0, 1), strategy={"name": "de", "population": 4})
    trials = list(optimizer)
    with pytest.raises(ef.InputError, match="until trial 0 has been told"):
        optimizer.ask()
    with pytest.raises(ef.InputError, match="1 number"):
        optimizer.tell(trials[0], "good")
    optimizer.tell(trials[0], 3)
    with pytest.raises(ef.InputError, match="not yet told"):
        optimizer.tell(trials[0], 3)
    assert optimizer.close().best_score == 3
