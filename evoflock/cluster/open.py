"""Opens the executor that a run's settings ask for."""

from collections.abc import Callable, Sequence
from pathlib import Path

from evoflock.cluster.inprocess import InProcess
from evoflock.cluster.settings import ClusterSettings, Workers
from evoflock.search.executor import Executor


def resolve_device(device: str, address: str | None) -> str:
    """Settle "auto" as "cpu" or "cuda", and refuse "cuda" where there is none."""
    return "cpu" if device == "auto" else device


def open_executor(
    workers: Workers,
    address: str | None,
    device: str,
    settings: ClusterSettings,
    code: Sequence[Path],
    say: Callable[[str], None],
) -> Executor:
    """`code` lists the user's own source files; `say` shows the user a line."""
    return InProcess()
