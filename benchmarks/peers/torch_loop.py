"""Plain torch.nn: one network at a time, from tensors in memory, with fused Adam."""

from itertools import islice

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, train_test_split
from torch import nn

from benchmarks.peers.epochs import trained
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


def cross_validate(folds, epochs, widths, lr):
    scores = []
    for x, y, valid_x, valid_y in folds:
        model = network(x.shape[1], widths)
        optimiser = torch.optim.Adam(model.parameters(), lr, fused=True)
        for _ in islice(trained(model, optimiser, nn.functional.binary_cross_entropy_with_logits, x, y, 32), epochs):
            with torch.no_grad():
                outputs = model(valid_x)
        scores.append(roc_auc_score(valid_y, outputs))
    return float(np.mean(scores))
