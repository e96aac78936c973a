"""Opens the executor that a run's settings ask for."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import cache
from numbers import Integral
from pathlib import Path

from evoflock.cluster import machine
from evoflock.cluster.auto import Auto
from evoflock.cluster.inprocess import InProcess
from evoflock.cluster.local.processes import Processes
from evoflock.cluster.ray.actors import Actors
from evoflock.cluster.settings import MAX_WORKERS, ClusterSettings, Workers
from evoflock.search.errors import InputError
from evoflock.search.executor import Executor


@cache
def _gpus_at(address: str) -> int:
    with closing(Actors(0, address)) as actors:
        return actors.wait_for_workers(0).gpus


def resolve_device(device: str, address: str | None) -> str:
    """Settle "auto" as "cpu" or "cuda". A GPU that is missing is refused only when the executor is opened."""
    if device != "auto":
        return device
    return "cuda" if (_gpus_at(address) if address else machine.gpus()) else "cpu"


def _no_gpu(where: str) -> InputError:
    return InputError(f"The device is cuda, but {where} has no GPU. Run where there is one, or use --device cpu.")


def local_places(workers: Workers, device: str, settings: ClusterSettings) -> int:
    """How many workers to use on this machine. A number may exceed its cores, but not its GPUs."""
    on_gpus = MAX_WORKERS
    if device == "cuda":
        if not (gpus := machine.gpus()):
            raise _no_gpu("this machine, as torch sees it,")
        on_gpus = settings.fitting(device, MAX_WORKERS * settings.cpus_per_trial, gpus)
        if on_gpus < (1 if workers == "auto" else workers):
            raise InputError(
                f"This machine's {gpus} GPU(s) hold {on_gpus} worker(s) at cluster.gpus_per_trial = "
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
    timed: bool = False,
    long: bool = False,
) -> Executor:
    """`code` lists the user's own source files; `say` shows the user a line.

    `timed` tasks have a timeout, which only an actor can keep. For `long` ones, actors start at once.
    """
    if address:
        with ExitStack() as unless_joined:
            actors = Actors(MAX_WORKERS if workers == "auto" else workers, address, device, settings, code, say)
            unless_joined.callback(actors.close)
            if not actors.wait_for_workers(0).gpus and device == "cuda":
                raise _no_gpu(f"the Ray cluster at {address}")
            unless_joined.pop_all()
        return actors
    places = local_places(workers, device, settings)

    def start() -> Actors:
        return Actors(places, None, device, settings, code, say)

    if places == 1 and not timed:
        return InProcess(settings.cpus_per_trial)
    # A trial in the driver would hold memory on a GPU that is about to be an actor's.
    at_once = timed or long or workers != "auto" or device == "cuda"
    return start() if at_once else Auto(places, settings.cpus_per_trial, start, say)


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
