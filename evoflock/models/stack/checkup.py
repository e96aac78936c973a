"""Trains small stacks on a device, to see whether it gives the CPU's results."""

import numpy as np
import torch

from evoflock.models.stack import heads
from evoflock.models.stack.dense import Dense, DenseStack
from evoflock.models.stack.feed import Examples, Feed, Fold
from evoflock.models.stack.layers.embedding import Embedding
from evoflock.models.stack.network import Columns
from evoflock.models.stack.rules import Update
from evoflock.models.stack.sequence import Recurrent, SequenceStack
from evoflock.models.stack.trainer import Entry, Regimen, train
from evoflock.search.space.base import Array

TOLERANCE = 2e-3
_DENSE = [Dense((16, 8), "tanh", batch_norm=True), Dense((12,), "silu", False, (0.1,), Embedding(4, gain_speed=2))]
_STACKS = (
    (DenseStack, _DENSE, (6,), Columns(numbers=6)),
    (SequenceStack, [Recurrent(filters=(4,), units=8)] * 2, (5, 2), Columns()),
)


def _outputs(device: str, cuda_graphs: bool) -> Array:
    outputs = []
    for kind, architectures, row, columns in _STACKS:
        inputs = np.random.default_rng(0).normal(size=(128, *row))
        examples = Examples(inputs, inputs.reshape(128, -1)[:, -1:])
        feed = Feed([Fold(examples, examples, None, columns)] * 2, torch.device(device))
        entries = [Entry((at,), each, Update(lr=0.003 * (1 + at))) for at, each in enumerate(architectures)]
        trained = train(kind, entries, feed, heads.Squared(), Regimen(3, 32, (0,), cuda_graphs=cuda_graphs))
        outputs += [each.outputs for each in trained]
    return np.array(outputs)


def check_stacks(device: str, cuda_graphs: bool = False) -> str:
    """What was found. Raises if the device does not repeat itself, or differs from the CPU."""
    first, second = (_outputs(device, cuda_graphs) for _ in range(2))
    if not np.array_equal(first, second):
        raise ArithmeticError("Two trainings from one seed gave different results.")
    if device == "cpu":
        return "dense and recurrent stacks repeat bit for bit"
    if not (gap := float(np.abs(first - _outputs("cpu", False)).max())) < TOLERANCE:
        raise ArithmeticError(f"A stack's outputs differ from the CPU's by {gap:.2g}.")
    return f"dense and recurrent stacks repeat bit for bit, and are within {gap:.0e} of the CPU's"
