"""What every benchmark shares: a fresh process for each side, data, and the rows of the table."""

import multiprocessing
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

CORES = sorted(os.sched_getaffinity(0))


@dataclass
class Side:
    """A figure, and the peak memory of the process that produced it."""

    value: float
    megabytes: float = float("nan")


@dataclass
class Row:
    job: str
    unit: str
    """A unit that ends in "/s" is a rate. For any other, lower is better."""
    ours: Side
    peers: dict[str, Side] = field(default_factory=dict)

    def ratio(self, peer):
        ratio = self.ours.value / self.peers[peer].value
        return ratio if self.unit.endswith("/s") else 1 / ratio


def _measured(cores, function, args, keywords):
    os.sched_setaffinity(0, CORES[:cores])
    value = function(*args, **keywords)
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return Side(value, peak / 1024)


def alone(function, *args, cores=1, **keywords):
    """Call a function in a new process that may use the first `cores` cores, with one thread a library."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measured, cores, function, args, keywords).result()


def seconds(function, *args, **keywords):
    began = time.perf_counter()
    function(*args, **keywords)
    return time.perf_counter() - began


def table(rows, features, seed=0, regression=False):
    """A generated table whose target `y` depends on its features, not only linearly."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, features))
    signal = x @ random.normal(size=features) / features**0.5 + np.tanh(x[:, 0] * x[:, 1]) + 0.5 * np.abs(x[:, 2])
    y = signal + 0.7 * random.normal(size=rows)
    return pd.DataFrame(x).add_prefix("x").assign(y=y if regression else (y > np.median(y)).astype(int))


def search_seconds(**settings):
    """How long the search of an `ef.run` takes: its loop, journal and trials.csv, but not the finish."""
    import evoflock as ef

    with tempfile.TemporaryDirectory() as folder:
        return ef.run(**{"workers": 1, "device": "cpu"} | settings, out=folder, quiet=True).result["seconds"]["search"]
