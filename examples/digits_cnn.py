"""Tune a small CNN on scikit-learn's digits in three ways. Kill it at any time: run again, it goes on."""

from pathlib import Path

import torch
from sklearn.datasets import load_digits
from torch import nn

import evoflock as ef

EPOCHS = 9
pixels, digits = load_digits(return_X_y=True)
images, digits = torch.tensor(pixels / 16).float().view(-1, 1, 8, 8), torch.tensor(digits)
space = {"filters": ef.Choice([4, 8]), "lr": ef.Float(1e-3, 1e-1, log=True)}


def network(params):
    filters = params["filters"]
    return nn.Sequential(nn.Conv2d(1, filters, 3), nn.ReLU(), nn.Flatten(), nn.Linear(36 * filters, 10))


def accuracy(outputs, targets):
    return (outputs.argmax(dim=1) == targets).float().mean()


def train(params, trial):
    """Your own loop: load the checkpoint if there is one, and save before each report."""
    module, file, done = network(params), trial.dir / "state.pt", 0
    optimizer = torch.optim.Adam(module.parameters())
    if file.exists():
        done, weights, moments = torch.load(file)
        module.load_state_dict(weights)
        optimizer.load_state_dict(moments)
    # After loading, since the checkpoint holds the rate that its parent had.
    optimizer.param_groups[0]["lr"] = params["lr"]
    for epoch in range(done + 1, EPOCHS + 1):
        for batch in torch.randperm(1400).split(128):
            optimizer.zero_grad()
            nn.functional.cross_entropy(module(images[batch]), digits[batch]).backward()
            optimizer.step()
        torch.save((epoch, module.state_dict(), optimizer.state_dict()), file)
        trial.report(epoch, score := accuracy(module(images[1400:]), digits[1400:]).item())
    return score


own_loop = {"objective": train, "space": space}
stacked = {
    "model": network,
    "data": ef.Tensors((images, digits), metric=accuracy),
    "space": space | {"batch_size": 128},
}
WAYS = {
    "pbt": (own_loop, {"strategy": {"name": "pbt", "population": 4, "steps": EPOCHS, "interval": 3}}),
    "hyperband": (own_loop, {"strategy": {"name": "hyperband", "steps": EPOCHS, "rungs": 3}, "budget": 20}),
    "stacked": (stacked, {"strategy": {"population": 4}, "training": {"epochs": EPOCHS}, "budget": 8}),
}

for way, (code, settings) in WAYS.items():
    folder = Path("runs", f"digits-{way}")
    if (folder / "journal.jsonl").exists():
        run = ef.resume(folder, **code)
    else:
        run = ef.run(**code, **settings, direction="maximize", workers=1, out=folder)
    print(way, run.best_params, run.best_score)
print(run.module)
print(f"best: {run.result['test']['accuracy']:.4f}")
