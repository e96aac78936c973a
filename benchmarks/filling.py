"""Default settings on many workers, whose trials sleep 1.5 to 4.5 s: how busy they are, and what they find.

Time counts from the first trial's start, so that neither side is charged for starting 16 workers on two cores.
"""

import os
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import psutil

import evoflock as ef
from benchmarks import simulation
from benchmarks.harness import Row, Side, alone
from benchmarks.quality import sets
from benchmarks.quality.problem import FLOOR
from evoflock.search.space.named import Named

WORKERS, TRIALS, LENGTHS = 16, 200, (1.5, 4.5)
MANY_WORKERS, MANY_TRIALS = 256, 10_000
PROBLEMS = [*sets.NAMED["held-out"]["real"], *sets.NAMED["held-out"]["mixed"]]
REAL_PROBLEMS, SIMULATED_SEEDS = ("5 branches", "6 choices"), 4


def _on_ray(function, space, seed):
    from benchmarks.peers.tune import tuner

    with tuner(WORKERS), tempfile.TemporaryDirectory() as out:
        import ray

        address = ray.get_runtime_context().gcs_address
        ef.minimize(function, space, budget=TRIALS, seed=seed, address=address, out=out, quiet=True)


def _on_processes(function, space, seed):
    with tempfile.TemporaryDirectory() as out:
        ef.minimize(function, space, budget=TRIALS, seed=seed, workers=WORKERS, out=out, quiet=True)


def _ray_tune(function, space, seed):
    import optuna

    from benchmarks.peers.plain import suggest
    from benchmarks.peers.tune import tuner

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with tuner(WORKERS) as fit:
        from ray.tune.search.optuna import OptunaSearch

        search = OptunaSearch(partial(suggest, space=Named(space)), metric="loss", mode="min", seed=seed)
        limits = {"num_samples": TRIALS, "max_concurrent_trials": WORKERS}
        fit(lambda params: {"loss": function(params)}, None, search_alg=search, **limits)


def really(side, name, seed):
    """A row for each trial: its start, its end and its loss."""
    problem = sets.find(name)(seed)
    loss = problem.loss

    def sleeping(params):
        began = time.time()
        time.sleep(np.random.default_rng().uniform(*LENGTHS))
        with open(log, "a") as file:
            print(began, time.time(), found := loss(params), file=file)
        return found

    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        side(sleeping, problem.space, seed)
        trials = np.loadtxt(log)
    return trials - [trials[:, 0].min(), trials[:, 0].min(), 0]


def simulated(name, seed, is_peer):
    """As `really`. The peer is Ray Tune's sampler, asked whenever a worker is free and with no costs at all."""
    problem, clock, trials = sets.find(name)(seed), simulation.VirtualClock(), []

    def loss(params, number):
        began = clock.now
        clock.sleep(np.random.default_rng([seed, number]).uniform(*LENGTHS))
        trials.append((began, clock.now, problem.loss(params)))
        return trials[-1][2]

    if is_peer:
        from benchmarks.peers.halving import on_the_clock

        on_the_clock(clock, loss, problem.space, seed, WORKERS, TRIALS)
    else:
        executor, settings = simulation.Simulated(WORKERS, clock), {"budget": TRIALS, "seed": seed, "workers": WORKERS}
        simulation.simulate(executor, lambda params, trial: loss(params, trial.number), problem.space, **settings)
    return np.array(trials)


def _busy(trials):
    return (trials[:, 1] - trials[:, 0]).sum() / (WORKERS * trials[:, 1].max())


def _regret_over_the_peers(name, seed, ours, theirs):
    """When the quicker of the two has ended."""
    problem, end = sets.find(name)(seed), min(ours[:, 1].max(), theirs[:, 1].max())
    typical = np.median([problem.loss(params) for params in problem.random_points(60)])
    mine, peers = (
        (each[each[:, 1] <= end, 2].min() - problem.lowest) / (typical - problem.lowest) for each in (ours, theirs)
    )
    return (mine + FLOOR) / (peers + FLOOR)


def message_seconds(count=3000):
    """The CPU time of one task on Ray: in the driver, and in the process that talks to Ray for it."""
    from evoflock.cluster.ray.actors import Actors
    from evoflock.search.executor import Task, gather
    from evoflock.search.loop.drive import drive

    with closing(Actors(2)) as actors:
        actors.wait_for_workers(2)
        processes = [psutil.Process(), *psutil.Process().children()]
        before = np.array([sum(each.cpu_times()[:2]) for each in processes])
        drive(actors, [gather([Task("nothing", len, ()) for _ in range(count)])])
        return (np.array([sum(each.cpu_times()[:2]) for each in processes]) - before).sum() / count


def many(message_s):
    """The share of the time that the workers are busy, and that the driver is."""
    problem, clock = sets.find("f13, 10")(0), simulation.VirtualClock()

    def loss(params, trial):
        clock.sleep(np.random.default_rng(trial.number).uniform(*LENGTHS))
        return problem.loss(params)

    executor = simulation.Simulated(MANY_WORKERS, clock, message_s=message_s)
    simulation.simulate(executor, loss, problem.space, budget=MANY_TRIALS, workers=MANY_WORKERS)
    return executor.busy_s / (MANY_WORKERS * clock.now), executor.driver_s / clock.now


def _compared(job, runs):
    """`runs` has a problem, a seed, our trials and the peer's."""
    ratios = np.log([_regret_over_the_peers(*each) for each in runs])
    busy = [Side(100 - 100 * np.mean([_busy(each[at]) for each in runs])) for at in (2, 3)]
    yield Row(job, "% idle", busy[0], {"Ray Tune with Optuna": busy[1]})
    remark = f"lower in {(ratios < 0).sum()} of {len(ratios)} runs"
    yield Row(job, "regret", Side(np.exp(ratios.mean())), {"Ray Tune with Optuna": Side(1)}, remark)


def many_rows():
    message_s = alone(message_seconds, cores=2).value
    busy, driver = alone(many, message_s).value
    remark = f"the driver uses {driver:.2f} of a core, with {1000 * message_s:.2f} ms a task for Ray"
    yield Row(f"{MANY_WORKERS} simulated workers", "% idle", Side(100 - 100 * busy), remark=remark)


def simulated_rows():
    cases = [(name, seed) for name in PROBLEMS for seed in range(SIMULATED_SEEDS)]
    runs = [(*case, simulated(*case, False), simulated(*case, True)) for case in cases]
    yield from _compared(f"{WORKERS} simulated workers", runs)


def real_rows():
    run = partial(alone, really, cores=len(os.sched_getaffinity(0)))
    runs = [(name, 0, run(_on_ray, name, 0).value, run(_ray_tune, name, 0).value) for name in REAL_PROBLEMS]
    yield from _compared(f"{WORKERS} Ray actors", runs)
    local = run(_on_processes, REAL_PROBLEMS[0], 0).value
    yield Row(f"{WORKERS} local workers", "% idle", Side(100 - 100 * _busy(local)))


def rows():
    for part in (real_rows, simulated_rows, many_rows):
        yield from part()
