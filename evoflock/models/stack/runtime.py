"""Torch's global settings while a stack computes. The caller gets its own back afterwards."""

import os
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

import numpy as np
import torch

CPU = torch.device("cpu")
_DENORMAL = np.float32(1e-41)


@contextmanager
def _deterministic_cuda(is_users: bool) -> Iterator[None]:
    """A user's module may need a kernel that has no repeatable form. Torch then names it in a warning."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    before = torch.are_deterministic_algorithms_enabled(), torch.is_deterministic_algorithms_warn_only_enabled()
    torch.use_deterministic_algorithms(True, warn_only=is_users)
    try:
        with torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True, allow_tf32=False):
            yield
    finally:
        torch.use_deterministic_algorithms(before[0], warn_only=before[1])


@contextmanager
def quiet_vmap() -> Iterator[None]:
    """Where it lacks a rule it loops, and asks the user to tell torch's makers."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "There is a performance drop")
        yield


def own_random_numbers(device: torch.device) -> AbstractContextManager[None]:
    return torch.random.fork_rng([device] if device.type == "cuda" else [])


@contextmanager
def computing(autograd: bool = False, device: torch.device = CPU) -> Iterator[None]:
    """One thread, so that results do not depend on the machine's cores; and no slow denormal numbers."""
    threads, flushing = torch.get_num_threads(), bool(_DENORMAL == 0)
    with ExitStack() as restore:
        if threads != 1:
            torch.set_num_threads(1)
            restore.callback(torch.set_num_threads, threads)
        torch.set_flush_denormal(True)
        restore.callback(torch.set_flush_denormal, flushing)
        if device.type == "cuda":
            restore.enter_context(_deterministic_cuda(is_users=autograd))
        restore.enter_context(torch.inference_mode(not autograd))
        if autograd:
            restore.enter_context(torch.no_grad())
            restore.enter_context(quiet_vmap())
            # A user's module draws from torch's global generator.
            restore.enter_context(own_random_numbers(device))
        yield
