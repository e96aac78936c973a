"""What every benchmark shares: a fresh process for each side, data, and the rows of the table."""

import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

CORES = sorted(os.sched_getaffinity(0))


@dataclass
class Side:
    """A figure, and the peak memory of the largest process that produced it."""

    value: float
    megabytes: float = float("nan")


@dataclass
class Row:
    job: str
    unit: str
    """A unit that ends in "/s" is a rate. For any other, lower is better."""
    ours: Side
    peers: dict[str, Side] = field(default_factory=dict)
    remark: str = ""

    def ratio(self, peer):
        ours, theirs = self.ours.value, self.peers[peer].value
        return ours / theirs if self.unit.endswith("/s") else theirs / ours


def _measured(cores, function, args, keywords):
    os.sched_setaffinity(0, CORES[:cores])
    value = function(*args, **keywords)
    own = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    peak = max(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
    return Side(value, peak / 1024)


def alone(function, *args, cores=1, **keywords):
    """Call a function in a new process that may use the first `cores` cores, with one thread a library."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        future, peak = pool.submit(_measured, cores, function, args, keywords), 0
        # The system keeps no account of Ray's workers, which are killed.
        while not wait([future], timeout=1).done:
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    peak = max(peak, process.memory_info().rss)
    return Side(future.result().value, max(future.result().megabytes, peak / 2**20))


def paired(job, units, ours, peers):
    """A row for each unit, from sides whose values are tuples."""
    for at, unit in enumerate(units):
        mine, *theirs = (Side(side.value[at], side.megabytes) for side in (ours, *peers.values()))
        yield Row(job, unit, mine, dict(zip(peers, theirs, strict=True)))


def command_seconds(*words):
    return seconds(
        subprocess.run, [sys.executable, "-m", "evoflock", *map(str, words)], check=True, capture_output=True
    )


def prepared(**settings):
    """What `ef.run` would do with these settings."""
    from evoflock.api.assembly.prepare import prepare
    from evoflock.api.spec import collect

    return prepare(collect(None, {"device": "cpu"} | settings))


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
