"""A user's own modules on tensors, 16 learning rates at a time, against their plain loop on the same core."""

import torch
from torch import nn
from torch.nn import functional

import evoflock as ef
from benchmarks.harness import Row, Side, alone, search_seconds, seconds

MEMBERS, EPOCHS, BATCH, ROWS = 16, 8, 32, 1024


def _convolutions(channels, *filters, side):
    layers = []
    for before, after in zip((channels, *filters), filters, strict=False):
        layers += [nn.Conv2d(before, after, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(filters[-1] * (side >> len(filters)) ** 2, 10))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.out = nn.LSTM(4, 32, batch_first=True), nn.Linear(32, 10)

    def forward(self, steps):
        return self.out(self.cell(steps)[0][:, -1])


class Attending(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.out = nn.TransformerEncoderLayer(32, 4, 64, 0.0, batch_first=True), nn.Linear(32, 10)

    def forward(self, steps):
        return self.out(self.layer(steps).mean(dim=1))


def _perceptron(inputs, *widths):
    layers = []
    for before, after in zip((inputs, *widths), widths, strict=False):
        layers += [nn.Linear(before, after), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(widths[-1], 10))


MODULES = {
    "MLP 20-32-16": ((20,), lambda: _perceptron(20, 32, 16)),
    "MLP 256-512-256": ((256,), lambda: _perceptron(256, 512, 256)),
    "CNN of 8 and 16 filters, 8×8": ((1, 8, 8), lambda: _convolutions(1, 8, 16, side=8)),
    "CNN of 16 and 32 filters, 3×32×32": ((3, 32, 32), lambda: _convolutions(3, 16, 32, side=32)),
    "LSTM of 32 units, 20 steps": ((20, 4), Recurrent),
    "Transformer layer of 32, 16 steps": ((16, 32), Attending),
}


SLOW = ("MLP 256-512-256", "CNN of 16 and 32 filters, 3×32×32")
"""Of these only 4 are trained, to save time. Each fills a stack by itself."""


def _data(row):
    random = torch.Generator().manual_seed(0)
    return [
        (torch.randn(rows, *row, generator=random), torch.randint(10, (rows,), generator=random))
        for rows in (ROWS, ROWS // 4)
    ]


def ours(name):
    row, make = MODULES[name]
    settings = {"model": lambda params: make(), "data": ef.Tensors(*_data(row)), "space": {"batch_size": BATCH}}
    members = 4 if name in SLOW else MEMBERS
    settings["strategy"] = {"name": "random", "population": members, "pruning": False}
    search_seconds(**settings, budget=1, training={"epochs": 1, "stack": 1})
    return members / search_seconds(**settings, budget=members, training={"epochs": EPOCHS, "patience": 0})


def loop(name):
    row, make = MODULES[name]
    (inputs, targets), validation = _data(row)

    def train(epochs):
        module = make()
        optimizer = torch.optim.AdamW(module.parameters(), fused=True)
        for _ in range(epochs):
            module.train()
            for batch in torch.randperm(ROWS).split(BATCH):
                optimizer.zero_grad()
                functional.cross_entropy(module(inputs[batch]), targets[batch]).backward()
                optimizer.step()
            with torch.no_grad():
                functional.cross_entropy(module.eval()(validation[0]), validation[1]).item()

    train(1)
    return 4 / seconds(lambda: [train(EPOCHS) for _ in range(4)])


def in_turn(name):
    """The better of two turns for each side."""
    turns = [(ours(name), loop(name)) for _ in range(2)]
    return [max(side) for side in zip(*turns, strict=True)]


def rows():
    for name in MODULES:
        mine, theirs = map(Side, alone(in_turn, name).value)
        yield Row(name, "networks/s", mine, {"torch.nn loop": theirs})
