"""Optimisers of named parameters, each at its defaults. Each takes an attempt, a budget and a seed."""

import logging
import math
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import evoflock as ef
from benchmarks.peers.plain import suggest
from evoflock.search.space.named import Named


def ours(attempt, budget, seed, **settings):
    problem = attempt.problem

    def loss(params):
        score = attempt(params)
        return {"score": score, "constraints": problem.constraints(params)} if problem.constraints else score

    direction = ["minimize"] * problem.objectives
    with tempfile.TemporaryDirectory() as out:
        run = ef.minimize(
            loss,
            problem.space,
            direction=direction,
            budget=budget,
            seed=seed,
            workers=1,
            out=out,
            quiet=True,
            **settings,
        )
        return run.best_params


def _study(library, sampler, attempt, budget, **settings):
    problem, space = attempt.problem, Named(attempt.problem.space)
    study = library.create_study(sampler=sampler, directions=["minimize"] * problem.objectives, **settings)

    def loss(trial):
        params = suggest(trial, space)
        if problem.constraints and hasattr(trial, "set_constraint"):
            for at, value in enumerate(problem.constraints(params)):
                trial.set_constraint(str(at), value)
        elif problem.constraints:
            trial.set_constraints({str(at): value for at, value in enumerate(problem.constraints(params))})
        return attempt(params)

    study.optimize(loss, n_trials=budget)


def optuna(attempt, budget, seed, sampler="TPESampler"):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    _study(optuna, getattr(optuna.samplers, sampler)(seed=seed), attempt, budget)


def our_study(attempt, budget, seed):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with tempfile.TemporaryDirectory() as out:
        _study(ef, None, attempt, budget, seed=seed, out=out)


def rustuna(attempt, budget, seed):
    import rustuna

    _study(rustuna, rustuna.samplers.TPESampler(seed=seed), attempt, budget)


def _or_worst(attempt, params):
    """For a peer that takes no constraints or failures: these get the worst score so far. SMAC3 raises on infinity."""
    score = attempt(params)
    if math.isfinite(score) and attempt.problem.is_feasible(params):
        return score
    return max(filter(math.isfinite, attempt.shown), default=1e3)


def nevergrad(attempt, budget, seed):
    import nevergrad as ng

    def parameter(each):
        if isinstance(each, ef.Choice):
            return ng.p.Choice(each.options)
        scalar = (ng.p.Log if each.log else ng.p.Scalar)(lower=each.low, upper=each.high)
        return scalar.set_integer_casting() if isinstance(each, ef.Int) else scalar

    space = Named(attempt.problem.space)
    parameters = ng.p.Dict(**{name: parameter(each) for name, each in space.parameters.items()})
    parameters.random_state = np.random.RandomState(seed)
    optimiser = ng.optimizers.NGOpt(parameters, budget=budget)
    for _ in range(budget):
        candidate = optimiser.ask()
        params = space.complete(candidate.value)
        constraints, score = attempt.problem.constraints, attempt(params)
        optimiser.tell(candidate, score, constraints(params) if constraints else None)


def smac(attempt, budget, seed):
    import ConfigSpace as cs
    from smac import HyperparameterOptimizationFacade, Scenario

    space, configurations = Named(attempt.problem.space), cs.ConfigurationSpace(seed=seed)
    for name, each in space.parameters.items():
        if isinstance(each, ef.Choice):
            configurations.add(cs.Categorical(name, each.options))
        else:
            kind = cs.Integer if isinstance(each, ef.Int) else cs.Float
            configurations.add(kind(name, (each.low, each.high), log=each.log))
        for parent, allowed in (each.when or {}).items():
            configurations.add(cs.InCondition(configurations[name], configurations[parent], list(allowed)))

    def loss(config, seed=0):
        return _or_worst(attempt, {name: np.asarray(value).item() for name, value in config.items()})

    with tempfile.TemporaryDirectory() as out:
        exact = not attempt.problem.noise
        scenario = Scenario(configurations, deterministic=exact, n_trials=budget, seed=seed, output_directory=Path(out))
        HyperparameterOptimizationFacade(scenario, loss, logging_level=logging.CRITICAL).optimize()


def hebo(attempt, budget, seed):
    import torch
    from hebo.design_space.design_space import DesignSpace
    from hebo.optimizers.hebo import HEBO

    def parameter(name, each):
        if isinstance(each, ef.Choice):
            return {"name": name, "type": "cat", "categories": each.options}
        kinds = ("int", "pow_int") if isinstance(each, ef.Int) else ("num", "pow")
        return {"name": name, "type": kinds[each.log], "lb": each.low, "ub": each.high}

    np.random.seed(seed)
    torch.manual_seed(seed)
    space = Named(attempt.problem.space)
    optimiser = HEBO(DesignSpace().parse([parameter(*pair) for pair in space.parameters.items()]), scramble_seed=seed)
    for _ in range(budget):
        row = optimiser.suggest()
        optimiser.observe(row, np.array([[_or_worst(attempt, space.complete(row.to_dict("records")[0]))]]))


TUNERS = {
    "auto": ours,
    "auto, batches of 16": partial(ours, strategy={"population": 16, "ahead": 0}),
    "auto, one at a time": partial(ours, strategy={"population": 1, "ahead": 0}),
    "auto, noisy": partial(ours, noisy=True),
    "create_study": our_study,
    "tpe": partial(ours, strategy="tpe"),
    "tpe, one at a time": partial(ours, strategy={"name": "tpe", "population": 1, "ahead": 0}),
    "Optuna": optuna,
    "Optuna GP": partial(optuna, sampler="GPSampler"),
    "Rustuna": rustuna,
    "SMAC3": smac,
    "HEBO": hebo,
    "Nevergrad": nevergrad,
    "random": partial(optuna, sampler="RandomSampler"),
}
