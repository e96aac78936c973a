"""Plain torch.nn for sequences: one network at a time, from tensors in memory, with fused Adam."""

import numpy as np
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence


class Forecaster(nn.Module):
    """The network of cnn-lstm. `linear` holds the weights, intercept and error of the model that its skip starts at."""

    def __init__(self, channels, units, filters=0, kernel=3, linear=None):
        super().__init__()
        self.convolution = nn.Conv1d(channels, filters, kernel, padding=kernel - 1) if filters else None
        self.lstm, self.output = nn.LSTM(filters or channels, units, batch_first=True), nn.Linear(units, 1)
        self.linear = linear
        self.skip = None if linear is None else nn.Parameter(torch.zeros(len(linear) - 2, 1))

    def forward(self, windows):
        x = windows if self.convolution is None else self.convolution(windows.mT)[..., : windows.shape[1]].relu().mT
        outputs = self.output(self.lstm(x)[0][:, -1])
        if self.linear is None:
            return outputs
        weights, intercept, unit = self.linear[:-2, None], self.linear[-2], self.linear[-1]
        return windows.flatten(1) @ (weights + unit / len(weights) * self.skip) + intercept + unit * outputs


class Histories(nn.Module):
    """The network of doc2vec-bilstm, on rows of codes with zeros after their end."""

    def __init__(self, vectors, units, dropout, labels):
        super().__init__()
        self.embedding = nn.Embedding.from_pretrained(vectors)
        self.lstm = nn.LSTM(vectors.shape[1], units, batch_first=True, bidirectional=True)
        self.output = nn.Sequential(nn.Dropout(dropout), nn.Linear(2 * units, labels))

    def forward(self, codes):
        packed = pack_padded_sequence(self.embedding(codes), (codes != 0).sum(1), True, enforce_sorted=False)
        return self.output(pad_packed_sequence(self.lstm(packed)[0], padding_value=-1.0)[0].amax(0))


def epochs_of(network, x, y, lr, weight_decay=0.0, batch=32):
    """Yields the network after each epoch."""
    optimiser = torch.optim.AdamW(network.parameters(), lr, weight_decay=weight_decay, fused=True)
    while True:
        for rows in torch.randperm(len(x)).split(batch):
            optimiser.zero_grad()
            nn.functional.mse_loss(network(x[rows]), y[rows]).backward()
            optimiser.step()
        yield network


def folds_of(series, window, count):
    """The same folds, scaling and linear start as ours. Fitting them is not timed."""
    folds = []
    for split in series.splits(series.development, count, ()):
        encoder = series.encoder(split.train, window)
        parts = [
            part for rows in split for part in (encoder.inputs(series.raw(rows)), encoder.scale(series.truth[rows]))
        ]
        tensors = [torch.tensor(part, dtype=torch.float32) for part in (*parts, encoder.linear)]
        folds.append((*tensors, encoder.target_spread[0]))
    return folds


def cross_validate(folds, epochs, patience, lr, weight_decay, **layers):
    """The RMSE at the best epoch. The folds stop together, as ours do."""
    runs = [epochs_of(Forecaster(1, linear=fold[4], **layers), *fold[:2], lr, weight_decay) for fold in folds]
    curve = []
    while len(curve) < epochs and (not curve or len(curve) - 1 - np.argmin(curve) < patience):
        networks = [next(run) for run in runs]
        with torch.no_grad():
            errors = [(network(fold[2]) - fold[3]) * fold[5] for network, fold in zip(networks, folds, strict=True)]
        curve.append(torch.cat(errors).square().mean().sqrt().item())
    return min(curve)
