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
from evoflock.cluster import gpus
from evoflock.cluster.inprocess import attempt, fault_of
from evoflock.cluster.quiet import REAL_HOME
from evoflock.cluster.shipping import Shipment, loaded_objective
from evoflock.cluster.threads import limited
from evoflock.search.executor import Fault, Task
from evoflock.search.objective import Objective
from evoflock.search.sharing import share_through


class Identity(NamedTuple):
    name: str
    node: str
    versions: dict[str, str]


def versions() -> dict[str, str]:
    return {name: version(name).partition("+")[0] for name in ("evoflock", "numpy", "torch")}


class Worker:
    def __init__(self, shipment: Shipment, threads: int, hide_gpus: bool) -> None:
        # Ray's handler raises SystemExit inside the running trial, which would then be recorded as failed.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if REAL_HOME in os.environ:
            os.environ["HOME"] = os.environ[REAL_HOME]
        context = ray.get_runtime_context()
        scratch = os.path.join(context.get_temp_dir(), context.get_session_name())
        shipment.unpack(scratch)
        share_through(os.path.join(scratch, f"shared-{context.get_job_id()}"))
        if hide_gpus:
            os.environ[gpus.VISIBLE] = ""
        self._threads = threads
        self._objectives: dict[int, Objective] = {}

    def identify(self) -> Identity:
        own = "".join(f":gpu{number}" for number in ray.get_gpu_ids())
        node = ray.get_runtime_context().get_node_id()
        return Identity(f"{socket.gethostname()}:{os.getpid()}{own}", node, versions())

    def try_gpu(self) -> str | None:
        return gpus.trial_step()

    def load(self, key: int, stored: tuple[Any, int], kept: list[int]) -> Fault | None:
        """Take in an objective, from its reference in Ray's store and its size. Forget those that are not `kept`."""
        reference, size = stored
        self._objectives = {old: objective for old, objective in self._objectives.items() if old in kept}
        try:
            with limited(self._threads):
                self._objectives[key] = loaded_objective(reference.hex(), size, lambda: ray.get(reference))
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
