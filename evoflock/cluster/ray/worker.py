"""What runs inside each Ray actor."""

import os
import pickle
import signal
import socket
from importlib.metadata import version
from typing import Any, NamedTuple

import cloudpickle
import ray

# Loaded now, so that it does not count against the first task's timeout.
import evoflock.search.loop.legs  # noqa: F401
from evoflock.cluster.inprocess import attempt, fault_of
from evoflock.cluster.quiet import REAL_HOME
from evoflock.cluster.shipping import Shipment
from evoflock.cluster.threads import limited
from evoflock.search.executor import Fault, Task
from evoflock.search.objective import Objective


class Identity(NamedTuple):
    name: str
    node: str
    versions: dict[str, str]


def versions() -> dict[str, str]:
    return {name: version(name).partition("+")[0] for name in ("evoflock", "numpy", "torch")}


class Worker:
    def __init__(self, shipment: Shipment, threads: int) -> None:
        # Ray's handler raises SystemExit inside the running trial, which would then be recorded as failed.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if REAL_HOME in os.environ:
            os.environ["HOME"] = os.environ[REAL_HOME]
        context = ray.get_runtime_context()
        shipment.unpack(os.path.join(context.get_temp_dir(), context.get_session_name()))
        self._threads = threads
        self._objectives: dict[int, Objective] = {}

    def identify(self) -> Identity:
        gpus = "".join(f":gpu{number}" for number in ray.get_gpu_ids())
        node = ray.get_runtime_context().get_node_id()
        return Identity(f"{socket.gethostname()}:{os.getpid()}{gpus}", node, versions())

    def load(self, key: int, pickled: bytes, kept: list[int]) -> Fault | None:
        """Take in an objective, and forget those that are not `kept`."""
        self._objectives = {old: objective for old, objective in self._objectives.items() if old in kept}
        try:
            with limited(self._threads):
                self._objectives[key] = pickle.loads(pickled)
        except Exception as error:
            return fault_of(error)
        return None

    def run(self, number: int, key: int, call: bytes, switchboard: Any) -> tuple[bytes | None, Fault | None, float]:
        def ask(message: Any) -> Any:
            return ray.get(switchboard.ask.remote(number, message))

        try:
            function, args = pickle.loads(call)
            task = Task(self._objectives[key], function, args, listener=ask)
            done = attempt(task, "", self._threads)
            return cloudpickle.dumps(done.value), done.fault, done.seconds
        except Exception as error:
            return None, fault_of(error), 0.0
