"""The executor that runs tasks on Ray actors. It reaches them through a broker process, and never imports Ray."""

import math
import os
import pickle
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import count
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

import cloudpickle

from evoflock.cluster import quiet
from evoflock.cluster.ray.messages import (
    Census,
    Keep,
    ListenerCall,
    ListenerReply,
    News,
    Outcome,
    Setup,
    TaskMessage,
)
from evoflock.cluster.relay import Printed
from evoflock.cluster.settings import MAX_WORKERS, ClusterSettings
from evoflock.cluster.shipping import Shipment, finding_evoflock, pickled_objective
from evoflock.cluster.threads import VARIABLES
from evoflock.search.errors import InputError, RunError
from evoflock.search.executor import Done, Task
from evoflock.search.objective import Objective

JOIN_S = 60.0
"""Ray itself would try a port that is not its own for many minutes."""
_TUNING = {
    # An island's state then travels with its call, not through the object store.
    "RAY_max_direct_call_object_size": "2000000",
    "RAY_task_events_report_interval_ms": "0",
    "RAY_enable_metrics_collection": "0",
}


def _environment(folder: Path | None) -> dict[str, str]:
    if folder is None:
        environment = os.environ | quiet.SILENT
    else:
        environment = quiet.environment(folder, quiet.write_token(folder / "token")) | quiet.LOOPBACK | _TUNING
    return (
        {"RAY_COLOR_PREFIX": "0", "RAY_DEDUP_LOGS": "0"} | finding_evoflock(environment) | dict.fromkeys(VARIABLES, "1")
    )


def _check_address(address: str) -> None:
    if address == "auto":
        return
    host, _, port = address.rpartition(":")
    if "://" in address or not host or not port.isdecimal() or int(port) > 65535:
        raise InputError(
            f"--address takes auto or the HOST:PORT of a Ray head, on a node of that cluster, but is {address}. "
            "From elsewhere, use `evoflock submit ray`."
        )
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except OSError as error:
        raise InputError(f"No Ray cluster answers at {address}: {error.strerror or error}.") from None


class Actors:
    """At most `limit` workers on the cluster at `address`, or exactly so many on a Ray of its own."""

    def __init__(
        self,
        limit: float,
        address: str | None = None,
        device: str = "cpu",
        settings: ClusterSettings | None = None,
        code: Sequence[Path] = (),
        say: Callable[[str], None] = lambda line: None,
    ) -> None:
        if address:
            _check_address(address)
        self._address, self.settings, self._say = address, settings or ClusterSettings(), say
        self._device = device
        self.census: Census | None = None
        self._keys: dict[Objective, int] = {}
        self._pending: dict[int, Task] = {}
        self._numbers = count()
        self._failure: Exception | None = None
        self._alone_since = time.monotonic()
        shipment = Shipment.pack(code, remote=address is not None)
        wanted = 1 if limit == math.inf else int(limit)
        self._folder = None if address else quiet.private_folder()
        self._connection, theirs = Pipe()
        with theirs:
            self._broker = subprocess.Popen(
                [sys.executable, "-P", "-m", "evoflock.cluster.ray.broker", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=_environment(self._folder),
                start_new_session=True,
            )
        self._send(Setup(address, self._folder, int(min(limit, MAX_WORKERS)), wanted, device, self.settings, shipment))

    @property
    def workers(self) -> int:
        return self.census.workers if self.census else 0

    @property
    def room(self) -> int:
        """A second task for each worker waits in the broker, so that none idles while the driver thinks."""
        return max(1, 2 * self.workers) - len(self._pending)

    def _send(self, message: Any) -> None:
        # A dead broker is noticed at the next read.
        with suppress(OSError):
            self._connection.send(message)

    def keep(self, objective: Objective) -> int:
        """Send an objective, unless it has been sent, and give its key."""
        if objective not in self._keys:
            pickled = pickled_objective(objective)
            self._keys[objective] = next(self._numbers)
            self._send(Keep(self._keys[objective], pickled))
        return self._keys[objective]

    def submit(self, task: Task) -> None:
        key, number = self.keep(task.objective), next(self._numbers)
        call = cloudpickle.dumps((task.function, task.args))
        self._pending[number] = task
        self._send(TaskMessage(number, key, call, task.timeout_s, task.start_by, task.listener is not None))

    def wait(self) -> list[Done]:
        workers, ended = self.workers, self.poll()
        while self._pending and not ended and self.workers <= workers:
            workers, ended = self.workers, self.poll(1.0)
        return ended

    def wait_for_workers(self, workers: int) -> Census:
        """Before any task is submitted: block until so many workers are up."""
        while self.census is None or self.workers < workers:
            self.poll(1.0)
        return self.census

    def poll(self, seconds: float = 0.0) -> list[Done]:
        """Take in what the broker has sent, waiting up to so long for the first of it."""
        ended: list[Done] = []
        while self._connection.poll(seconds):
            seconds = 0.0
            try:
                message = self._connection.recv()
            except (EOFError, OSError):
                message = RunError("The connection to Ray was lost. Go on with `evoflock resume`.")
            if isinstance(message, Outcome):
                value = message.value and pickle.loads(message.value)
                ended.append(
                    Done(self._pending.pop(message.number), value, message.fault, message.worker, message.seconds)
                )
            elif isinstance(message, ListenerCall):
                task = self._pending.get(message.number)
                self._send(
                    ListenerReply(message.ticket, task.listener(message.message) if task and task.listener else None)
                )
            elif isinstance(message, Census):
                self._count(message)
            elif isinstance(message, Printed):
                getattr(sys, message.stream).write(message.text)
            elif isinstance(message, News):
                self._say(message.line)
            elif ended:
                # What has ended is handed back first, so that it is journalled.
                self._failure = message
                break
            else:
                raise message
        if not ended:
            self._check()
        return ended

    def _count(self, census: Census) -> None:
        before, self.census = self.census, census
        if before and before.workers and not census.workers:
            self._alone_since = time.monotonic()
        if before is None:
            free = self.settings.places(self._device, census.free)
            self._announce(min(free, census.places), census.places)
        elif before.places != census.places:
            self._announce(census.places, census.places)

    def _announce(self, free: int, places: int) -> None:
        where = f"at {self._address}" if self._address else "on this machine"
        kind = "worker with a GPU" if self._device == "cuda" else "worker"
        if free:
            self._say(f"Using {free} Ray worker{'s' * (free > 1)} {where}.")
        else:
            wait = self.settings.worker_wait
            self._say(f"No node {where} has room for a {kind}. Waiting up to {wait:g} s for one to be freed or added.")
        if places > free:
            self._say(f"Other jobs hold the places of {places - free}, which are taken as they come free.")

    def _check(self) -> None:
        if self._failure:
            raise self._failure
        alone, wait = time.monotonic() - self._alone_since, self.settings.worker_wait
        if self._address and self.census is None and alone > min(JOIN_S, wait):
            raise InputError(f"No Ray cluster answered at {self._address} within {min(JOIN_S, wait):g} s.")
        if not self.workers and alone > wait:
            raise RunError(
                f"There has been no worker for {wait:g} s (cluster.worker_wait). "
                "Nothing finished is lost: go on with `evoflock resume` when the cluster has room."
            )

    def release(self, objective: Objective) -> None:
        if objective in self._keys:
            self._send(Keep(self._keys.pop(objective), None))

    def close(self) -> None:
        self._send(None)
        self._connection.close()
        try:
            self._broker.wait(30)
        except subprocess.TimeoutExpired:
            self._broker.kill()
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)
