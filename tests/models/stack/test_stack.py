"""Promise 2: each member of a stack matches the same network trained alone in torch.nn."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.optimize import least_squares
from torch import nn

from evoflock.models.stack import heads
from evoflock.models.stack.dense import Dense, DenseStack
from evoflock.models.stack.feed import Examples, Feed, Fold
from evoflock.models.stack.layers.activations import ACTIVATIONS
from evoflock.models.stack.layers.dropout import MULTIPLIER, dropout_mask
from evoflock.models.stack.network import Frame
from evoflock.models.stack.rules import AdamMoments, Update, adam_step
from evoflock.models.stack.session import Entry, Session
from evoflock.models.stack.trainer import Regimen, train
from evoflock.search.pruning import Cutoffs
from evoflock.search.seeds import stream

CPU = torch.device("cpu")
FUNCTIONS = {
    "relu": torch.relu,
    "leaky_relu": nn.functional.leaky_relu,
    "elu": nn.functional.elu,
    "gelu": nn.functional.gelu,
    "silu": nn.functional.silu,
    "tanh": torch.tanh,
    "logistic": torch.sigmoid,
    "arctan": torch.atan,
}


def make_folds(sizes=((70, 20), (71, 19)), features=5, weighted=False):
    random = np.random.default_rng(0)

    def examples(rows):
        x = random.normal(size=(rows, features)).astype(np.float32)
        y = (x[:, :1] + 0.5 * random.normal(size=(rows, 1)) > 0).astype(np.float32)
        return Examples(x, y, 1 + y[:, 0] if weighted else None)

    return [Fold(examples(train), examples(valid)) for train, valid in sizes]


class Alone(nn.Module):
    """A member rebuilt from torch.nn parts, with the stack's initial weights and dropout masks."""

    def __init__(self, architecture, entry, fold, frame):
        super().__init__()
        lone = DenseStack([architecture], frame)
        lone.initialise([stream(*entry.key, f) for f in range(frame.copies)])
        named, self.noise = lone.named(fold), lone.noise.named(fold)
        self.architecture = architecture
        self.linears, self.norms = nn.ModuleList(), nn.ModuleList()
        for name in [*(f"hidden.{i}" for i in range(len(architecture.widths))), "output"]:
            weight, bias = named[f"{name}.weight"], named.get(f"{name}.bias")
            linear = nn.Linear(*weight.shape[::-1], bias=bias is not None)
            linear.load_state_dict({"weight": weight} | ({} if bias is None else {"bias": bias}))
            self.linears.append(linear)
            self.norms.append(nn.BatchNorm1d(len(weight)) if bias is None else nn.Identity())

    def forward(self, x):
        for depth in range(len(self.architecture.widths)):
            x = FUNCTIONS[self.architecture.activation](self.norms[depth](self.linears[depth](x)))
            if self.training and any(self.architecture.dropout):
                rate, noise = self.architecture.dropout[depth], self.noise[f"hidden.{depth}"]
                x = x * (rate <= noise.mul_(MULTIPLIER).T / 2**32 + 0.5) / (1 - rate)
        return self.linears[-1](x)


def stock_optimiser(update, parameters):
    common = {"lr": update.lr, "weight_decay": update.weight_decay}
    if update.optimizer == "sgd":
        return torch.optim.SGD(parameters, momentum=update.momentum, **common)
    if update.optimizer == "adadelta":
        return torch.optim.Adadelta(parameters, rho=update.rho, **common)
    return torch.optim.AdamW(parameters, **common)


def train_alone(entry, folds, fold, schedule, epochs):
    feed = Feed(folds, CPU)
    frame = Frame(feed.inputs, 1, len(folds), feed.batch(schedule.batch_size), CPU)
    network = Alone(entry.architecture, entry, fold, frame)
    optimiser = stock_optimiser(entry.update, network.parameters())
    randoms = [stream(*schedule.key, f) for f in range(len(folds))]
    x, y, weights = (None if part is None else torch.tensor(part) for part in folds[fold].train)
    offset = sum(feed.train_sizes[:fold])
    for _ in range(epochs):
        for rows in feed.order(frame.batch, randoms)[:, fold] - offset:
            optimiser.zero_grad()
            weight = None if weights is None else weights[rows, None]
            nn.functional.binary_cross_entropy_with_logits(network(x[rows]), y[rows], weight).backward()
            optimiser.step()
    return network.eval()(torch.tensor(folds[fold].valid.inputs)).detach().numpy()[:, 0]


def mixed_entries(optimizer):
    rate = {"adam": 0.004, "sgd": 0.02, "adadelta": 0.5}[optimizer]
    shapes = [(7,), (9, 3), (9, 3), (4, 13, 6), (1, 5), ()]
    return [
        Entry(
            (3, i),
            Dense(widths := shapes[i % 6], activation, i % 3 > 0, (0.1 + i / 50,) * len(widths) * (i % 2)),
            Update(optimizer, rate * (1 + i / 9), 0.01 * (i % 4), momentum=0.2 * (i % 5), rho=0.8 + i / 100),
        )
        for i, activation in enumerate([*ACTIVATIONS, *["relu"] * 9])
    ]


def assert_match(entries, results, folds, schedule):
    for entry, result in zip(entries, results, strict=True):
        for fold in range(len(folds)):
            expected = train_alone(entry, folds, fold, schedule, result.best_epoch)
            np.testing.assert_allclose(result.outputs[fold, 0, : len(expected)], expected, atol=5e-4)


@pytest.mark.parametrize("optimizer", ["adam", "sgd", "adadelta"])
def test_a_mixed_stack_equals_its_members(optimizer):
    folds, entries = make_folds(weighted=optimizer == "sgd"), mixed_entries(optimizer)
    schedule = Regimen(epochs=3, batch_size=27, key=(1,))
    assert_match(entries, train(DenseStack, entries, Feed(folds, CPU), heads.Logistic(), schedule), folds, schedule)


def test_members_are_unharmed_when_stopped_ones_leave_the_stack():
    folds, entries = make_folds(), mixed_entries("adam")
    schedule = Regimen(epochs=6, batch_size=27, key=(1,), patience=2, cutoffs=Cutoffs(1, 3, {1: 0.71, 3: 0.66}))
    results = train(DenseStack, entries, Feed(folds, CPU), heads.Logistic(), schedule)
    assert {1, 3, 6} <= {result.epochs for result in results}
    assert {result.status for result in results} == {"pruned", "complete"}
    assert_match(entries, results, folds, schedule)


def test_a_member_that_diverges_fails_alone():
    folds, schedule = make_folds(), Regimen(epochs=4, batch_size=16, key=(1,))
    entries = [Entry((i,), Dense((8, 8)), Update("sgd", lr)) for i, lr in enumerate([0.05, 1e30, 0.1])]
    results = train(DenseStack, entries, Feed(folds, CPU), heads.Logistic(), schedule)
    assert [result.status for result in results] == ["complete", "diverged", "complete"]
    assert_match(entries[::2], results[::2], folds, schedule)


def test_padding_stays_out_of_the_validation_loss():
    folds = make_folds(sizes=((33, 21), (33, 4)))
    entry = Entry((0,), Dense((6,), batch_norm=True), Update())
    [result] = train(DenseStack, [entry], Feed(folds, CPU), heads.Logistic(), Regimen(2, 32, (0,)))
    outputs = torch.tensor(np.concatenate([result.outputs[0, 0], result.outputs[1, 0, :4]]))
    targets = torch.tensor(np.concatenate([fold.valid.targets[:, 0] for fold in folds]))
    assert result.loss == pytest.approx(nn.functional.binary_cross_entropy_with_logits(outputs, targets).item())


def test_an_epoch_shows_every_row_in_full_batches():
    order = Feed(make_folds(sizes=((33, 5),)), CPU).order(32, [stream(0)])
    assert order.shape == (2, 1, 32)
    assert set(order.ravel()) == set(range(33))


def test_dropout_masks_are_fair_and_independent():
    noise = torch.tensor(stream(0).integers(-(2**31), 2**31, (2, 500), np.int32) | 1)
    mask, drawn = torch.empty(2, 500), []
    calls = dropout_mask(noise, torch.tensor([0.1, 0.5]), mask)
    for _ in range(400):
        for call in calls:
            call()
        drawn.append(mask.numpy().copy())
    masks = np.array(drawn)
    np.testing.assert_allclose((masks == 0).mean(axis=(0, 2)), [0.1, 0.5], atol=0.005)
    np.testing.assert_allclose(masks.mean(axis=(0, 2)), 1, atol=0.01)
    for first, second in [(masks[1:, 1], masks[:-1, 1]), (masks[:, 1, 1:], masks[:, 1, :-1])]:
        assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.01


@pytest.mark.parametrize("name", ["Squared", "SoftplusSquared", "Logistic", "Softmax", "Arctan"])
def test_a_heads_slope_is_the_derivative_of_its_loss(name):
    head, outputs = getattr(heads, name)(), torch.tensor(stream(1).normal(0, 3, (2, 3, 9)))
    targets = nn.functional.one_hot(torch.arange(18).view(2, 9) % 3).mT.double()
    numeric = torch.zeros_like(outputs)
    for k in range(3):
        step = torch.zeros_like(outputs)
        step[:, k] = 1e-6
        numeric[:, k] = (head.loss(outputs + step, targets) - head.loss(outputs - step, targets)).sum(1) / 2e-6
    torch.testing.assert_close(head.slope(outputs, targets), numeric, atol=1e-6, rtol=1e-5)


def test_levenberg_marquardt_ends_where_scipy_finds_nothing_lower():
    random = np.random.default_rng(0)
    x = random.normal(size=(80, 2))
    y = np.c_[np.tanh(x[:, 0] - x[:, 1]), np.tanh(x[:, 1]) + 0.3] + 0.05 * random.normal(size=(80, 2))
    feed, architecture = Feed([Fold(Examples(x, y), Examples(x, y))], CPU), Dense((3,), "tanh")
    entries = [Entry((i,), architecture, Update("lm", l2=1e-3)) for i in range(3)]
    schedule = Regimen(150, 0, (0,), penalised=True, keep_weights=True)
    lone = DenseStack([architecture], Frame((2,), 2, 1, 80, CPU))

    def residuals(v):
        fit = np.tanh(x @ v[:6].reshape(3, 2).T + v[6:9]) @ v[9:15].reshape(2, 3).T + v[15:] - y
        return np.r_[fit.ravel() / 80**0.5, v * (1e-3 / 2) ** 0.5]

    for result in train(DenseStack, entries, feed, heads.Squared(), schedule):
        lone.weights.load(result.weights)
        vector = np.concatenate([part.numpy().ravel() for part in lone.named(0).values()]).astype(float)
        assert result.loss == pytest.approx(np.square(residuals(vector)).sum(), rel=1e-4)
        assert result.loss == pytest.approx(2 * least_squares(residuals, vector, method="lm").cost, rel=1e-3)


@pytest.mark.parametrize("optimizer", ["adam", "sgd", "adadelta"])
def test_an_epoch_stays_on_its_device_and_reads_nothing_back(optimizer):
    meta = torch.device("meta")
    feed = Feed(make_folds(weighted=True), meta)
    entries = sorted(mixed_entries(optimizer), key=lambda entry: DenseStack.rank(entry.architecture))
    session = Session(DenseStack, entries, Frame(feed.inputs, 1, 2, 40, meta), heads.Logistic())
    session.initialise()
    session.epoch(feed, next(feed.epochs(40, [stream(0), stream(1)])))
    assert session.only(np.arange(len(entries)) % 2 == 0).stack.weights.values.is_meta


def test_a_stack_halves_itself_at_rungs_that_have_no_cutoff_yet():
    entries = [Entry((i,), Dense((4,)), Update(lr=1e-3 * (1 + i))) for i in range(8)]
    feed, schedule = Feed(make_folds(), CPU), Regimen(epochs=3, batch_size=27, key=(1,))
    free = train(DenseStack, entries, feed, heads.Logistic(), schedule)
    halved = train(DenseStack, entries, feed, heads.Logistic(), replace(schedule, cutoffs=Cutoffs(2, 2)))
    ranked = np.argsort([min(loss for _, loss in each.curve[:2]) for each in free])
    assert [(halved[at].status, halved[at].epochs) for at in ranked] == [("complete", 3)] * 4 + [("pruned", 2)] * 4


def test_torchs_fused_kernel_still_gives_adams_bare_step():
    """It is private to torch. A change to it must fail here, and not in a user's search."""
    weight = torch.nn.Parameter(torch.zeros(5))
    reference = torch.optim.Adam([weight], lr=1.0, foreach=False)
    moments = AdamMoments(torch.zeros(5), torch.zeros(5), torch.zeros(()))
    direction = torch.full((5,), 7.0)
    for gradient in torch.randn(4, 5, generator=torch.Generator().manual_seed(0)):
        before, weight.grad = weight.detach().clone(), gradient
        reference.step()
        adam_step(direction, gradient, moments, 1.0, 1.0, 0.999)
        torch.testing.assert_close(direction, weight.detach() - before)
