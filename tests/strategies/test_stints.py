"""`pbt`, `hyperband` and `replay`: trainings that pause, and go on from checkpoints."""

import json
import os
import signal
import subprocess
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from torch import nn

import evoflock as ef
from evoflock.cluster.local.processes import Processes
from tests import support
from tests.cluster.running import die, first_time, run_on
from tests.strategies.descent import HYPERBAND, PBT, SPACE, STEPS, descend


def test_pbt_beats_every_fixed_rate_and_its_schedule_replays_exactly():
    held = []
    run = support.minimize(
        descend, SPACE, strategy=PBT, callbacks=[lambda run, _: held.append(len(list(run.path.glob("paused/*"))))]
    )
    rates = np.geomspace(1e-3, 1, 500)
    decay = (1 - rates) ** (2 * STEPS)
    best_fixed = (100 * decay + (1 - decay) * rates / (2 - rates)).min()
    assert run.best_score < best_fixed / 2
    assert (len(run.trials), run.result["passes"], run.result["failures"]) == (8 * 20, 8 * STEPS, 0)
    assert max(held) <= 2 * 8 + 3
    assert Counter(run.trials["status"]) == {"paused": 8 * 19, "complete": 8}
    assert json.loads((run.best_dir / "state.json").read_text())[:2] == [STEPS, run.best_score]
    assert [period["until"] for period in run.schedule] == list(range(2, STEPS + 1, 2))
    assert run.schedule[0]["params"]["rate"] > 3 * run.best_params["rate"]
    assert "The winner&#39;s rate" in (run.path / "report.html").read_text()
    again = support.minimize(descend, SPACE, strategy={"name": "replay", "schedule": ef.load(run.path).schedule})
    assert (again.best_score, len(again.trials)) == (run.best_score, 20)


def test_hyperband_never_trains_a_step_twice_and_promotes_only_the_best():
    trained = Counter()

    def counting(params, trial):
        report = trial.report
        trial.report = lambda step, loss: trained.update([(params["rate"], params["size"], step)]) or report(step, loss)
        return descend(params, trial)

    run = support.minimize(counting, SPACE, strategy=HYPERBAND, budget=80, start=[{"rate": 0.5}])
    trials = run.trials
    assert set(trained.values()) == {1}
    assert len(trained) == run.result["passes"] < 0.5 * STEPS * (trials["since"] == 0).sum()
    assert (sorted(set(trials["until"])), trials["rate"][0]) == ([1, 4, 13, 40], 0.5)
    first = trials[trials["until"] == 1]
    assert first["score"][first["trial"].isin(trials["parent"])].median() < first["score"].median()
    assert (run.best_trial.status, run.best_trial.metrics) == ("complete", {"ended": True})


def test_hyperband_finishes_the_best_of_a_few_points():
    run = support.minimize(descend, {"rate": [0.001, 0.1, 0.2], "size": 1}, strategy=HYPERBAND)
    assert (run.best_params["rate"], run.best_trial.status) == (0.1, "complete")
    assert run.result["stopped"].startswith("exhausted")


KILLED = """
import os, signal
import evoflock as ef
from tests.strategies.descent import SPACE, descend
kill = lambda run, trial: trial.number == 37 and os.kill(os.getpid(), signal.SIGKILL)
ef.minimize(descend, SPACE, strategy={strategy}, budget=64, workers=1, out="killed", callbacks=[kill])
"""


@pytest.mark.parametrize("strategy", [PBT, HYPERBAND], ids=lambda strategy: strategy["name"])
def test_workers_a_half_written_checkpoint_and_a_kill_change_nothing(strategy, tmp_path):
    def torn(params, trial):
        if trial.number == 20 and first_time(tmp_path / "torn"):
            (trial.dir / "state.json").write_text("[3, 0.")
            die()
        assert tmp_path not in trial.dir.parents
        return descend(params, trial)

    calm = support.minimize(descend, SPACE, strategy=strategy, budget=64, out="calm")
    with closing(Processes(2)) as workers:
        run_on(workers, "shared", objective=torn, space=SPACE, strategy=strategy, budget=64)
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    killed = subprocess.run([sys.executable, "-c", KILLED.format(strategy=strategy)], env=environment, check=False)
    assert (killed.returncode, (tmp_path / "torn").exists()) == (-signal.SIGKILL, True)
    resumed = ef.resume("killed", objective=descend, quiet=True)
    assert support.trials_of("calm") == support.trials_of("shared") == support.trials_of("killed")
    assert (resumed.best_dir / "state.json").read_text() == (calm.best_dir / "state.json").read_text()


def test_a_failed_member_is_replaced():
    def fragile(params, trial):
        return 1 / 0 if params["rate"] > 0.3 else descend(params, trial)

    run = support.minimize(fragile, SPACE, strategy=PBT | {"interval": 8})
    failed = run.trials["trial"][run.trials["status"] == "failed"]
    assert (len(run.trials), len(failed) > 0, run.trials["parent"].isin(failed).any()) == (40, True, False)


SCRIPT = """
state=$1/state; step=$(cat $state 2>/dev/null || echo 0)
while [ $step -lt $2 ]; do step=$((step + 1)); echo $step > $state; echo "{\\"step\\": $step, \\"score\\": $3}"; done
"""


def test_a_command_is_told_where_to_stop():
    Path("train.sh").write_text(SCRIPT)
    strategy = {"name": "pbt", "population": 4, "steps": 6, "interval": 2}
    settings = {"space": {"x": ef.Float(1, 2)}, "strategy": strategy}
    run = support.run(command="sh train.sh {dir} {until} {x}", **settings)
    assert ((run.best_dir / "state").read_text(), run.result["passes"]) == ("6\n", 24)
    with pytest.raises(ef.InputError, match=r"\{until\}"):
        support.run(command="sh train.sh {dir} 6 {x}", **settings)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda params, trial: trial.report(2, 1.0), "nothing in trial.dir"),
        (
            lambda params, trial: [trial.report(step, (trial.dir / "a").write_text("a")) for step in (1, 2, 3)],
            "count on",
        ),
    ],
)
def test_a_function_that_keeps_no_checkpoint_is_told_so(function, message):
    with pytest.raises(ef.RunError, match=message):
        support.minimize(function, SPACE, strategy=PBT)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"objective": lambda params: 0}, "must take a trial"),
        ({"strategy": "pbt"}, "strategy.steps"),
        ({"strategy": PBT | {"mutate": ["rat"]}}, 'Did you mean "rate"'),
        ({"noisy": True}, "noisy"),
        ({"schedule": "async"}, "async"),
        ({"strategy": {"name": "replay", "schedule": [{"until": 1, "params": {"rate": 7}}]}}, "from 0.001 to 1"),
    ],
)
def test_bad_input_is_refused_before_any_trial(settings, message, tmp_path):
    with pytest.raises(ef.InputError, match=message):
        support.run(**{"objective": descend, "space": SPACE, "strategy": PBT} | settings)
    assert not list(tmp_path.iterdir())


def network(params, inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, outputs))


@pytest.mark.parametrize(("model", "name"), [("mlp", "pbt"), ("bn-mlp", "hyperband"), (network, "pbt")])
def test_a_models_saved_network_is_the_one_that_the_search_trained(model, name):
    training, strategy = {"folds": 3, "epochs": 9, "ensemble": "single"}, {"name": name, "population": 4}
    run = support.run(
        model=model, data=support.patients(), target="sick", training=training, strategy=strategy, budget=36
    )
    assert (run.result["failures"], run.schedule[-1]["until"], run.best_trial.status) == (0, 9, "complete")
    assert "retrained" not in run.result["best"]
    assert run.result["test"]["auc"] > 0.85


@pytest.mark.parametrize(("model", "optimizer"), [("bn-mlp", "adam"), ("bn-mlp", "sgd"), (network, "adadelta")])
def test_a_stack_that_pauses_ends_as_one_that_does_not(model, optimizer):
    space = {"optimizer": optimizer, "batch_size": 0, "momentum": 0.9, "averaging": 0.8}
    space |= {"dropout": 0.0} if model == "bn-mlp" else {}
    settings = {"model": model, "data": support.patients(), "target": "sick", "space": space}
    settings["training"] = {"folds": 2, "epochs": 6, "metric": "log_loss", "ensemble": "single"}
    schedules = ([{"until": until, "params": {}} for until in stops] for stops in ([6], [1, 4, 6]))
    whole, paused = (support.run(**settings, strategy={"name": "replay", "schedule": each}) for each in schedules)
    assert paused.best_score == pytest.approx(whole.best_score, rel=1e-5)
    assert paused.trials["score"].nunique() == 3
