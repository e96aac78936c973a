"""Evolving a 10-12-1 network on 442 rows with a population of 200, and descending from many starts."""

import tempfile

from benchmarks.harness import Row, alone, prepared, search_seconds, seconds, table

FRAME = table(737, 10, regression=True)
"""442 rows are left for fitness once the test and validation rows are set aside."""
NETWORK = {"model": "bp", "search": "weights", "data": FRAME, "target": "y", "space": {"width": 12, "l2": 0.0}}
DESCENT_EPOCHS = 300


def ours(budget, **strategy):
    strategy = {"name": "iga", "population": 200} | strategy
    return budget / search_seconds(**NETWORK, budget=budget, strategy=strategy, training={"epochs": 1})


def _inner_rows():
    return FRAME.drop(columns="y").to_numpy()[:442], FRAME["y"].to_numpy()[:442]


def deap():
    from benchmarks.peers.evolvers import deap_rate

    return deap_rate(*_inner_rows(), hidden=12, population=200, generations=60)


def evotorch():
    """EvoTorch is given our own batched fitness."""
    import numpy as np

    from benchmarks.peers.evolvers import evotorch_rate
    from evoflock.search.results import Batch

    objective = prepared(**NETWORK).plan.objective

    def fitness(rows):
        return objective.evaluate(Batch(np.arange(len(rows)), rows)).scores[:, 0]

    return evotorch_rate(fitness, objective.space.size, population=200, seconds=3)


def on_actors(actors):
    """Four islands on Ray actors that are already up."""
    from contextlib import closing

    from evoflock.cluster.ray.actors import Actors
    from evoflock.search.loop.drive import drive
    from evoflock.search.loop.start import search
    from evoflock.search.store.folder import RunFolder

    def search_once(executor, budget):
        strategy = {"name": "iga", "population": 200, "islands": 4}
        plan = prepared(**NETWORK, budget=budget, strategy=strategy).plan
        with tempfile.TemporaryDirectory() as path:
            return seconds(drive, executor, [search(plan, RunFolder(path), lambda tally: None)])

    with closing(Actors(actors)) as executor:
        executor.wait_for_workers(actors)
        search_once(executor, 100_000)
        return 800_000 / search_once(executor, 800_000)


def ours_descents():
    """Every start is given all its epochs: a tolerance of 0 stops none that is still falling."""
    import evoflock as ef

    with tempfile.TemporaryDirectory() as path:
        run = ef.run(
            **NETWORK | {"space": {"width": 12, "l2": 0.0, "optimizer": "adam", "lr": 0.01, "batch_size": 0}},
            strategy={"name": "restart", "recurrences": 0},
            training={"descent_epochs": DESCENT_EPOCHS, "descent_tolerance": 0.0, "epochs": 1},
            budget=256,
            workers=1,
            device="cpu",
            out=path,
            quiet=True,
        )
        return (run.result["passes"] - 256) / DESCENT_EPOCHS / run.result["seconds"]["search"]


def loop_descents():
    import torch
    from torch import nn

    x, y = (torch.tensor(part, dtype=torch.float32) for part in _inner_rows())

    def descend():
        model = nn.Sequential(nn.Linear(10, 12), nn.Tanh(), nn.Linear(12, 1))
        optimiser = torch.optim.Adam(model.parameters(), 0.01, fused=True)
        for _ in range(DESCENT_EPOCHS):
            optimiser.zero_grad()
            nn.functional.mse_loss(model(x)[:, 0], y).backward()
            optimiser.step()

    descend()
    return 32 / seconds(lambda: [descend() for _ in range(32)])


def rows():
    peers = {"DEAP": alone(deap), "EvoTorch on our fitness": alone(evotorch)}
    yield Row("`iga` on weights, one core", "evaluations/s", alone(ours, 400_000), peers)
    yield Row("256 descents, one core", "descents/s", alone(ours_descents), {"torch.nn loop": alone(loop_descents)})
    one = alone(on_actors, 1, cores=2)
    yield Row("Four islands on two actors", "evaluations/s", alone(on_actors, 2, cores=2), {"one actor": one})
