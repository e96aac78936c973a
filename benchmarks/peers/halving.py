"""Optuna's TPE, alone and with successive halving, on the simulation's clock. Its own CPU time is not charged."""

import math

import optuna

from benchmarks.peers.plain import suggest
from benchmarks.simulation import TRAINING, VirtualClock, training
from evoflock.search.space.named import Named


def _on_every_worker(clock, workers, budget, trial):
    numbers = iter(range(budget))

    def work():
        for _ in numbers:
            trial()

    for _ in range(workers):
        clock.spawn(work)
    while clock.step():
        pass


def on_the_clock(clock, loss, space, seed, workers, budget):
    """`loss` takes the parameters and the trial's number."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))

    def one():
        trial = study.ask()
        study.tell(trial, loss(suggest(trial, Named(space)), trial.number))

    _on_every_worker(clock, workers, budget, one)


def time_to_target(seed, target, workers=16, budget=100, **halving):
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(seed=seed)
    study = optuna.create_study(sampler=sampler, pruner=optuna.pruners.SuccessiveHalvingPruner(**halving))
    clock, reached = VirtualClock(), [math.inf]

    def train(trial):
        params = {name: trial.suggest_float(name, *ends) for name, ends in TRAINING.items()}
        for epoch, (seconds, loss) in enumerate(training(params, trial.number, seed), 1):
            clock.sleep(seconds)
            trial.report(loss, epoch)
            if trial.should_prune():
                return study.tell(trial, state=optuna.trial.TrialState.PRUNED)
        if loss <= target:
            reached.append(clock.now)
        return study.tell(trial, loss)

    _on_every_worker(clock, workers, budget, lambda: train(study.ask()))
    return min(reached)
