"""Tune your own torch.nn module. evoflock stacks, cross-validates, tests and saves it."""

from sklearn.datasets import load_wine
from torch import nn

import evoflock as ef


def network(params, inputs, outputs):
    width = params["width"]
    return nn.Sequential(nn.Linear(inputs, width), nn.LayerNorm(width), nn.GELU(), nn.Linear(width, outputs))


wines = load_wine(as_frame=True).frame
space = {"width": ef.Choice([8, 32]), "lr": ef.Float(1e-3, 1e-1, log=True)}
run = ef.run(model=network, data=wines, target="target", space=space, budget=8, training={"epochs": 20, "folds": 3})
print(ef.load(run.path, model=network).model.predict_proba(wines.head()))
print(f"best: {run.result['test']['accuracy']:.4f}")
