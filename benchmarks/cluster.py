"""What scheduling costs: trivial trials against Ray Tune, the driver's ceiling, and simulated workers."""

import tempfile
import time
from contextlib import closing
from statistics import median

import evoflock as ef
from benchmarks import simulation
from benchmarks.harness import Row, alone, paired, seconds
from evoflock.search.store.records import Scored

WORKERS = 2
IN_ORDER = {"name": "tpe", "population": 64, "ahead": 2}
TARGET, SEEDS = 0.14, 100


def ours(trials):
    """Trials a second from the first result to the last, and the seconds until the first."""
    began = time.time()
    with tempfile.TemporaryDirectory() as path:
        settings = {"strategy": "random", "budget": trials, "workers": WORKERS, "out": path, "quiet": True}
        run = ef.minimize(lambda params: params["x"] ** 2, {"x": ef.Float(-1, 1)}, **settings)
        ends = [record.time for record in run.folder.journal.read(Scored)]
    return (trials - 1) / (ends[-1] - ends[0]), ends[0] - began


def tune(trials):
    from benchmarks.peers.tune import tune_rate

    return tune_rate(trials, WORKERS)


def ceiling(count):
    """Empty tasks, one message each, from the driver to an actor and back."""
    from evoflock.cluster.ray.actors import Actors
    from evoflock.search.executor import Task, gather
    from evoflock.search.loop.drive import drive

    with closing(Actors(WORKERS)) as actors:
        actors.wait_for_workers(WORKERS)
        return count / seconds(drive, actors, [gather([Task("nothing", len) for _ in range(count)])])


def idle_percent(**settings):
    return 100 * (1 - simulation.busy_share(**settings))


def pruning(peer, **settings):
    from benchmarks.peers import halving

    return median((halving if peer else simulation).time_to_target(seed, TARGET, **settings) for seed in range(SEEDS))


def rows():
    mine, theirs = alone(ours, 50_000, cores=WORKERS), alone(tune, 300, cores=WORKERS)
    units = ["trials/s", "s to the first result"]
    yield from paired("Trivial trials on two workers", units, mine, {"Ray Tune, actors reused": theirs})
    yield Row("The driver's ceiling, two actors", "tasks/s", alone(ceiling, 5000, cores=WORKERS))
    yield Row("64 simulated workers, `tpe` in order", "% idle", alone(idle_percent, strategy=IN_ORDER))
    yield Row("64 simulated workers, `tpe`, `async`", "% idle", alone(idle_percent, strategy="tpe", schedule="async"))
    peers = {
        "Optuna's successive halving at our rungs": alone(pruning, True, min_resource=5, reduction_factor=2),
        "at its defaults": alone(pruning, True),
    }
    yield Row("16 simulated workers reach a target, median", "simulated s", alone(pruning, False), peers)
