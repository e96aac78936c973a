"""What needs a CUDA device."""

import numpy as np
import pytest
import torch

from evoflock.models.stack import heads
from evoflock.models.stack.checkup import check_stacks
from evoflock.models.stack.dense import Dense, DenseStack
from evoflock.models.stack.feed import Feed
from evoflock.models.stack.graphs import GraphedStep
from evoflock.models.stack.network import Frame
from evoflock.models.stack.rules import Update
from evoflock.models.stack.session import Entry, Session
from evoflock.models.stack.trainer import Regimen, train
from evoflock.search.pruning import Cutoffs
from evoflock.search.seeds import stream
from tests.models.stack.test_off_the_cpu import SEARCHES
from tests.models.stack.test_stack import assert_match, make_folds, mixed_entries
from tests.support import QUICK, patients, run, trials_of

pytestmark = pytest.mark.gpu
CUDA = torch.device("cuda")


@pytest.mark.parametrize("graphs", [False, True])
@pytest.mark.parametrize("optimizer", ["adam", "sgd", "adadelta"])
def test_a_stack_on_the_gpu_equals_its_members_and_repeats_bit_for_bit(optimizer, graphs):
    folds, entries = make_folds(weighted=True), mixed_entries(optimizer)
    schedule = Regimen(epochs=5, batch_size=27, key=(1,), cutoffs=Cutoffs(2, 2, {2: 0.7}), cuda_graphs=graphs)
    first, second = (train(DenseStack, entries, Feed(folds, CUDA), heads.Logistic(), schedule) for _ in range(2))
    assert_match(entries, first, folds, schedule)
    assert all(np.array_equal(one.outputs, other.outputs) for one, other in zip(first, second, strict=True))


@pytest.mark.parametrize("optimizer", ["adam", "lm"])
def test_an_epoch_never_waits_for_the_gpu(optimizer):
    feed = Feed(make_folds(), CUDA)
    entries = [Entry((i,), Dense((6,), "tanh"), Update(optimizer)) for i in range(3)]
    session = Session(DenseStack, entries, Frame(feed.inputs, 1, 2, 27, CUDA), heads.Logistic())
    session.initialise()
    order, before = next(feed.epochs(27, [stream(0), stream(1)])), session.stack.weights.values.clone()
    session.epoch(feed, order)
    torch.cuda.set_sync_debug_mode("error")
    try:
        session.epoch(feed, order)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert not torch.equal(session.stack.weights.values, before)


def test_a_whole_run_on_the_gpu_saves_a_model_that_predicts_on_the_cpu():
    found = run(
        model="bn-mlp", data=patients(), target="sick", strategy="random", budget=8, training=QUICK, device="cuda"
    )
    assert (found.model.predict(patients()) == patients()["sick"]).mean() > 0.8


@pytest.mark.parametrize("graphs", [False, True])
def test_the_doctors_stacks_agree_with_the_cpu(graphs):
    assert "within" in check_stacks("cuda", graphs)


def test_a_step_that_waits_for_the_gpu_goes_on_without_a_graph():
    total, read = torch.zeros((), device=CUDA), []
    step = GraphedStep(lambda index: read.append(total.add_(index).item()), total)
    for number in range(8):
        step(torch.tensor(float(number), device=CUDA))
    assert read == list(np.cumsum(range(8)))


@pytest.mark.parametrize("name", SEARCHES)
def test_a_whole_search_is_the_same_with_and_without_graphs(name):
    settings = SEARCHES[name] | {"device": "cuda", "budget": 4}
    plain, graphed = (run(**settings, training={"epochs": 6, "cuda_graphs": graphs}) for graphs in (False, True))
    assert not plain.result["failures"]
    assert trials_of(plain.path) == trials_of(graphed.path)
