"""Reports of real runs, opened in a browser."""

import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import evoflock as ef
from evoflock.api.assembly.prepare import prepare
from evoflock.api.results.predict import export_held_out
from evoflock.api.running.conduct import conduct
from evoflock.api.running.progress import Display
from evoflock.api.spec import collect
from evoflock.cluster.inprocess import InProcess
from evoflock.report import run_page
from evoflock.report.workers import tasks_by_worker
from evoflock.search.loop.drive import drive
from evoflock.search.objective import Finishing
from evoflock.search.store.folder import RunFolder
from evoflock.search.store.journal import Journal
from evoflock.search.store.records import Begin, Generations, Scored
from tests.report.reading import labels, look
from tests.support import QUICK, cli, minimize, patients, run, wait_until

SPACE = {"x": ef.Float(-5, 5), "rate": ef.Float(1e-4, 1, log=True), "n": ef.Int(1, 9), "kind": ef.Choice(["a", None])}
MARKUP = '</svg><img src="x.png"><script>console.log(1)</script>&amp;'


def bowl(params):
    return (params["x"] - 1) ** 2


def sphere(rows):
    return (rows**2).sum(axis=1)


@pytest.fixture(scope="module")
def tabular(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tabular")
    frame = patients().rename(columns={"noise": MARKUP}).assign(patient=[f"Zq{n:04}" for n in range(240)])
    frame["age"] += 1e-7 * np.arange(1, 241)
    frame.loc[3, "sick"] = None
    frame.to_csv(folder / "patients.csv", index=False)
    settings = {"model": "bn-mlp", "target": "sick", "group": "patient", "budget": 8, "strategy": "random"}
    return run(**settings, data=folder / "patients.csv", training=QUICK, out=folder / "run"), frame


def test_a_function_run_leads_with_its_answer_and_ranks_the_parameters(browser):
    done = minimize(bowl, SPACE, strategy="random", budget=100)
    _, answer, titles = look(browser, done)
    assert f"After 100 evaluations, the lowest score is {done.best_score:.6g}" in answer
    assert f"x = {done.best_params['x']:.4g}" in answer
    assert titles[:3] == ["Best score so far", "Parameter importance", "x"]
    assert set(titles[3:]) == {"rate", "n", "kind"}


def test_a_classifier_shows_its_test_curves_features_and_methods(browser, tabular):
    done, _ = tabular
    text, answer, titles = look(browser, done)
    assert f"test auc of {done.result['test']['auc']:.4g}" in answer
    assert {"Learning curves", "ROC curve", "Calibration", "Permutation importance"} <= set(titles)
    assert done.result["verdict"] in text
    assert f"winner, AUC {done.result['test']['auc']:.3f}" in labels(browser, "ROC curve")
    assert "lr from {low:g} to {high:g} on a log scale".format(**done.spec["space"]["lr"]) in text
    assert "gradient-boosted trees" in text
    assert "all rows of one patient together" in text
    assert f"{done.result['data']['test_rows']} of 239 rows" in text
    assert f"numpy {np.__version__}" in text
    importance = {each["name"]: each["loss"] for each in done.result["importance"]["features"]}
    assert next(iter(importance)) == "age"
    assert abs(importance[MARKUP]) < importance["age"] / 4


def test_no_patient_is_in_a_report_or_a_result(tabular):
    done, frame = tabular
    shown = "".join((done.path / name).read_text() for name in ("report.html", "result.json"))
    assert "Zq0" not in shown
    assert not any(f"{abs(age):.7f}" in shown for age in frame["age"])


def test_held_out_predictions_are_exported_on_request(tabular):
    done, frame = tabular
    assert cli("report", done.path, "--predictions", "held.csv").returncode == 0
    held = pd.read_csv("held.csv")
    assert held["actual"].tolist() == frame["sick"].iloc[held["row"]].tolist()
    assert roc_auc_score(held["actual"], held.filter(like="p_").iloc[:, -1]) == pytest.approx(
        done.result["test"]["auc"]
    )
    with pytest.raises(ef.InputError, match="exists"):
        export_held_out(done.path, Path("held.csv"))
    with pytest.raises(ef.InputError, match="no held-out predictions"):
        minimize(bowl, SPACE, strategy="random", budget=2).held_out()


def test_held_out_rows_need_the_very_data_of_the_run(tabular):
    done, frame = tabular
    with pytest.raises(ef.InputError, match="data has changed"):
        done.held_out(data=frame.assign(age=-frame["age"]))


@pytest.mark.parametrize("model", ["cnn-lstm", "doc2vec-bilstm"])
def test_series_and_visits_have_reports_and_held_out_predictions(browser, model):
    small = {"space": {"dimensions": 8, "units": 4}} if model == "doc2vec-bilstm" else {}
    done = run(model=model, budget=1, strategy="random", training={"folds": 2, "epochs": 1}, **small)
    text, _, titles = look(browser, done)
    held = done.held_out()
    assert done.result["data"]["split"] in text
    assert len(held) == done.result["data"]["test_rows"]
    assert held.columns.is_unique
    if model == "cnn-lstm":
        assert {"cases over time", "Predicted against actual: cases"} <= set(titles)
        assert (held["actual"] - held["prediction"]).abs().mean() == pytest.approx(done.result["test"]["mae"])
    else:
        assert "Calibration" in titles
        areas = roc_auc_score(held.filter(regex="^actual_"), held.filter(regex="^p_"))
        assert areas == pytest.approx(done.result["test"]["auc"])


def test_users_text_stays_text(browser, tabular):
    def loss(params):
        if params["x"] > 3:
            raise ValueError(MARKUP)
        return params["x"]

    done = minimize(loss, {"x": SPACE["x"], MARKUP: [MARKUP, "é"]}, strategy="random", budget=40, out="<b>run")
    text, answer, titles = look(browser, done)
    assert MARKUP in titles
    assert MARKUP in answer
    assert f"ValueError: {MARKUP}" in text
    assert "<b>run" in text
    for each in (done, tabular[0]):
        look(browser, each)
        assert browser.evaluate("document.querySelectorAll('img, b, script').length") == 1


def test_a_regression_by_restarts_shows_minima_and_predicted_against_actual(browser):
    training = QUICK | {"descent_epochs": 20}
    strategy = {"name": "restart", "population": 4}
    done = run(
        model="bp", search="weights", data={"sample": "diabetes"}, strategy=strategy, budget=8, training=training
    )
    _, _, titles = look(browser, done)
    assert {"Minima found", "Predicted against actual: progression", "Learning curves"} <= set(titles)
    assert "ROC curve" not in titles


def test_several_objectives_and_classes(browser):
    training = QUICK | {"minimize_size": True}
    done = run(model="bn-mlp", data={"sample": "wine"}, strategy="random", budget=8, training=training)
    assert "size against log_loss" in look(browser, done)[2]
    assert sum("cultivar = " in label for label in labels(browser, "ROC curve")) == 3
    assert [each["trial"] for each in done.result["front"]] == done.front["trial"].tolist()


def test_islands_each_have_a_line(browser):
    done = minimize(sphere, ef.Vector(20, -1, 1), batch=True, strategy={"name": "aga", "islands": 3}, budget=3000)
    assert {"Diversity of the genes", "Crossover rate", "Mutation rate"} <= set(look(browser, done)[2])
    assert {"island 0", "1", "2"} <= set(labels(browser, "Mutation rate"))


def test_workers_are_timed_on_a_clock_that_stands_still_between_resumes(tmp_path):
    journal = Journal(tmp_path / "journal")
    journal.append(Begin(time=100))
    journal.append(Scored(0, [], {}, worker="a", time=104, seconds=3))
    journal.append(Scored(0, [], {}, worker="b", time=105, seconds=1))
    journal.append(Generations([], [], worker="b", time=105, seconds=2))
    journal.append(Generations([], [], seconds=5))
    journal.append(Begin(time=900))
    journal.append(Scored(1, [], {}, worker="a", time=903, seconds=2))
    journal.close()
    found = {name: spans.tolist() for name, spans in tasks_by_worker(journal).items()}
    assert found == {"a": [[1, 4], [6, 8]], "b": [[3, 5]]}


def test_a_run_on_two_workers_shows_their_use(browser):
    def slow(params):
        import time

        time.sleep(0.1)
        return params["x"]

    done = minimize(slow, SPACE, strategy="random", budget=40, workers=2)
    look(browser, done)
    shown = [label for label in labels(browser, "When each worker computed") if re.search(r"\(\d+%\)$", label)]
    assert len(shown) == done.trials["worker"].nunique() == 2


def test_a_running_and_an_interrupted_run_have_reports(browser):
    calls = []

    def loss(params):
        calls.append(params)
        if len(calls) in (1, 200):
            Path(f"at{len(calls)}").mkdir()
            ef.load("run").report().rename(f"at{len(calls)}/report.html")
        if len(calls) == 200:
            raise KeyboardInterrupt
        return bowl(params)

    with pytest.raises(KeyboardInterrupt):
        minimize(loss, SPACE, strategy="ga", budget=500, out="run")
    assert look(browser, "at1")[1] == "This run is still going. No trial has a score after 0 evaluations."
    assert re.match(r"This run is still going\. After 1\d\d evaluations", look(browser, "at200")[1])
    ef.load("run").report()
    assert look(browser, "run")[1].startswith("This run was interrupted. After 1")


def test_a_failed_run_says_why(browser):
    with pytest.raises(ef.RunError):
        minimize(lambda params: 1 / 0, SPACE, strategy="random", budget=5, out="run")
    text, answer, _ = look(browser, "run")
    assert answer.startswith("This run failed.")
    assert "ZeroDivisionError" in text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("budget", [1, 60])
@pytest.mark.parametrize("scores", [[0.0], [-1e308, 1e308], [0.0, 5e-324, 1.0], [np.nan, 7.0, 7.0, 7.0, 7.0 + 1e-15]])
def test_odd_scores_can_be_drawn(scores, budget):
    def loss(params):
        return scores[-1 if budget == 1 else params["n"] % len(scores)]

    done = minimize(loss, SPACE | {"shape": [[1, 2], [3]]}, strategy="random", budget=budget)
    drawings = re.findall("<svg.*?</svg>", (done.path / "report.html").read_text())
    assert drawings
    assert not any(re.search(r"\b(nan|inf)", drawing) for drawing in drawings)


def test_a_failure_to_draw_loses_nothing(monkeypatch):
    monkeypatch.setattr(run_page, "render", lambda record: 1 / 0)
    with pytest.warns(RuntimeWarning, match="report could not be written: ZeroDivisionError"):
        done = minimize(bowl, SPACE, strategy="random", budget=5)
    assert (done.status, len(done.trials)) == ("complete", 5)
    assert not (done.path / "report.html").exists()


def test_a_figure_is_saved_as_svg_and_png(browser, tmp_path):
    look(browser, minimize(bowl, SPACE, strategy="random", budget=10))
    browser.call("Page.setDownloadBehavior", behavior="allow", downloadPath=str(tmp_path))
    for at, kind in enumerate(["svg", "png"]):
        browser.evaluate(f"document.querySelectorAll('button')[{at}].click()")
        wait_until((tmp_path / f"best-score-so-far.{kind}").exists, 30)
    assert ElementTree.parse("best-score-so-far.svg").getroot().tag == "{http://www.w3.org/2000/svg}svg"
    assert Path("best-score-so-far.png").read_bytes().startswith(b"\x89PNG")


def test_a_report_needs_no_heavy_library():
    script = (
        "import sys, evoflock as ef;"
        "ef.minimize(lambda p: p['x'], {'x': [0, 1], 'y': [1, 2]}, strategy='ga', budget=4, workers=1, out='a');"
        "print({'matplotlib', 'sklearn', 'scipy', 'torch', 'ray'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"
    assert Path("a/report.html").exists()


def test_sharing_baselines_and_skipping_the_report_change_no_result():
    settings = {"model": "bp", "search": "weights", "data": patients(), "target": "sick", "budget": 100}
    settings |= {"training": QUICK, "device": "cpu", "workers": 1}
    finishing = Finishing(report=False)

    def shared(name, **changes):
        folder = RunFolder(name)
        with folder.owned():
            drive(InProcess(), [conduct(prepare(collect(None, settings | changes)), folder, Display(), finishing)])
        return ef.load(name)

    shared("first", strategy="random")
    before = dict(finishing.shared)
    second, alone = shared("second", strategy="ga"), run(**settings, strategy="ga")
    assert len(finishing.shared) == len(before) == 5
    assert all(finishing.shared[key] is before[key] for key in before)
    assert not (second.path / "report.html").exists()
    assert alone.result.keys() - second.result.keys() == {"curves", "importance", "subgroups"}
    assert all(alone.result[key] == value for key, value in second.result.items() if key != "seconds")
    shared("third", strategy="ga", seed=1)
    assert len(finishing.shared) == 10
