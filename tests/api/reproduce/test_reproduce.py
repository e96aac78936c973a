import numpy as np
import pandas as pd
import pytest

import evoflock as ef
from evoflock.api.compare.start import check
from evoflock.api.reproduce import start
from evoflock.models import MODELS
from evoflock.models.finish.baselines import baselines_for
from evoflock.report.comparison import claims
from tests.report.browser import chromium


@pytest.mark.parametrize("model", sorted(MODELS.entries.keys() - {"mlp"}))
def test_every_claim_names_what_its_experiment_runs(model):
    design = check(start.SPECS[model], device="cpu")
    problem = design.samples[0].plan.objective.problem
    baselines = baselines_for(problem.data, problem)
    known = {pairing.strategy for pairing in design.pairings} | set(baselines)
    paper = claims.Paper.parse(design.spec.paper)
    assert {name for claim in paper.claims for name in (claim.of, *claim.ahead_of)} <= known
    assert design.data_size() != paper.size
    # A network that is compared as the paper gave it must not be tuned.
    assert all(each.spec.search == "weights" or not each.plan.objective.space.free for each in design.samples)


def test_the_claims_stand_beside_our_results_on_a_stand_in():
    training = {"epochs": 5, "folds": 2}
    found = ef.reproduce("bp", seeds=1, budget=100, training=training, strategy="BP,GA-BP", workers=1, quiet=True)
    paper, errors = found.result["paper"], found.runs["test_mae"]
    assert found.runs["evaluations"].tolist() == [1, 100]
    assert [claim["outcome"] for claim in paper["claims"][:3]] == [claims.NOT_RUN, claims.UNCLEAR, claims.NOT_RUN]
    assert paper["claims"][1]["ours"] == f"GA-BP {errors[1]:.4g}; BP {errors[0]:.4g} (p = 1)"
    with chromium() as browser:
        text = browser.open(found.path / "report.html")
    assert "The data is a stand-in" in text
    assert "GA-BP has a lower mean absolute error than BP." in text


@pytest.mark.parametrize(("events", "missing"), [(268, ["b", "c", "d", "e", "f"]), (300, [])])
def test_zeros_are_missing_only_in_a_table_of_the_papers_shape(monkeypatch, events, missing):
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 99, (768, 8)), columns=list("abcdefgh"))
    frame["outcome"] = (np.arange(768) < events).astype(int)
    monkeypatch.setattr(start, "compare", lambda spec, **_: spec["data"])
    data = start.reproduce("bn-mlp", data=frame, device="cpu")
    assert (data["target"], list(data.get("missing", []))) == (["outcome"], missing)


def test_an_unknown_paper():
    with pytest.raises(ef.InputError, match='Did you mean "bn-mlp"'):
        ef.reproduce("bnmlp")
