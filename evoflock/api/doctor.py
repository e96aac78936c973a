"""Checks, side by side and within a minute, what a run or a job would rely on."""

import math
import platform
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from importlib.metadata import version
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Literal, NamedTuple

from evoflock.cluster import gpus, machine
from evoflock.cluster.jobs import slurm
from evoflock.cluster.local.processes import Processes
from evoflock.cluster.ray.actors import Actors
from evoflock.search.executor import Executor, Task, gather
from evoflock.search.loop.drive import drive

LIMIT_S = 55


class Finding(NamedTuple):
    subject: str
    state: Literal["ok", "absent", "failed"]
    detail: str


def _stacks(device: str) -> str:
    from evoflock.models.stack.checkup import check_stacks

    return check_stacks(device)


def _host(_: object) -> str:
    return platform.node()


def _answers(executor: Executor, function: Callable[[str], str], given: str, count: int = 1) -> list[str]:
    return drive(executor, [gather([Task(given, function) for _ in range(count)])])[0]


def _cores() -> Iterator[Finding]:
    with closing(Processes(1)) as worker:
        [found] = _answers(worker, _stacks, "cpu")
    yield Finding("Cores", "ok", f"{machine.cores()}, with {machine.memory() / 1e9:.1f} GB free; {found}")


def _gpus() -> Iterator[Finding]:
    for card in gpus.cards():
        if card.trouble:
            yield Finding(f"GPU {card.id}", "failed", card.trouble)
    if not gpus.cards():
        yield Finding("GPUs", "absent", "none is visible or allocated" if gpus.has_driver() else "no driver is loaded")
    sound = [card for card in gpus.cards() if not card.trouble]
    workers = [Processes(1, gpu_ids=[card.id]) for card in sound]
    for worker in workers:
        worker.submit(Task("cuda", _stacks))
    for card, worker in zip(sound, workers, strict=True):
        with closing(worker):
            [done] = worker.wait()
        state: Literal["ok", "failed"] = "failed" if done.fault else "ok"
        yield Finding(f"GPU {card.id}", state, f"{card.name}; {done.fault.message if done.fault else done.value}")


def _ray(address: str | None) -> Iterator[Finding]:
    with closing(Actors(math.inf if address else 1, address)) as actors:
        nodes = actors.wait_for_workers(0).free
        free = f"{len(nodes)} node(s) with {sum(n.cpus for n in nodes):g} cores and {sum(n.gpus for n in nodes):g} GPUs"
        [host] = _answers(actors, _host, "Ray")
    where = f"{free} free at {address}" if address else "it starts on this machine"
    yield Finding("Ray", "ok", f"{version('ray')}; {where}; a worker on {host} ran a task")


def _slurm() -> Iterator[Finding]:
    if not shutil.which("sbatch"):
        yield Finding("Slurm", "absent", "there is no sbatch here")
        return
    slurm.call("sbatch", "--test-only", "--requeue", "--wrap=true")
    kinds = [
        f"{kind.nodes} node(s) of {kind.cpus} cores and {sum(kind.gpus.values())} GPUs in {kind.partition}"
        for kind in slurm.node_kinds()
    ]
    yield Finding("Slurm", "ok", f"{slurm.call('sbatch', '--version').split()[-1]}; {', '.join(kinds)}; it takes jobs")


def _report(subject: str, check: Iterator[Finding], found: SimpleQueue[Finding | str]) -> None:
    """Its subject alone says that a check has ended."""
    try:
        for finding in check:
            found.put(finding)
    except Exception as error:
        found.put(Finding(subject, "failed", str(error).strip().partition("\n")[0] or repr(error)))
    found.put(subject)


def examine(address: str | None = None) -> Iterator[Finding]:
    """Findings as they come. With the `address` of a Ray cluster, that is tried in place of a Ray on this machine."""
    packages = ", ".join(f"{name} {version(name)}" for name in ("evoflock", "torch", "numpy"))
    yield Finding("Python", "ok", f"{platform.python_version()}; {packages}")
    checks = {"Cores": _cores(), "GPUs": _gpus(), "Ray": _ray(address), "Slurm": _slurm()}
    found: SimpleQueue[Finding | str] = SimpleQueue()
    for subject, check in checks.items():
        Thread(target=_report, args=(subject, check, found), daemon=True).start()
    deadline = time.monotonic() + LIMIT_S
    while checks:
        try:
            news = found.get(timeout=max(0, deadline - time.monotonic()))
        except Empty:
            yield from (Finding(subject, "failed", f"no answer within {LIMIT_S} s") for subject in checks)
            return
        if isinstance(news, Finding):
            yield news
        else:
            del checks[news]
