"""What a reader asks of a report, tried in a browser: which trial, whether it converged, and for whom it holds."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import evoflock as ef
from evoflock.models.data.synthetic import clinic_cases
from tests.report.reading import cells, labels, look
from tests.support import QUICK, minimize, patients, run

SPACE = {"x": ef.Float(-5, 5), "n": ef.Int(1, 900), "kind": ef.Choice(["a", "Bee", None])}


def bowl(params):
    if params["x"] > 4.9:
        raise ValueError("too far")
    return (params["x"] - 1) ** 2


def sphere(rows):
    return 1 + (rows**2).sum(axis=1)


def filtered(browser, text):
    box = "document.querySelector('.trials input')"
    browser.evaluate(f"{box}.value = {json.dumps(text)}; {box}.dispatchEvent(new Event('input'))")
    return cells(browser, ".trials"), browser.evaluate("document.querySelector('.trials output').textContent")


def click(browser, selector, text):
    browser.evaluate(f"[...document.querySelectorAll('{selector}')].find(e => e.textContent == '{text}').click()")


def test_any_of_ten_thousand_trials_can_be_found_sorted_and_filtered(browser):
    done = minimize(bowl, SPACE, strategy="random", budget=10_000)
    trials = done.trials
    assert (done.path / "report.html").stat().st_size < 1_500_000
    look(browser, done)
    assert cells(browser, ".trials")[0][:2] == [str(done.best_trial.number), "winner"]
    assert "winner" in labels(browser, "Best score so far")

    [row], _ = filtered(browser, "9876")
    assert (int(row[0]), int(row[4])) == (9876, trials["n"][9876])
    assert filtered(browser, "failed")[1].endswith(f"of {(trials['status'] == 'failed').sum()}")
    wanted = trials[(trials["x"] < -4) & (trials["kind"] == "Bee")]
    assert filtered(browser, "x < -4, KIND = bee")[1] == f"1 to 15 of {len(wanted)}"
    for column in (wanted["n"].sort_values(), wanted["n"].sort_values(ascending=False)):
        click(browser, ".trials th", "n")
        assert [int(row[4]) for row in cells(browser, ".trials")] == column[:15].tolist()
    click(browser, ".trials button", "Next")
    assert [int(row[4]) for row in cells(browser, ".trials")] == column[15:30].tolist()
    assert filtered(browser, "<img src=x>") == ([], "No trial matches")


@pytest.mark.parametrize(
    ("size", "said"), [(2, "had converged: .* 3 of 3 islands"), (200, "had not converged: its last")]
)
def test_islands_say_whether_they_had_converged(browser, size, said):
    done = minimize(sphere, ef.Vector(size, -1, 1), batch=True, strategy={"name": "iga", "islands": 3}, budget=6000)
    assert re.search(said, look(browser, done)[0])


@pytest.mark.parametrize(("waves", "said"), [(1, "had converged: "), (300, "had not converged: only 1 descent")])
def test_restarts_say_so_too_and_list_their_minima(browser, waves, said):
    def rugged(point):
        return float(np.sin(waves * point).sum() + (point**2).sum())

    done = minimize(rugged, ef.Vector(2, -2, 2), strategy={"name": "restart", "population": 6}, budget=18)
    text, _, titles = look(browser, done)
    found = done.result["findings"]["minima"]
    assert said in text
    assert "drawn at the edge" not in text.partition("Minima found")[2].partition("Generations")[0]
    assert f"1\t{found[0]['score']:.6g}\t{found[0]['count']}" in text
    counts = labels(browser, "Minima found")[-1:] + labels(browser, "Distinct minima") * ("Distinct minima" in titles)
    assert not [label for label in counts if "." in label]


def test_a_finalist_from_islands_is_named_by_its_island(browser):
    strategy = {"name": "ga", "islands": 3, "population": 10}
    training = QUICK | {"ensemble": "single"}
    done = run(
        model="bp", search="weights", data=patients(), target="sick", strategy=strategy, budget=95, training=training
    )
    look(browser, done)
    names = [row[0] for row in cells(browser, "details")][:2]
    assert all(re.fullmatch(r"island [012], no\. \d\d?", name) for name in names)


def test_constraints_are_counted(browser):
    def bounded(params):
        return {"score": params["x"] ** 2, "constraints": [1 - params["x"], -1]}

    done = minimize(bounded, SPACE, strategy="random", budget=50)
    text, broken = look(browser, done)[0], int((done.trials["x"] < 1).sum())
    assert f"{50 - broken} of 50 trials kept every constraint" in text
    assert f"\n1\t{broken}\t" in text
    assert "infeasible" in labels(browser, "Best score so far")


def test_subgroups_have_their_own_scores(browser):
    frame = patients(900)
    done = run(model="bp", data=frame, target="sick", strategy="random", budget=2, training=QUICK)
    text, held = look(browser, done)[0], done.held_out(data=frame)
    east = held[frame["ward"].iloc[held["row"]].to_numpy() == "east"]
    assert f"ward = east\t{len(east)}\t{roc_auc_score(east['actual'], east['p_1']):.4g}\t" in text


def test_each_region_has_its_forecast_over_time(browser):
    cases = clinic_cases(120)
    frame = pd.concat(
        [cases.assign(county="Pest"), cases.assign(county="<b>Vas", cases=cases["cases"][::-1].to_numpy())]
    )
    done = run(model="cnn-lstm", data=frame, horizon=6, budget=1, training={"folds": 2, "epochs": 1})
    text, answer, titles = look(browser, done)
    assert {"Pest", "<b>Vas"} <= set(titles)
    assert {"history", "forecast", "truth"} <= set(shown := labels(browser, "Pest"))
    assert any(label.startswith("1999-") for label in shown)
    assert "1 to 6 steps ahead" in answer
    assert f"held {done.result['forecast']['coverage']['80']:.0%} and" in text
    assert "block bootstrap, of 6 time steps" in text


@pytest.mark.parametrize(("seeds", "spread"), [(5, "range"), (6, "95% interval")])
def test_a_comparison_says_who_led_and_calls_a_range_a_range(browser, seeds, spread):
    settings = {"objective": sphere, "batch": True, "vector": {"size": 5, "low": -1, "high": 1}, "budget": 600}
    done = ef.compare(**settings, strategies=["random", "cma"], seeds=seeds, workers=1, quiet=True)
    text, answer, _ = look(browser, done)
    assert ("cma led with a median of 1" if seeds < 6 else "cma is clearly ahead") in answer
    assert f"The median with its {spread}," in text
