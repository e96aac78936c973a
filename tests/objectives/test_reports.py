"""Reports, pruning and checkpoints of a user's own function."""

import json
import random
import re
from collections import Counter
from pathlib import Path

import optuna
import pytest

import evoflock as ef
from tests.support import minimize, trials_of

X = {"x": ef.Float(0, 1)}
ROUNDS = {"strategy": {"name": "random", "population": 6}, "budget": 30}


@pytest.mark.parametrize("score", [lambda step: 0.93, lambda step: 90 + step % 2])
def test_optunas_order_of_arguments_is_refused(score):
    def learn(params, trial):
        for step in range(5):
            trial.report(score(step), step)
        return 0.0

    with pytest.raises(ef.RunError, match=r"All \d\d trials failed(?s:.*)trial.report\(step, value\)"):
        minimize(learn, X, budget=1000)


def test_a_fraction_of_an_epoch_may_have_a_whole_score_by_name():
    assert minimize(lambda p, trial: trial.report(step=0.5, value=3) or 1.0, X, budget=1).best_score == 1


@pytest.mark.parametrize("signal", [optuna.TrialPruned, ef.Pruned])
def test_a_trial_may_prune_itself_with_or_without_a_report(signal):
    def learn(params, trial):
        if params["x"] > 0.3:
            trial.report(1, 7.0)
        if params["x"] < 0.6:
            raise signal
        return params["x"]

    run = minimize(learn, X, **ROUNDS)
    assert run.trials["status"].tolist() == ["pruned" if x < 0.6 else "complete" for x in run.trials["x"]]
    assert set(run.trials["score"][run.trials["x"].between(0.3, 0.6)]) == {7.0}
    assert run.result["failures"] == 0


@pytest.mark.parametrize("lengths", [[5], [5, 20]])
def test_a_trial_is_not_pruned_at_its_last_step(lengths):
    def learn(params, trial):
        for step in range(1, params["epochs"] + 1):
            trial.report(step, params["x"] + 1)
        return {"score": params["x"], "size": 3}

    trials = minimize(learn, X | {"epochs": lengths}, **ROUNDS).trials
    short = trials[trials["epochs"] == 5]
    assert short["score"].tolist() == short["x"].tolist()
    assert (set(short["status"]), set(short["size"])) == ({"complete"}, {3})
    assert ("pruned" in set(trials["status"])) == (20 in lengths)


class Training:
    """The helpers of the documented example. It is killed at one place: (trial, epoch, before which action)."""

    def __init__(self, draws):
        self.draws, self.kill_at, self.epochs = draws, None, Counter()

    def maybe_killed(self, model, action):
        if (model["x"], model["epoch"], action) == self.kill_at:
            self.kill_at = None
            raise KeyboardInterrupt

    def build(self, params):
        class Model(dict):
            def to(self, device):
                return self

        return Model(x=params["x"], epoch=0, loss=None)

    def restore(self, model, folder):
        if (folder / "model.json").exists():
            model.update(json.loads((folder / "model.json").read_text()))
        return model["epoch"]

    def one_epoch(self, model):
        self.maybe_killed(model, "train")
        self.epochs[model["x"]] += 1
        model["epoch"] += 1
        model["loss"] = model["x"] + abs(model["epoch"] - 2) / 10 + (self.draws and self.draws * random.random())
        return model["loss"]

    def save(self, model, epoch, folder):
        (folder / "model.json").write_text("{")
        self.maybe_killed(model, "finish saving")
        (folder / "model.json").write_text(json.dumps(model))
        self.maybe_killed(model, "report")


def documented(training):
    page = (Path(__file__).parents[2] / "docs/objectives.md").read_text()
    source = re.search(r"def train\(params, trial\):.*?(?=```)", page, re.DOTALL)[0].replace("101", "13")
    helpers = {name: getattr(training, name) for name in ("build", "restore", "one_epoch", "save")}
    exec(source, helpers)
    return helpers["train"]


@pytest.mark.parametrize("draws", [0, 0.1])
@pytest.mark.parametrize(
    ("epoch", "action"), [(7, "train"), (2, "report"), (1, "report"), (12, "report"), (4, "finish saving")]
)
def test_the_documented_checkpoints_give_the_same_trials_after_a_kill(epoch, action, draws):
    whole, cut = Training(draws), Training(draws)
    trials = minimize(documented(whole), X, out="whole", **ROUNDS).trials
    cut.kill_at = trials["x"][:6].min(), epoch, action
    with pytest.raises(KeyboardInterrupt):
        minimize(documented(cut), X, out="cut", **ROUNDS)
    ef.resume("cut", objective=documented(cut), quiet=True)
    assert trials_of("cut") == trials_of("whole")
    curves = [
        sorted(re.findall(r'"curve":\[.*?\]\]', Path(name, "journal.jsonl").read_text())) for name in ("cut", "whole")
    ]
    assert curves[0] == curves[1]
    if action == "train" and not draws:
        assert cut.epochs[trials["x"][:6].min()] == 12
