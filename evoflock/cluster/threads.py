"""Gives a task the same number of threads wherever it runs, because the last bits of a sum depend on it."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController

from evoflock.cluster import machine

VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
"""Read by libraries that the task itself loads, and by processes that it starts."""


@lru_cache(maxsize=1)
def _pools(modules: int) -> dict[str, tuple[Any, Any]]:
    """Each library's getter and setter. Finding them is slow, so it is redone only when `modules` has changed."""
    pools = {
        pool.filepath: (pool.get_num_threads, pool.set_num_threads) for pool in ThreadpoolController().lib_controllers
    }
    torch: Any = sys.modules.get("torch")
    if hasattr(torch, "set_num_threads"):
        pools["torch"] = torch.get_num_threads, torch.set_num_threads
    return pools


@contextmanager
def limited(threads: int) -> Iterator[None]:
    variables = {name: os.environ.get(name) for name in VARIABLES}
    pools = _pools(len(sys.modules))
    before = {name: get() for name, (get, _) in pools.items()}
    os.environ.update(dict.fromkeys(VARIABLES, str(threads)))
    for get, put in reversed(pools.values()):
        if get() != threads:
            put(threads)
    try:
        yield
    finally:
        for name, value in variables.items():
            os.environ.pop(name, None)
            if value is not None:
                os.environ[name] = value
        wished = variables["OMP_NUM_THREADS"] or ""
        for name, (get, put) in _pools(len(sys.modules)).items():
            usual = before.get(name) or (int(wished) if wished.isdigit() else machine.cores())
            if get() != usual:
                put(usual)
