"""A user's own torch.nn module: 64 small networks of one shape, against their plain loop."""

from benchmarks.harness import Row, alone, search_seconds, seconds
from benchmarks.stack import EPOCHS, FRAME

WIDTHS = (32, 16)


def factory(params, inputs):
    from benchmarks.peers.torch_loop import network

    return network(inputs, WIDTHS)


def ours():
    """16 learning rates on 4 folds."""
    strategy = {"name": "random", "population": 16, "pruning": False}
    training = {"folds": 4, "epochs": EPOCHS, "patience": 0, "finalists": 1}
    return 64 / search_seconds(model=factory, data=FRAME, target="y", budget=16, strategy=strategy, training=training)


def loop():
    from benchmarks.peers import torch_loop

    folds = torch_loop.folds_of(FRAME, 4)
    torch_loop.cross_validate(folds, 1, WIDTHS, 1e-3)
    return 16 / seconds(lambda: [torch_loop.cross_validate(folds, EPOCHS, WIDTHS, 1e-3) for _ in range(4)])


def rows():
    yield Row("64 of a user's modules, one core", "networks/s", alone(ours), {"torch.nn loop": alone(loop)})
