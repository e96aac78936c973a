"""What this process is allowed to use of its machine."""

import os
import resource
from pathlib import Path

import psutil

_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")


def cores() -> int:
    """Within the affinity mask, the container's quota and a Slurm allocation."""
    from joblib import cpu_count

    return min(int(cpu_count()), int(os.environ.get("SLURM_CPUS_ON_NODE") or 10**6))


def gpus() -> int:
    # Importing torch takes seconds, which a search over a plain function should not pay for nothing.
    if not any(Path(driver).exists() for driver in _GPU_DRIVERS):
        return 0
    import torch

    return torch.cuda.device_count()


def memory() -> int:
    """Free bytes, within a Slurm allocation and this process's own limit."""
    each, whole = (int(os.environ.get(name) or 0) for name in ("SLURM_MEM_PER_CPU", "SLURM_MEM_PER_NODE"))
    free: int = psutil.virtual_memory().available
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    if limit != resource.RLIM_INFINITY:
        free = min(free, max(0, limit - psutil.Process().memory_info().vms))
    return min(free, (whole or each * cores()) * 2**20 or free)


def copies_in_memory() -> int:
    """How many more processes as large as this one fit."""
    return int(memory() // psutil.Process().memory_info().rss)
