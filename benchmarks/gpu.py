"""Stacks on a GPU, with and without CUDA graphs, against a torch.nn loop on the same card.

It needs neither Ray nor gensim. EVOFLOCK_BENCHMARK_DEVICE=cpu rehearses it without a GPU.
"""

import os

import numpy as np
import torch

from benchmarks.harness import Row, alone, seconds
from benchmarks.peers import plain
from evoflock.models.networks.model import Design
from evoflock.models.stack import heads
from evoflock.models.stack.dense import Dense, DenseStack
from evoflock.models.stack.feed import Examples, Feed, Fold
from evoflock.models.stack.rules import Update
from evoflock.models.stack.sequence import Recurrent, SequenceStack
from evoflock.models.stack.session import Entry
from evoflock.models.stack.trainer import Regimen, train

DEVICE = torch.device(os.environ.get("EVOFLOCK_BENCHMARK_DEVICE", "cuda"))
ROWS, BATCH, EPOCHS, FOLDS = 640, 32, 10, 5
_random = np.random.default_rng(0)
JOBS = {
    "1,280 dense networks of one shape": ((8,), [Dense((16, 32, 8), batch_norm=True)] * 256),
    "160 dense networks of mixed shapes": (
        (8,),
        [Dense(tuple(int(8 * 16**u) for u in _random.random(1 + at % 4)), batch_norm=True) for at in range(32)],
    ),
    "160 CNN-LSTMs of 16 units, 12 steps": ((12, 1), [Recurrent(filters=(8,))] * 32),
}


def _examples(row):
    x = np.random.default_rng(0).normal(size=(ROWS, *row)).astype(np.float32)
    return Examples(x, x.reshape(ROWS, -1)[:, -3:].sum(axis=1, keepdims=True))


def ours(row, shapes, graphs):
    examples, kind = _examples(row), DenseStack if isinstance(shapes[0], Dense) else SequenceStack
    feed = Feed([Fold(examples, examples)] * FOLDS, DEVICE)
    entries = [Entry((at,), shape, Update(lr=1e-3 + 1e-5 * at)) for at, shape in enumerate(shapes)]

    def run(epochs):
        train(kind, entries, feed, heads.Squared(), Regimen(epochs, BATCH, (0,), cuda_graphs=graphs))

    run(1)
    return len(shapes) * FOLDS / seconds(run, EPOCHS)


def loop(row, shapes):
    loss = torch.nn.functional.mse_loss

    def run(shape, epochs):
        training = plain.epochs_of(Design(shape, Update(), BATCH, None), plain.Fold(x, y, x, y, x, None), loss)
        for _ in range(epochs):
            model = next(training)
            with torch.no_grad():
                loss(model(x), y).item()

    x, y = (torch.tensor(part, device=DEVICE) for part in _examples(row)[:2])
    run(shapes[0], 1)
    return 8 / seconds(lambda: [run(shape, EPOCHS) for shape in shapes[:8]])


def rows():
    if DEVICE.type == "cuda" and not torch.cuda.is_available():
        raise SystemExit("The gpu suite needs a CUDA device.")
    card = torch.cuda.get_device_name() if DEVICE.type == "cuda" else "no GPU"
    for job, given in JOBS.items():
        peers = {"torch.nn loop": alone(loop, *given)}
        for graphs in (False, True):
            yield Row(job + ", CUDA graphs" * graphs, "networks/s", alone(ours, *given, graphs), peers, card)
