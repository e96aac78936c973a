"""Run a DEAP toolbox on four islands."""

import numpy as np
from deap import base, tools

import evoflock as ef

toolbox = base.Toolbox()
toolbox.register("select", tools.selTournament, tournsize=3)
toolbox.register("mate", tools.cxTwoPoint)
toolbox.register("mutate", tools.mutGaussian, mu=0, sigma=0.7, indpb=0.3)


def rastrigin(rows):
    return (rows**2 + 10 - 10 * np.cos(2 * np.pi * rows)).sum(axis=1)


strategy = {"name": toolbox, "islands": 4, "migrate_every": 10}
run = ef.minimize(rastrigin, ef.Vector(5, -5.12, 5.12), batch=True, strategy=strategy, budget=20_000)
print(run.logbook.select("best")[-4:])
print(f"best: {run.best_score:.4f}")
