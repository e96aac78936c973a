"""Embeddings, gains, schedules, averaging and smoothing, each against its twin in torch.nn and torch.optim."""

import math

import numpy as np
import pytest
import torch
from torch import nn
from torch.optim.swa_utils import AveragedModel

from evoflock.models.stack import heads
from evoflock.models.stack.dense import Dense, DenseStack
from evoflock.models.stack.feed import Examples, Feed, Fold
from evoflock.models.stack.layers.embedding import Embedding
from evoflock.models.stack.network import Columns
from evoflock.models.stack.rules import Update
from evoflock.models.stack.session import Entry, Session
from evoflock.models.stack.trainer import Regimen, train
from evoflock.search.seeds import stream

CPU, CLASSES = torch.device("cpu"), 3
SCHEDULE = Regimen(epochs=5, batch_size=27, key=(1,))


def make_folds(coded=2, classes=CLASSES):
    """Three numbers, codes of four levels each, and a flag."""
    random = np.random.default_rng(0)

    def examples(rows):
        numbers, codes = random.normal(size=(rows, 3)), random.integers(4, size=(rows, coded)) + 4 * np.arange(coded)
        inputs = np.c_[numbers, codes, random.integers(2, size=rows)].astype(np.float32)
        return Examples(inputs, np.eye(classes)[numbers.argmax(axis=1)] if classes > 1 else 1.0 * (numbers[:, :1] > 0))

    return [Fold(examples(rows), examples(20), None, Columns(3, coded, 4 * coded)) for rows in (70, 71)]


class Twin(nn.Module):
    def __init__(self, entry, fold, frame):
        super().__init__()
        lone = DenseStack([entry.architecture], frame)
        lone.initialise([stream(*entry.key, each) for each in range(frame.copies)])
        named = {name: tensor.clone() for name, tensor in lone.named(fold).items()}
        self.coded, self.speed = frame.columns.coded, entry.architecture.embedding.gain_speed
        self.own = nn.ParameterDict({name[6:]: named[name] for name in named if name.startswith("input.")})
        layers = []
        for name in [*(f"hidden.{depth}" for depth in range(len(entry.architecture.widths))), "output"]:
            layers += [nn.Linear(*named[f"{name}.weight"].shape[::-1]), nn.SiLU()]
            layers[-2].load_state_dict({part: named[f"{name}.{part}"] for part in ("weight", "bias")})
        self.layers = nn.Sequential(*layers[:-1])

    def forward(self, rows):
        numbers, codes, flag = rows.split([3, self.coded, 1], dim=1)
        parts = [numbers, flag]
        if "frequency" in self.own:
            parts.append(torch.cos(2 * math.pi * (self.own["frequency"] * numbers[..., None] + self.own["phase"])))
        if "category" in self.own:
            parts.append(nn.functional.embedding(codes.long(), self.own["category"]))
        joined = torch.cat([part.flatten(1) for part in parts], dim=1)
        return self.layers(joined * self.speed * self.own["gain"] if self.speed else joined)


def train_twin(entry, folds, fold, epochs):
    feed, update = Feed(folds, CPU), entry.update
    network = Twin(entry, fold, feed.frame(SCHEDULE.batch_size))
    optimiser = torch.optim.AdamW(
        network.parameters(), update.lr, (0.9, update.beta2), weight_decay=update.weight_decay
    )
    cosine = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, update.cosine_epochs or math.inf)
    average = AveragedModel(network, avg_fn=lambda old, new, n: old.lerp(new, max(1 - update.averaging, 1 / (n + 1))))
    randoms = [stream(*SCHEDULE.key, each) for each in range(len(folds))]
    inputs, targets = (torch.tensor(part, dtype=torch.float32) for part in folds[fold].train[:2])
    for _ in range(epochs):
        for rows in feed.order(SCHEDULE.batch_size, randoms)[:, fold] - sum(feed.train_sizes[:fold]):
            optimiser.zero_grad()
            logits, wanted = network(inputs[rows]), targets[rows]
            if logits.shape[1] == 1:
                logits, wanted = torch.cat([0 * logits, logits], dim=1), torch.cat([1 - wanted, wanted], dim=1)
            nn.functional.cross_entropy(logits, wanted, label_smoothing=update.label_smoothing).backward()
            optimiser.step()
            average.update_parameters(network)
        cosine.step()
    return average(torch.tensor(folds[fold].valid.inputs)).detach().numpy().T


def mixed_entries(coded=2):
    return [
        Entry(
            (at,),
            Dense(
                [(7,), (9, 4), ()][at % 3],
                "silu",
                embedding=Embedding(at % 4, 0.2 + at % 2, (1 + at % 3) * bool(coded), [0.0, 3.0, 8.0][at // 2 % 3]),
            ),
            Update(
                lr=0.004 + at / 2000,
                weight_decay=0.3 * (at % 3),
                beta2=0.95,
                cosine_epochs=[0, 3, 0, 8, 4][at % 5],
                averaging=[0.0, 0.8, 0.95, 0.0][at % 4],
                label_smoothing=0.1 * (at % 3),
            ),
        )
        for at in range(14)
    ]


def assert_match(entries, results, folds):
    for entry, result in zip(entries, results, strict=True):
        assert result.epochs == min(entry.update.cosine_epochs or math.inf, SCHEDULE.epochs)
        for fold in range(len(folds)):
            np.testing.assert_allclose(result.outputs[fold], train_twin(entry, folds, fold, result.epochs), atol=3e-4)


@pytest.mark.parametrize(("coded", "head"), [(2, heads.Softmax()), (0, heads.Logistic())])
def test_a_mixed_stack_equals_its_twins(coded, head):
    folds, entries = make_folds(coded, CLASSES if coded else 1), mixed_entries(coded)
    assert_match(entries, train(DenseStack, entries, Feed(folds, CPU), head, SCHEDULE), folds)


@pytest.mark.parametrize("at", [1, 4, 11])
def test_a_stack_of_one_equals_its_twin(at):
    folds, entries = make_folds(), [mixed_entries()[at]]
    assert_match(entries, train(DenseStack, entries, Feed(folds, CPU), heads.Softmax(), SCHEDULE), folds)


def test_an_epoch_stays_on_its_device():
    feed = Feed(make_folds(), torch.device("meta"))
    entries = sorted(mixed_entries(), key=lambda entry: DenseStack.rank(entry.architecture))
    session = Session(DenseStack, entries, feed.frame(40), heads.Softmax())
    session.initialise()
    session.rule.begin_epoch(2)
    session.epoch(feed, next(feed.epochs(40, [stream(0), stream(1)])))
    assert session.stack.weights.values.is_meta


@pytest.mark.gpu
@pytest.mark.parametrize("graphs", [False, True])
def test_on_a_gpu_it_equals_its_twins_and_repeats(graphs):
    folds, entries = make_folds(), mixed_entries()
    feed, schedule = Feed(folds, torch.device("cuda")), Regimen(**vars(SCHEDULE) | {"cuda_graphs": graphs})
    first, second = (train(DenseStack, entries, feed, heads.Softmax(), schedule) for _ in range(2))
    assert_match(entries, first, folds)
    assert all(np.array_equal(one.outputs, other.outputs) for one, other in zip(first, second, strict=True))
