"""The two networks for sequences in plain torch.nn."""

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
