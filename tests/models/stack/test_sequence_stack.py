"""Promise 2 for sequences: each member matches the same network trained alone in torch.nn."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from evoflock.models.stack import heads
from evoflock.models.stack.feed import Examples, Feed, Fold
from evoflock.models.stack.layers.dropout import MULTIPLIER
from evoflock.models.stack.network import Frame
from evoflock.models.stack.rules import Update
from evoflock.models.stack.sequence import Recurrent, SequenceStack
from evoflock.models.stack.session import Entry, Session
from evoflock.models.stack.trainer import Regimen, train
from evoflock.search.seeds import stream

CPU = torch.device("cpu")
STEPS, CHANNELS, CODES = 7, 3, 6


def make_folds(coded):
    random = np.random.default_rng(0)

    def examples(rows):
        if not coded:
            return Examples(random.normal(size=(rows, STEPS, CHANNELS)), random.normal(size=(rows, 1)))
        lengths = random.geometric(0.35, (rows, 1))
        codes = random.integers(1, CODES, (rows, STEPS)) * (np.arange(STEPS) < lengths)
        return Examples(codes, random.normal(size=(rows, 2)))

    shape = 2 + CODES * CHANNELS if coded else STEPS * CHANNELS + 2
    return [Fold(examples(train), examples(valid), random.normal(size=shape)) for train, valid in ((50, 20), (45, 19))]


class Peephole(nn.Module):
    """One direction of Gers and Schmidhuber's LSTM, which torch.nn lacks, on one sequence at a time."""

    def __init__(self, matrix, peepholes):
        super().__init__()
        self.matrix, self.peepholes = nn.Parameter(matrix.clone()), nn.Parameter(peepholes[..., 0].clone())

    def forward(self, sequence):
        h = c = torch.zeros(self.peepholes.shape[1])
        states = []
        for x in sequence:
            g, i, f, o = (self.matrix @ torch.cat([h, x, torch.ones(1)])).chunk(4)
            c = (f + self.peepholes[1] * c).sigmoid() * c + (i + self.peepholes[0] * c).sigmoid() * g.tanh()
            states.append(h := (o + self.peepholes[2] * c).sigmoid() * c.tanh())
        return torch.stack(states)


def stock_lstm(matrices, units):
    lstm = nn.LSTM(matrices.shape[2] - units - 1, units, batch_first=True, bidirectional=len(matrices) == 2)
    state = {}
    for suffix, matrix in zip(["_l0", "_l0_reverse"], matrices, strict=False):
        g, i, f, o = matrix.chunk(4)
        hh, ih, bias = torch.cat([i, f, g, o]).tensor_split([units, -1], dim=1)
        parts = {"weight_hh": hh, "weight_ih": ih, "bias_ih": bias[:, 0], "bias_hh": 0 * bias[:, 0]}
        state |= {name + suffix: value for name, value in parts.items()}
        getattr(lstm, f"bias_hh{suffix}").requires_grad_(False)
    lstm.load_state_dict(state)
    return lstm


class Alone(nn.Module):
    """A member rebuilt from torch.nn parts, with the stack's initial weights and dropout masks."""

    def __init__(self, entry, fold, frame):
        super().__init__()
        self.shape = shape = entry.architecture
        lone = SequenceStack([shape], frame)
        lone.initialise([stream(*entry.key, f) for f in range(frame.copies)])
        named, self.noise, self.constants = lone.named(fold), lone.noise.named(fold), frame.constants[fold]
        self.convolutions = nn.Sequential()
        for layer in range(len(shape.filters)):
            weight = named[f"conv.{layer}.weight"].permute(1, 2, 0)
            convolution = nn.Conv1d(weight.shape[1], weight.shape[0], shape.kernel)
            convolution.load_state_dict({"weight": weight, "bias": named[f"conv.{layer}.bias"]})
            self.convolutions.extend([nn.ZeroPad1d((shape.kernel - 1, 0)), convolution, nn.ReLU()])
        if shape.peepholes:
            self.cells = nn.ModuleList(map(Peephole, named["lstm.weight"], named["lstm.peepholes"]))
        elif shape.units:
            self.lstm = stock_lstm(named["lstm.weight"], shape.units)
        self.output = nn.Linear(*named["output.weight"].shape[::-1])
        self.output.load_state_dict({"weight": named["output.weight"], "bias": named["output.bias"]})
        self.skip = nn.Parameter(torch.zeros(STEPS * CHANNELS))

    def states(self, x, lengths):
        if self.shape.units and not self.shape.peepholes:
            packed = pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
            x = pad_packed_sequence(self.lstm(packed)[0], batch_first=True)[0]
        rows = [row[:length] for row, length in zip(x, lengths, strict=True)]
        if self.shape.peepholes:
            return [torch.cat([self.cells[0](r), *(c(r.flip(0)).flip(0) for c in self.cells[1:])], 1) for r in rows]
        return rows

    def pool(self, states):
        if self.shape.pooling == "last":
            onward = self.shape.units or states.shape[1]
            return torch.cat([states[-1, :onward], states[0, onward:]])
        return {"max": states.amax(0), "mean": states.mean(0), "all": states.flatten()}[self.shape.pooling]

    def forward(self, inputs):
        coded = inputs.ndim == 2
        x = self.constants[2:].view(CODES, CHANNELS)[inputs] if coded else inputs
        lengths = (inputs != 0).sum(1) if coded else torch.full((len(x),), STEPS)
        pooled = torch.stack([self.pool(states) for states in self.states(self.convolutions(x.mT).mT, lengths)])
        if self.training:
            rate = self.shape.dropout
            pooled = pooled * (rate <= self.noise["pooled"].mul_(MULTIPLIER).T / 2**32 + 0.5) / (1 - rate)
        if not self.shape.skip:
            return self.output(pooled) + coded * self.constants[: self.output.out_features]
        window, (intercept, unit) = inputs.flatten(1), self.constants[-2:]
        learnt = self.output(pooled)[:, 0] + window @ self.skip / len(self.skip)
        return (window @ self.constants[:-2] + intercept + unit * learnt)[:, None]


def train_alone(entry, feed, fold, schedule, epochs):
    frame = Frame(feed.inputs, feed.outputs, feed.folds, schedule.batch_size, CPU, feed.constants)
    network, update = Alone(entry, fold, frame), entry.update
    # Plain descent shows a gradient of the wrong size, which Adam would hide.
    kind = torch.optim.SGD if update.optimizer == "sgd" else torch.optim.AdamW
    optimiser = kind(network.parameters(), update.lr, weight_decay=update.weight_decay)
    orders = feed.epochs(frame.batch, [stream(*schedule.key, f) for f in range(feed.folds)])
    for _ in range(epochs):
        for index in next(orders):
            rows = feed.rows(index, 1)
            optimiser.zero_grad()
            (network(rows.inputs[fold]) - rows.targets[fold].T).square().sum(1).mean().backward()
            optimiser.step()
    return network.eval()(feed.valid.inputs[fold]).detach().numpy().T


def entries_of(shape, optimizer="sgd"):
    rate = 0.1 if optimizer == "sgd" else 0.01
    return [Entry((i,), replace(shape, dropout=0.3 * i), Update(optimizer, rate * (1 + i), 0.01)) for i in range(2)]


def assert_match(entries, results, feed, schedule):
    for fold, (entry, result) in enumerate(zip(entries, results, strict=True)):
        expected = train_alone(entry, feed, fold, schedule, result.best_epoch)
        np.testing.assert_allclose(result.outputs[fold], expected, atol=2e-4, rtol=1e-4)


NUMBERS = [
    Recurrent(units=5),
    Recurrent((4, 6), 3, 5, skip=True),
    Recurrent((4,), 2, 3, directions=2, pooling="mean"),
    Recurrent((4, 2), 9, 0, pooling="all"),
    Recurrent(units=3, peepholes=True, pooling="max"),
]
CODED = [
    Recurrent(units=5, directions=2, pooling="max"),
    Recurrent(units=5, directions=2, pooling="last"),
    Recurrent((4,), 3, 3, directions=2, pooling="mean"),
    Recurrent((4,), 1, 0, pooling="max"),
    Recurrent(units=0, pooling="mean"),
    Recurrent(units=3, directions=2, peepholes=True),
]
CASES = [(shape, False) for shape in NUMBERS] + [(replace(shape, dimensions=CHANNELS), True) for shape in CODED]


@pytest.mark.parametrize(("shape", "coded"), CASES)
def test_a_stack_equals_its_members(shape, coded):
    feed, entries, schedule = Feed(make_folds(coded), CPU), entries_of(shape), Regimen(2, 27, (1,))
    assert_match(entries, train(SequenceStack, entries, feed, heads.Squared(), schedule), feed, schedule)


@pytest.mark.parametrize("coded", [False, True])
def test_a_member_that_diverges_leaves_the_others_unharmed(coded):
    feed, schedule = Feed(make_folds(coded), CPU), Regimen(4, 27, (1,))
    entries = entries_of(Recurrent((4,), 2, 3, 2, pooling="max", skip=not coded, dimensions=CHANNELS * coded), "adam")
    wild = replace(entries[1], key=(9,), update=Update("adam", 1e30))
    results = train(SequenceStack, [entries[0], wild, entries[1]], feed, heads.Squared(), schedule)
    assert [result.status for result in results] == ["complete", "diverged", "complete"]
    assert_match(entries, results[::2], feed, schedule)


@pytest.mark.parametrize(("shape", "coded"), CASES)
def test_an_epoch_stays_on_its_device_and_reads_nothing_back(shape, coded):
    meta = torch.device("meta")
    feed = Feed(make_folds(coded), meta)
    frame = Frame(feed.inputs, feed.outputs, 2, 45, meta, feed.constants)
    session = Session(SequenceStack, entries_of(shape), frame, heads.Squared())
    session.epoch(feed, next(feed.epochs(45, [stream(0), stream(1)])))
    assert session.stack.grads.is_meta


@pytest.mark.gpu
@pytest.mark.parametrize(("shape", "coded"), CASES)
def test_a_gpu_agrees_with_torch_nn_on_the_cpu(shape, coded):
    folds, entries, schedule = make_folds(coded), entries_of(shape), Regimen(2, 27, (1,))
    results = train(SequenceStack, entries, Feed(folds, torch.device("cuda")), heads.Squared(), schedule)
    assert_match(entries, results, Feed(folds, CPU), schedule)
