"""Optuna's TPE with asynchronous successive halving, on the simulation's clock. Its own CPU time is not charged."""

import math

import optuna

from benchmarks.simulation import TRAINING, VirtualClock, training


def time_to_target(seed, target, workers=16, budget=100, **halving):
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(seed=seed)
    study = optuna.create_study(sampler=sampler, pruner=optuna.pruners.SuccessiveHalvingPruner(**halving))
    clock, reached, numbers = VirtualClock(), [math.inf], iter(range(budget))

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

    def work():
        for _ in numbers:
            train(study.ask())

    for _ in range(workers):
        clock.spawn(work)
    while clock.step():
        pass
    return min(reached)
