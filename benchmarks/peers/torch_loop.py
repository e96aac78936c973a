"""Plain torch.nn: one network at a time, from tensors in memory, with fused Adam."""

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, train_test_split
from torch import nn

from benchmarks.peers.plain import perceptron
from evoflock.models.stack.dense import Dense


def folds_of(frame, count):
    """Standardised (x, y, valid x, valid y) for each fold, after a fifth is set aside for testing."""
    frame, _ = train_test_split(frame, test_size=0.2, stratify=frame["y"], random_state=0)
    x, y = frame.drop(columns="y").to_numpy(np.float32), frame[["y"]].to_numpy(np.float32)
    folds = []
    for train, valid in StratifiedKFold(count, shuffle=True, random_state=0).split(x, y[:, 0]):
        scaled = (x - x[train].mean(0)) / x[train].std(0)
        folds.append(tuple(torch.tensor(part) for part in (scaled[train], y[train], scaled[valid], y[valid])))
    return folds


def network(inputs, widths):
    return perceptron(Dense(tuple(widths), batch_norm=True), inputs)


def epochs_of(model, fold, lr, weight_decay=0.0, batch=32):
    """Yields the validation outputs after each epoch."""
    x, y, valid_x, _ = fold
    optimiser = torch.optim.AdamW(model.parameters(), lr, weight_decay=weight_decay, fused=True)
    while True:
        model.train()
        for rows in torch.randperm(len(x)).split(batch):
            if len(rows) > 1:
                optimiser.zero_grad()
                nn.functional.binary_cross_entropy_with_logits(model(x[rows]), y[rows]).backward()
                optimiser.step()
        with torch.no_grad():
            outputs = model.eval()(valid_x)
        yield outputs


def cross_validate(folds, epochs, widths, lr):
    scores = []
    for fold in folds:
        training = epochs_of(network(fold[0].shape[1], widths), fold, lr)
        for _ in range(epochs):
            outputs = next(training)
        scores.append(roc_auc_score(fold[3], outputs))
    return float(np.mean(scores))
