"""Logging to a real MLflow store in a folder."""

import os
import subprocess
import sys

import evoflock as ef
from tests import support

SPACE = {"net": {"rate (%)": ef.Float(0, 1)}}


def train(params, trial):
    if trial.number == 2:
        raise KeyError("spoilt")
    for step in (1, 2):
        trial.report(step, step / 10)
    return {"score": params["net"]["rate (%)"], "size": trial.number, "label": "text"}


def test_a_callback_and_an_export_log_each_trial_once():
    settings = {"workers": 1, "quiet": True, "callbacks": [log := ef.MLflow("store")]}
    ef.maximize(train, SPACE, budget=4, out="run", **settings)
    run = ef.resume("run", objective=train, budget=6, quiet=True)
    assert log.uri in support.command_line("export", "run", "--mlflow", "store")

    from mlflow import MlflowClient

    client = MlflowClient(log.uri)
    logged = {
        each.info.run_name: each
        for each in client.search_runs([client.get_experiment_by_name("evoflock").experiment_id])
    }
    search = logged.pop("run")
    assert len(client.search_runs([search.info.experiment_id])) == 7
    assert search.data.metrics["best score"] == run.best_score
    assert {each.data.tags["mlflow.parentRunId"] for each in logged.values()} == {search.info.run_id}
    assert (logged["trial 2"].info.status, logged["trial 2"].data.tags["evoflock.error"]) == (
        "FAILED",
        "KeyError: 'spoilt'",
    )
    for number in (1, 5):
        trial, score = logged[f"trial {number}"], run.trials["score"][number]
        assert trial.data.params == {"net.rate ___": str(score)}
        assert trial.data.metrics == {"score": score, "size": number, "reported": 0.2}
        assert [each.step for each in client.get_metric_history(trial.info.run_id, "reported")] == [1, 2]


def test_mlflow_is_kept_from_reporting_its_use():
    script = (
        "from evoflock.api.results.mlflow import _import_mlflow; _import_mlflow()\n"
        "from mlflow.telemetry import utils; utils._IS_IN_CI_ENV_OR_TESTING = False\n"
        "assert utils.is_telemetry_disabled()"
    )
    unasked = {
        name: value for name, value in os.environ.items() if name not in ("MLFLOW_DISABLE_TELEMETRY", "DO_NOT_TRACK")
    }
    assert subprocess.run([sys.executable, "-c", script], env=unasked | {"CI": "true"}, check=False).returncode == 0
