"""What this process is allowed to use of its machine."""

import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_MEMORY_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}
"""By controller, for versions 2 and 1: the limit, the use, and the key of the cache that the system would free."""


def cores() -> int:
    """Within the affinity mask, the container's quota and a Slurm allocation."""
    from joblib import cpu_count

    return min(int(cpu_count()), int(os.environ.get("SLURM_CPUS_ON_NODE") or 10**6))


def _room_in_cgroups() -> Iterator[int]:
    """Under each limit from this process's own group up to the top. A container sees only the last of them."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controller, path = line.split(":", 2)
        if controller not in _MEMORY_FILES:
            continue
        limit, used, cache = _MEMORY_FILES[controller]
        own = Path(path.lstrip("/"))
        for group in (CGROUPS / controller / each for each in (own, *own.parents)):
            # A group without a limit has no such file, or "max" in it.
            with suppress(OSError, ValueError):
                figures = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
                yield int((group / limit).read_text()) - int((group / used).read_text()) + int(figures.get(cache, 0))


def memory() -> int:
    """Free bytes, within a Slurm allocation, a cgroup and this process's own limit."""
    each, whole = (int(os.environ.get(name) or 0) for name in ("SLURM_MEM_PER_CPU", "SLURM_MEM_PER_NODE"))
    free: int = max(0, min([psutil.virtual_memory().available, *_room_in_cgroups()]))
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    if limit != resource.RLIM_INFINITY:
        free = min(free, max(0, limit - psutil.Process().memory_info().vms))
    return min(free, (whole or each * cores()) * 2**20 or free)


def copies_in_memory() -> int:
    """How many more processes as large as this one fit."""
    return int(memory() // psutil.Process().memory_info().rss)
