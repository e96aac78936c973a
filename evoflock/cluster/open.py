"""Opens the executor that a run's settings ask for."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from numbers import Integral
from pathlib import Path

from evoflock.cluster import gpus, machine
from evoflock.cluster.auto import Auto
from evoflock.cluster.inprocess import InProcess
from evoflock.cluster.local.processes import Processes
from evoflock.cluster.ray.actors import Actors
from evoflock.cluster.settings import MAX_WORKERS, ClusterSettings, Workers
from evoflock.search.errors import InputError
from evoflock.search.executor import Executor


def local_places(workers: Workers, device: str, settings: ClusterSettings) -> int:
    """How many workers to use on this machine. A number may exceed its cores, but not its GPUs."""
    on_gpus = MAX_WORKERS
    if device == "cuda":
        if not (count := len(gpus.for_workers())):
            troubles = "".join(f" ({card.trouble})" for card in gpus.cards()[:1])
            raise InputError(
                f"The device is cuda, but this machine has no GPU that torch can use{troubles}. "
                "Run where there is one, or use --device cpu."
            )
        on_gpus = settings.fitting(device, MAX_WORKERS * settings.cpus_per_trial, count)
        if on_gpus < (1 if workers == "auto" else workers):
            raise InputError(
                f"This machine's {count} GPU(s) hold {on_gpus} worker(s) at cluster.gpus_per_trial = "
                f"{settings.gpus_per_trial:g}. Lower that setting or --workers, or use --device cpu."
            )
    if workers != "auto":
        return workers
    return max(1, min(on_gpus, machine.cores() // settings.cpus_per_trial, machine.copies_in_memory()))


def open_executor(
    workers: Workers,
    address: str | None,
    device: str,
    settings: ClusterSettings,
    code: Sequence[Path],
    say: Callable[[str], None],
    *,
    apart: bool = False,
    long: bool = False,
) -> Executor:
    """`code` lists the user's own source files; `say` shows the user a line.

    Tasks that must be `apart` never run in this process. For `long` ones, workers start at once.
    """
    if address:
        with ExitStack() as unless_joined:
            actors = Actors(math.inf if workers == "auto" else workers, address, device, settings, code, say)
            unless_joined.callback(actors.close)
            actors.wait_for_workers(0)
            unless_joined.pop_all()
        return actors
    places, threads = local_places(workers, device, settings), settings.cpus_per_trial
    gpu_ids = [""] * places if settings.hide_gpus else []
    if device == "cuda":
        gpu_ids = [settings.gpus_of(worker, gpus.for_workers()) for worker in range(places)]
        # A trial in the driver would hold memory on a GPU that is about to be a worker's, or use the wrong one.
        apart |= places > 1 or not gpus.is_first(gpu_ids[0])

    def start() -> Processes:
        return Processes(places, threads, gpu_ids, say)

    if apart or (places > 1 and (long or workers != "auto")):
        say(f"Using {places} worker{'s' * (places > 1)} on this machine.")
        return start()
    return InProcess(threads) if places == 1 and device == "cpu" else Auto(places, threads, start, say)


def job_count(n_jobs: int) -> int:
    """From the `n_jobs` of Optuna and scikit-learn, where -1 is every core."""
    if not isinstance(n_jobs, Integral) or not n_jobs or n_jobs > MAX_WORKERS:
        raise InputError(f"n_jobs is a number of processes up to {MAX_WORKERS}, or -1, but it is {n_jobs!r}.")
    return int(n_jobs if n_jobs > 0 else max(1, machine.cores() + 1 + n_jobs))


def open_jobs(n_jobs: int, threads: int | None = None) -> Executor:
    """Unless each is given its `threads`, the jobs share the cores."""
    if (jobs := job_count(n_jobs)) == 1:
        return InProcess(threads)
    return Processes(jobs, threads or max(1, machine.cores() // jobs))
