"""A user's module on their own tensors, against the same training in plain torch."""

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.nn import functional
from torch.utils.data import TensorDataset

import evoflock as ef
from tests import support

PIXELS, DIGITS = load_digits(return_X_y=True)
IMAGES, DIGITS = PIXELS[:600].reshape(-1, 1, 8, 8) / 16, DIGITS[:600]


def cnn(params, inputs, outputs):
    filters = params.get("filters", 4)
    layers = nn.Conv2d(inputs[0], filters, 3), nn.BatchNorm2d(filters), nn.ReLU(), nn.Flatten()
    return nn.Sequential(*layers, nn.Linear(36 * filters, outputs))


def accuracy(outputs, targets):
    return (outputs.argmax(dim=1) == targets).float().mean()


@pytest.mark.parametrize("strategy", ["auto", "pbt", "hyperband"])
def test_the_winner_comes_back_as_the_module_that_was_scored(strategy):
    validation, test = (IMAGES[400:500], DIGITS[400:500]), (IMAGES[500:], DIGITS[500:])
    data = ef.Tensors((IMAGES[:400], DIGITS[:400]), validation, test, metric=accuracy)
    settings = {"strategy": {"name": strategy, "population": 4}, "budget": 6 if strategy == "auto" else 24}
    run = support.run(
        model=cnn, data=data, direction="maximize", space={"filters": [4, 6]}, training={"epochs": 4}, **settings
    )
    module = ef.load(run.path, model=cnn).module
    scores = [float(accuracy(module(torch.tensor(x).float()), torch.tensor(y))) for x, y in (validation, test)]
    assert isinstance(module, nn.Sequential)
    assert scores == pytest.approx([run.best_score, run.result["test"]["accuracy"]])
    assert run.result["test_interval"]["accuracy"][0] < scores[1] > 0.7
    assert "100 validation rows" in (run.path / "report.html").read_text()
    assert "accuracy" in support.command_line("show", run.path)


class TwoHeads(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.words, self.size, self.kind = nn.Embedding(9, 4), nn.Linear(4, 6), nn.Linear(4, 3)

    def forward(self, tokens):
        mean = self.words(tokens).mean(dim=1)
        return self.size(mean).view(-1, 2, 3), self.kind(mean)


def both(outputs, targets):
    return functional.huber_loss(outputs[0], targets[0]) + functional.cross_entropy(outputs[1], targets[1])


def both_with_a_branch(outputs, targets):
    return both(outputs, targets) if targets[1].max().item() >= 0 else None


@pytest.mark.parametrize("loss", [both, both_with_a_branch])
def test_tokens_several_targets_and_an_own_loss_and_schedule_train_as_in_torch(loss):
    random = torch.Generator().manual_seed(0)
    tokens, sizes = torch.randint(9, (40, 5), generator=random), 50 * torch.randn(40, 2, 3, generator=random)
    rows = TensorDataset(tokens, sizes, tokens[:, 0] % 3)

    def schedule(epoch):
        return epoch / 2 if epoch < 2 else 0.5**epoch

    data = ef.Tensors(rows, rows, loss=loss, schedule=schedule)
    space = {"lr": [0.05, 0.1], "batch_size": 0, "weight_decay": 0.1}
    run = support.run(model=lambda params: TwoHeads(), data=data, space=space, training={"epochs": 5, "patience": 0})
    twin = TwoHeads()
    optimizer = torch.optim.AdamW(twin.parameters(), run.best_params["lr"], weight_decay=0.1)
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, schedule)
    for _ in range(5):
        optimizer.zero_grad()
        both(twin(tokens), rows.tensors[1:]).backward()
        optimizer.step()
        scheduler.step()
    torch.testing.assert_close(run.module.state_dict(), twin.state_dict(), atol=1e-5, rtol=1e-4)
    assert run.best_score == pytest.approx(both(twin(tokens), rows.tensors[1:]).item(), rel=1e-5)
    assert (run.result["test"], "optimistic" in run.result["notes"][0]) == ({}, True)


class Recurrent(nn.Module):
    def __init__(self, params):
        super().__init__()
        self.cell, self.out = nn.GRU(2, 8, batch_first=True), nn.Linear(8, 1)

    def forward(self, steps):
        return self.out(self.cell(steps)[0][:, -1])[:, 0]


def test_what_cannot_be_stacked_trains_alone_and_says_why():
    steps = np.random.default_rng(0).normal(size=(200, 4, 2))
    run = support.run(model=Recurrent, data=ef.Tensors((steps, steps[:, -1, 0])), budget=2, training={"epochs": 30})
    assert "one at a time" in run.result["notes"][0]
    assert run.result["test"]["loss"] < 0.3


@pytest.mark.parametrize("strategy", ["ga", "aga", "iga"])
def test_its_initial_weights_can_be_evolved(strategy):
    training = {"epochs": 6, "finalists": 2}
    run = support.run(
        model=cnn, data=ef.Tensors((IMAGES, DIGITS)), search="weights", strategy=strategy, budget=300, training=training
    )
    assert run.generations["mean"].min() < run.generations["mean"].iloc[0]
    assert accuracy(run.module(torch.tensor(IMAGES).float()), torch.tensor(DIGITS)) > 0.8


def test_a_resume_needs_the_same_rows_and_loss():
    data, settings = ef.Tensors((IMAGES, DIGITS)), {"model": cnn, "quiet": True, "workers": 1}
    for out, budget in (("part", 2), ("whole", 4)):
        ef.run(data=data, training={"epochs": 2}, strategy={"population": 2}, budget=budget, out=out, **settings)
    with pytest.raises(ef.InputError, match="the data changed"):
        ef.resume("part", data=ef.Tensors((IMAGES * 2, DIGITS)), **settings)
    with pytest.raises(ef.InputError, match="the loss"):
        ef.resume("part", data=ef.Tensors((IMAGES, DIGITS), loss=lambda y, t: y.sum()), **settings)
    ef.resume("part", data=data, budget=4, **settings)
    assert support.trials_of("part") == support.trials_of("whole")


@pytest.mark.parametrize(
    ("given", "settings", "message"),
    [
        ({"train": (IMAGES, DIGITS[1:])}, {}, "as many targets"),
        ({"train": IMAGES}, {}, "a pair"),
        ({"validation": (PIXELS[:9], DIGITS[:9])}, {}, "other shapes"),
        ({"validation": 0.9}, {}, "leave none"),
        ({"metric": accuracy}, {}, "direction"),
        ({"loss": nn.CrossEntropyLoss(reduction="none")}, {}, "one number"),
        ({"loss": lambda outputs: 0}, {}, "fails on 3 rows"),
        ({}, {"training": {"class_weight": "balanced"}}, "does not apply"),
        ({}, {"model": "mlp"}, "your own module"),
    ],
)
def test_bad_input_is_refused_before_any_trial(given, settings, message, tmp_path):
    with pytest.raises(ef.InputError, match=message):
        support.run(**{"model": cnn, "data": ef.Tensors(**{"train": (IMAGES, DIGITS)} | given)} | settings)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "usual", [nn.CrossEntropyLoss(), nn.MSELoss(), nn.CrossEntropyLoss(label_smoothing=0.2)], ids=repr
)
def test_a_usual_loss_trains_as_it_does_through_autograd(usual):
    targets = np.eye(10)[DIGITS] if isinstance(usual, nn.MSELoss) else DIGITS
    settings = {"model": cnn, "budget": 2, "space": {"optimizer": "sgd"}, "training": {"epochs": 2}}
    runs = [
        support.run(data=ef.Tensors((IMAGES, targets), loss=loss), **settings)
        for loss in (usual, lambda *pair: usual(*pair))
    ]
    assert runs[0].best_score == pytest.approx(runs[1].best_score, rel=1e-4)
