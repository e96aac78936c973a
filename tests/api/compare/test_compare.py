import json
import signal
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evoflock as ef
from evoflock.models.finish import finalists as finish
from tests import support
from tests.report.browser import chromium

SPACE = ef.Vector(4, -5, 5)
FUNCTIONS = """
import os, time
from pathlib import Path

def bowl(x):
    with open("calls", "a") as calls:
        calls.write(".")
    while Path("hold").exists() and os.path.getsize("calls") > 100:
        time.sleep(0.01)
    return float(x @ x)
"""
SPEC = """
objective = "functions.py:bowl"
budget = 40
seeds = 3
vector = { size = 2, low = -1, high = 1 }

[[strategies]]
label = "small"
name = "ga"
population = 8

[[strategies]]
name = "random"
"""


def sphere(rows):
    return (rows**2).sum(axis=1)


def compare(spec=None, **settings):
    return ef.compare(spec, **{"workers": 1, "quiet": True, "device": "cpu"} | settings)


def on_sphere(**settings):
    return compare(**{"objective": sphere, "space": SPACE, "batch": True, "budget": 300, "seeds": 2} | settings)


def timeless(comparison):
    return comparison.runs.drop(columns="seconds").to_csv(), comparison.curves.to_csv()


@pytest.fixture
def spec():
    Path("project").mkdir()
    Path("project/functions.py").write_text(FUNCTIONS)
    Path("project/spec.toml").write_text(SPEC)
    return "project/spec.toml"


def calls():
    return Path("calls").stat().st_size


def test_a_planted_difference_is_found_and_a_twin_is_not_different():
    found = on_sphere(strategy=["cma", "random", "random"], seeds=8)
    assert found.verdict == "In score, cma is clearly ahead of random and random-2."
    assert list(found.runs.columns[:5]) == ["problem", "strategy", "seed", "score", "test"]
    assert set(found.runs["evaluations"]) == {300}
    last = found.curves.groupby(["strategy", "seed"], sort=False).last()
    assert last["best"].tolist() == found.runs["score"].tolist()
    assert set(last["work"]) == {300}
    problem = json.loads((found.path / "result.json").read_text())["problems"][0]
    assert problem["strategies"]["cma"]["score"]["median"] == found.runs["score"][:8].median()
    assert (problem["strategies"]["cma"]["reached"], problem["target"]) == (8, found.runs["score"].median())
    assert "| cma | random |" in found.tables()
    assert "cma & random &" in found.tables("latex")


def test_each_run_is_the_run_that_the_same_settings_give():
    found = on_sphere(strategy=["de"], seed=5)
    alone = support.minimize(sphere, SPACE, batch=True, budget=300, strategy="de", seed=6)
    assert support.trials_of(found.path / found.runs["folder"][1]) == support.trials_of(alone.path)
    assert found.runs["score"][1] == alone.best_score


def test_a_maximised_score_and_the_work_to_a_target():
    seen = []

    def height(params):
        seen.append(params["x"])
        return params["x"]

    settings = {"objective": height, "space": {"x": ef.Float(0, 1)}, "direction": "maximize", "target_score": 0.9}
    [run] = compare(**settings, strategy="random", seeds=1, budget=50).runs.to_dict("records")
    assert (run["score"], run["work_to_target"]) == (max(seen), 1 + np.argmax(np.array(seen) >= 0.9))


def test_descents_are_paid_for_in_passes_and_score_nothing_past_the_budget():
    def rugged(rows):
        return (rows**2 - 10 * np.cos(6 * rows)).sum(axis=1)

    found = on_sphere(objective=rugged, strategy="ga,restart", budget=600)
    descents = found.runs[found.runs["strategy"] == "restart"]
    assert found.result["problems"][0]["work"] == "Each run had 600 passes."
    assert (descents["evaluations"] < 60).all()
    assert (descents["passes"] >= 600).all()
    assert found.curves["work"].max() == 600
    alone = on_sphere(objective=rugged, strategy="restart", budget=None, out=found.path)
    assert alone.runs["seconds"].tolist() == descents["seconds"].tolist()


def test_more_strategies_seeds_or_budget_reuse_what_is_finished(spec):
    compare(spec, out="a")
    assert calls() == 2 * 3 * 40
    grown = compare(spec, out="a", strategy="small,random,de", seeds=4)
    assert calls() == 3 * 4 * 40
    assert timeless(grown) == timeless(compare(spec, out="b", strategy="small,random,de", seeds=4))
    before = calls()
    assert set(ef.resume("a", budget=50, quiet=True).runs["evaluations"]) == {50}
    assert calls() - before == 3 * 4 * 10


def test_runs_of_other_settings_or_code_are_never_mixed(spec):
    first = timeless(compare(spec, out="a", seeds=1))
    for changes, message in [
        ({"strategies": [{"label": "small", "name": "ga", "population": 9}]}, "strategy.population changed"),
        ({"vector": {"high": 2}}, "vector.high changed"),
        ({"budget": 30}, "can only rise"),
        ({"label": "other"}, "holds a comparison on bowl"),
    ]:
        with pytest.raises(ef.InputError, match=message):
            compare(spec, out="a", **changes)
    Path("project/functions.py").write_text(FUNCTIONS.replace("x @ x", "x.sum()"))
    with pytest.raises(ef.InputError, match=r"functions\.py changed"):
        compare(spec, out="a")
    assert timeless(ef.load("a")) == first


def test_python_objects_are_asked_for_again_and_another_function_is_noticed():
    class Timid(ef.GA):
        def rates(self, fitness, parents):
            return 0.1, 0.1

    def flat(rows):
        return rows[:, 0]

    assert on_sphere(strategy=[Timid, "ga"], out="a", label="mine").result["strategies"] == ["Timid", "ga"]
    with pytest.raises(ef.InputError, match=r"objective=\.\.\., strategies=\.\.\."):
        ef.resume("a")
    with pytest.raises(ef.InputError, match="the objective changed"):
        on_sphere(strategy=[Timid, "ga"], out="a", label="mine", objective=flat)
    assert len(ef.resume("a", objective=sphere, strategies=[Timid, "ga"], seeds=3, quiet=True).runs) == 6


def test_a_killed_comparison_resumes_to_the_same_result(spec):
    Path("hold").touch()
    command = [*support.COMMAND, "compare", spec, "--out", "a", "--workers", "1", "--device", "cpu"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            support.wait_until(lambda: Path("calls").exists() and calls() > 100)
            assert (ef.load("a").status, ef.load("a").result["runs_done"]) == ("running", 2)
        finally:
            process.send_signal(signal.SIGKILL)
    Path("hold").unlink()
    assert "interrupted: 2 of 6 runs" in ef.load("a").report().read_text()
    resumed = support.cli("resume", "a")
    assert "of which 2 are done" in resumed.stderr
    assert "there is no clear difference between small and random" in resumed.stdout
    assert "Use at least 6" in resumed.stdout
    assert timeless(ef.load("a")) == timeless(compare(spec, out="b"))


def test_failed_runs_count_as_the_worst_unless_all_fail():
    def picky(rows):
        return np.full(len(rows), np.nan) if len(rows) == 40 else sphere(rows)

    broken = {"name": "random", "population": 40}
    found = on_sphere(objective=picky, strategy=["de", broken], seeds=6, budget=200)
    assert found.verdict == "In score, de is clearly ahead of random."
    assert "6 of the runs of random on picky failed" in found.result["warnings"][0]
    with pytest.raises(ef.RunError, match="Every run on picky failed"):
        on_sphere(objective=picky, strategy=[broken], budget=80, out="all")
    assert ef.load("all").status == "failed"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"strategy": "ga,cmaa"}, 'Did you mean "cma"'),
        ({"strategy": [{"name": "ga", "populaton": 9}]}, 'ga on sphere: There is no setting "strategy.populaton"'),
        ({"strategy": [{"name": "ga", "label": "x"}, {"name": "de", "label": "x"}]}, "label of its own"),
        ({"strategy": [{"label": "x"}]}, "needs a name"),
        ({"strategy": [{"name": "ga", "seed": 3}]}, "same terms"),
        ({"problems": [{"seeds": 3}]}, "whole comparison"),
        ({"seeds": 0}, "seeds"),
        ({"timeout": "1h"}, "no timeout"),
        ({"outer_folds": 3}, "need --model"),
        ({"bbob": 1}, "not both"),
        ({"objective": None, "space": None, "bbob": "1,25"}, "bbob"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(settings, message):
    with pytest.raises(ef.InputError, match=message):
        on_sphere(**settings)
    assert not Path("runs").exists()


def test_a_run_is_not_overwritten():
    support.minimize(sphere, SPACE, batch=True, budget=50, out="a")
    with pytest.raises(ef.InputError, match="already holds a run"):
        on_sphere(out="a")


def test_bbob_scores_are_distances_from_the_optimum_and_the_page_keeps_labels_as_text():
    ioh = pytest.importorskip("ioh")
    label = "../<img src=x onerror=alert(1)>"
    found = compare(bbob=[1, 8], dimension=2, strategy=[{"name": "cma", "label": label}, "random"], seeds=3, budget=400)
    run = found.runs.iloc[-1]
    rosenbrock = ioh.get_problem(8, 3, 2)
    best = ef.load(found.path / run["folder"]).best_params
    assert (run["problem"], run["score"]) == ("f8 Rosenbrock 2D", rosenbrock(best) - rosenbrock.optimum.y)
    assert found.result["overall"]["measures"]["score"]["mean_ranks"] == {label: 1, "random": 2}
    assert not any(".." in folder for folder in found.runs["folder"])
    with chromium() as browser:
        text = browser.open(found.path / "report.html")
    assert found.result["findings"][0] in text
    assert label in text


def test_a_models_strategies_share_splits_and_baselines(monkeypatch):
    fitted, fit = [], finish._baseline
    monkeypatch.setattr(finish, "_baseline", lambda *arguments: fitted.append(arguments[2:]) or fit(*arguments))
    training = support.QUICK | {"descent_epochs": 20}
    settings = {"model": "bp", "search": "weights", "data": support.patients(120), "target": "sick", "budget": 200}
    found = compare(**settings, training=training, strategy="iga,restart", seeds=1)
    assert sorted(fitted) == [("boosting", 0), ("boosting", 1), ("boosting", 2), ("linear", 0)]
    alone = support.run(**settings, training=training, strategy="iga").result
    assert found.runs["test"][0] == alone["test"]["auc"]
    assert found.runs["baseline_linear"].tolist() == [alone["baselines"]["linear"]["auc"]] * 2
    assert found.runs["passes"].between(200, 221).all()


def test_outer_folds_test_every_row_once_against_the_baselines():
    support.patients(90).to_csv("small.csv", index=False)
    settings = {"model": "bp", "data": "small.csv", "target": "sick", "budget": 2, "training": support.QUICK}
    found = support.run(**settings, strategy="random", outer_folds=3)
    runs = found.runs
    assert runs["fold"].tolist() == [0, 1, 2]
    assert sum(ef.load(found.path / folder).result["data"]["test_rows"] for folder in runs["folder"]) == 90
    gains = {each["baseline"]: each["gain"] for each in found.result["problems"][0]["baselines"]}
    assert gains["linear"] == pytest.approx((runs["test"] - runs["baseline_linear"]).mean())
    assert found.verdict.startswith(f"The mean test auc of random is {runs['test'].mean():.4g}")
    assert len(pd.read_csv(found.path / "runs.csv")) == 3
