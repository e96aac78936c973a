"""DEAP's usual loop and EvoTorch's genetic algorithm. Each gives its evaluations a second."""

import logging
import random
import time

import numpy as np


def deap_rate(x, y, hidden, population, generations):
    """`eaSimple`, with one network at a time scored in NumPy."""
    from deap import algorithms, base, creator, tools

    inputs = x.shape[1]

    def error(genes):
        w = np.asarray(genes)
        first, rest = w[: inputs * hidden].reshape(inputs, hidden), w[inputs * hidden :]
        return (np.mean((np.tanh(x @ first + rest[:hidden]) @ rest[hidden:-1] + rest[-1] - y) ** 2),)

    creator.create("Fitness", base.Fitness, weights=(-1.0,))
    creator.create("Individual", list, fitness=creator.Fitness)
    toolbox = base.Toolbox()
    toolbox.register("evaluate", error)
    toolbox.register("mate", tools.cxBlend, alpha=0.4)
    toolbox.register("mutate", tools.mutGaussian, mu=0, sigma=0.1, indpb=0.02)
    toolbox.register("select", tools.selTournament, tournsize=3)
    size = (inputs + 2) * hidden + 1
    everyone = [creator.Individual(random.uniform(-1, 1) for _ in range(size)) for _ in range(population)]
    began = time.perf_counter()
    _, logbook = algorithms.eaSimple(everyone, toolbox, 0.9, 0.2, generations, verbose=False)
    return sum(logbook.select("nevals")) / (time.perf_counter() - began)


def evotorch_rate(fitness, size, population, seconds):
    """`fitness` scores the rows of an array. Parents are not scored again."""
    import torch
    from evotorch import Problem, operators
    from evotorch.algorithms import GeneticAlgorithm

    logging.getLogger("evotorch").setLevel(logging.ERROR)
    evaluations = 0

    def batched(rows):
        nonlocal evaluations
        evaluations += len(rows)
        return torch.as_tensor(fitness(rows.numpy()), dtype=torch.float32)

    problem = Problem("min", batched, solution_length=size, bounds=(-1, 1), vectorized=True)
    variation = [
        operators.SimulatedBinaryCrossOver(problem, tournament_size=4, cross_over_rate=1.0, eta=8),
        operators.GaussianMutation(problem, stdev=0.03),
    ]
    searcher = GeneticAlgorithm(problem, popsize=population, operators=variation, re_evaluate=False)
    began = time.perf_counter()
    while time.perf_counter() < began + seconds:
        searcher.step()
    return evaluations / (time.perf_counter() - began)
