"""Any of the five models in plain torch.nn. evoflock only lends the space, the folds and their encoding."""

import time
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from benchmarks.peers.epochs import trained
from benchmarks.peers.torch_sequences import Forecaster, Histories
from evoflock.models.stack.dense import Dense
from evoflock.search.space.parameters import Choice, Int


class Arctan(nn.Module):
    def forward(self, x):
        return x.atan()


ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh, "logistic": nn.Sigmoid, "arctan": Arctan}


def perceptron(shape, inputs, outputs=1):
    layers = []
    for at, width in enumerate(shape.widths):
        layers += [nn.Linear(inputs, width, bias=not shape.batch_norm), *[nn.BatchNorm1d(width)] * shape.batch_norm]
        layers += [ACTIVATIONS[shape.activation](), *map(nn.Dropout, shape.dropout[at : at + 1])]
        inputs = width
    return nn.Sequential(*layers, nn.Linear(inputs, outputs))


class Fold(NamedTuple):
    x: torch.Tensor
    y: torch.Tensor
    valid_x: torch.Tensor
    valid_y: torch.Tensor
    test_x: torch.Tensor
    constants: torch.Tensor | None


def folds_of(problem, scheme, design):
    data, folds = problem.data, []
    prepared = problem.prepared(scheme, design.encoding)
    for split, encoder in zip(prepared.splits, prepared.encoders, strict=True):
        x, valid_x, test_x = (torch.tensor(encoder.inputs(data.raw(rows))) for rows in (*split, data.test))
        scaled = (encoder.scale(data.truth[rows], encoder.anchors(data.raw(rows))) for rows in split)
        y, valid_y = (torch.tensor(part).float() for part in scaled)
        constants = None if encoder.constants() is None else torch.tensor(encoder.constants())
        folds.append(Fold(x, y, valid_x, valid_y, test_x, constants))
    return folds


def network(shape, fold):
    outputs = fold.y.shape[1]
    if isinstance(shape, Dense):
        return perceptron(shape, fold.x.shape[1], outputs)
    if shape.dimensions:
        return Histories(fold.constants[outputs:].view(-1, shape.dimensions), shape.units, shape.dropout, outputs)
    return Forecaster(fold.x.shape[2], shape.units, *shape.filters, shape.kernel, fold.constants)


def loss_of(task):
    return functional.mse_loss if task.kind == "regression" else functional.binary_cross_entropy_with_logits


def epochs_of(design, fold, loss):
    """Yields the network after each epoch, ready to predict."""
    model, update = network(design.architecture, fold).to(fold.x.device), design.update
    if update.optimizer == "sgd":
        optimiser = torch.optim.SGD(model.parameters(), update.lr, update.momentum, weight_decay=update.l2, fused=True)
    else:
        kind = torch.optim.Adam if update.l2 else torch.optim.AdamW
        optimiser = kind(model.parameters(), update.lr, weight_decay=update.l2 or update.weight_decay, fused=True)
    return trained(model, optimiser, loss, fold.x, fold.y, design.batch_size)


def suggest(trial, space):
    """An Optuna trial's point in a space."""
    point = {}
    for name, each in space.parameters.items():
        if all(point.get(parent) in allowed for parent, allowed in (each.when or {}).items()):
            if isinstance(each, Choice):
                point[name] = trial.suggest_categorical(name, each.options)
            else:
                draw = trial.suggest_int if isinstance(each, Int) else trial.suggest_float
                point[name] = draw(
                    name, each.low, each.high, log=each.log, **({"step": each.step} if each.step else {})
                )
    return point


def optuna_seconds(objective, budget, sample_s=5):
    """A random search without early stopping, projected from its first few seconds. Folds are encoded once."""
    import optuna

    problem, folds, encoding_s = objective.problem, {}, [0.0]
    loss = loss_of(problem.task)

    def score(trial):
        design, losses = problem.model.design(suggest(trial, objective.space)), []
        if design.encoding not in folds:
            began = time.perf_counter()
            folds[design.encoding] = folds_of(problem, "search", design)
            encoding_s.append(time.perf_counter() - began)
        for fold in folds[design.encoding]:
            training = epochs_of(design, fold, loss)
            for _ in range(problem.training.epochs):
                model = next(training)
                with torch.no_grad():
                    losses.append(loss(model(fold.valid_x), fold.valid_y).item())
        return float(np.mean(losses))

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    torch.optim.Adam([torch.zeros(1)])  # The first optimiser imports much of torch.
    began = time.perf_counter()
    study.optimize(score, n_trials=2)
    study.optimize(score, n_trials=budget - 2, timeout=sample_s)
    return sum(encoding_s) + (time.perf_counter() - began - sum(encoding_s)) * budget / len(study.trials)


def evotorch_seconds(objective, budget, population, sample_s=2):
    """EvoTorch's GA on untrained weights, projected likewise. Fitness uses `vmap`, or a loop if that is quicker."""
    from benchmarks.peers.evolvers import evotorch_rate

    [fold] = folds_of(objective.problem, "inner", objective.design)
    model, loss = network(objective.design.architecture, fold).eval(), loss_of(objective.problem.task)
    shapes = {name: tensor.shape for name, tensor in model.named_parameters() if tensor.requires_grad}
    sizes = [shape.numel() for shape in shapes.values()]

    def one(vector):
        tensors = {name: part.view(shapes[name]) for name, part in zip(shapes, vector.split(sizes), strict=True)}
        return loss(torch.func.functional_call(model, tensors, (fold.x,)), fold.y)

    def rate(many):
        fitness = torch.no_grad()(lambda rows: many(torch.tensor(rows)))
        fitness(np.zeros((2, sum(sizes)), np.float32))
        return evotorch_rate(fitness, sum(sizes), population, sample_s)

    ways = [lambda rows: torch.stack([one(row) for row in rows])]
    if isinstance(objective.design.architecture, Dense):
        ways.append(torch.func.vmap(one, chunk_size=max(2, 16_000 // len(fold.x))))
    return budget / max(map(rate, ways))
