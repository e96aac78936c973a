"""A lock on a file that is freed when its owner dies, on disks with and without `flock`."""

import errno
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLease

LEASE_S = 30.0
NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


def acquired(path: Path, wait_s: float) -> BaseFileLock:
    """Raises `filelock.Timeout` if another holds it. A negative wait has no end.

    Without `flock` the owner renews a lease. One that died on another machine is known by a lease's time of silence.
    """
    lock: BaseFileLock = FileLock(path, fallback_to_soft=False)
    try:
        lock.acquire(wait_s)
    except OSError as error:
        if error.errno not in NO_FLOCK:
            raise
        lock = SoftFileLease(path.with_name(f"{path.name}-lease"), lease_duration=LEASE_S)
        lock.acquire(wait_s if wait_s < 0 else wait_s + 1.1 * LEASE_S)
    return lock
