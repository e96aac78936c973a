import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score
from torch import nn

import evoflock as ef
from evoflock.models.stack import heads
from evoflock.models.stack.feed import Feed
from evoflock.models.stack.modules import Blueprint, ModuleStack, obstacle
from evoflock.models.stack.rules import Update
from evoflock.models.stack.session import Entry
from evoflock.models.stack.trainer import Regimen, train
from evoflock.search.pruning import Cutoffs
from evoflock.search.seeds import stream
from tests.models.stack.test_stack import CPU, make_folds
from tests.support import QUICK, patients, run, trials_of


def perceptron(params, inputs, outputs):
    width = params["width"]
    return nn.Sequential(
        nn.Linear(inputs, width, bias=False),
        nn.BatchNorm1d(width),
        nn.ReLU(inplace=True),
        nn.Dropout(params.get("dropout", 0.0)),
        nn.Linear(width, outputs),
    )


class Recurrent(nn.Module):
    def __init__(self, params):
        super().__init__()
        self.lstm, self.out = nn.LSTM(1, params["width"], batch_first=True), nn.LazyLinear(1)

    def forward(self, x):
        return self.out(self.lstm(x[..., None])[0].flatten(1))[:, 0]


@pytest.mark.parametrize(("factory", "stacked"), [(perceptron, True), (Recurrent, False)])
def test_a_stack_of_modules_equals_its_members(factory, stacked):
    folds, schedule = make_folds(), Regimen(epochs=3, batch_size=27, key=(1,), cutoffs=Cutoffs(1, 2, {1: 0.7}))
    feed = Feed(folds, CPU)
    entries = [
        Entry((i,), Blueprint(factory, f'{{"width": {width}}}'), Update(lr=0.004 * (i + 1), weight_decay=0.1))
        for i, width in enumerate([5, 3, 5, 4])
    ]
    assert (obstacle(entries[0].architecture, 5, 1) is None) == stacked
    for entry, result in zip(entries, train(ModuleStack, entries, feed, heads.Logistic(), schedule), strict=True):
        module = entry.architecture.build(5, 1, int(stream(*entry.key, 0).integers(2**62))).train()
        optimiser = torch.optim.AdamW(module.parameters(), entry.update.lr, weight_decay=0.1)
        randoms, x, y = [stream(1, fold) for fold in range(2)], *map(torch.tensor, folds[0].train[:2])
        for rows in np.concatenate([feed.order(27, randoms)[:, 0] for _ in range(result.epochs)]):
            optimiser.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(module(x[rows]).view(-1, 1), y[rows]).backward()
            optimiser.step()
        expected = module.eval()(torch.tensor(folds[0].valid.inputs)).detach().view(-1)
        np.testing.assert_allclose(result.outputs[0, 0], expected, atol=2e-4)


def test_a_module_gets_a_repeatable_search_and_a_model_that_loads_only_with_its_factory():
    test, before = patients(seed=1), torch.get_rng_state()
    space = {"width": [8, 16], "dropout": 0.2, "lr": ef.Float(0.01, 0.05)}
    settings = {"model": perceptron, "data": patients(), "target": "sick", "test_data": test, "training": QUICK}
    found = run(**settings, space=space, budget=6, out="a")
    assert torch.equal(torch.get_rng_state(), before)
    torch.manual_seed(5)
    run(**settings, space=space, budget=6, out="b")
    assert trials_of("a") == trials_of("b")
    risk = ef.load("a", model=perceptron).model.predict_proba(test)["p_1"]
    assert roc_auc_score(test["sick"], risk) == pytest.approx(found.result["test"]["auc"])
    assert found.result["test"]["auc"] > 0.85
    with pytest.raises(ef.InputError, match="executes no code"):
        _ = ef.load("a").model


def test_a_module_that_cannot_be_stacked_says_why_and_gets_a_weight_search():
    found = run(
        model=Recurrent,
        data=patients(),
        target="sick",
        search="weights",
        space={"width": 2},
        budget=150,
        training=QUICK,
    )
    assert any("one at a time" in note and "lstm" in note.lower() for note in found.result["notes"])
    assert found.result["test"]["auc"] > 0.7


def test_a_candidate_whose_factory_raises_fails_alone():
    found = run(model=perceptron, data=patients(), target="sick", space={"width": [4, -1]}, budget=8, training=QUICK)
    assert (found.trials["status"] == "failed").tolist() == (found.trials["width"] == -1).tolist()
    assert 0 < found.result["failures"] < 8


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda params: nn.Linear(2, 1), "rows of 7 inputs"),
        (lambda params: nn.LazyLinear(2), r"must return shape \(3, 1\)"),
        (lambda params: 3, "must return a torch.nn.Module"),
        (nn.Linear(7, 1), "already built"),
    ],
)
def test_a_factory_that_cannot_work_is_refused_before_the_search(model, message):
    with pytest.raises(ef.InputError, match=message):
        run(model=model, data=patients(), target="sick")
