"""What runs inside each process: it takes objectives and calls from its connection until that closes."""

import os
import pickle
import shutil
import signal
import sys
import threading
import time
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle

from evoflock.cluster import gpus
from evoflock.cluster.inprocess import attempt, fault_of
from evoflock.cluster.local.setup import Setup
from evoflock.cluster.relay import relay_output
from evoflock.cluster.shipping import loaded_objective
from evoflock.search.executor import Task
from evoflock.search.sharing import share_through

LOOK_EVERY_S = 0.2


def _end(setup: Setup) -> None:
    """A worker leads its own group, which also holds the processes that its tasks started."""
    shutil.rmtree(setup.folder, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


def _end_with_the_driver(setup: Setup) -> None:
    while os.getppid() == setup.driver:
        time.sleep(LOOK_EVERY_S)
    _end(setup)


class Worker:
    """Each message to the driver is a pair of a kind, which `Processes` knows, and its content."""

    def __init__(self, connection: Connection, setup: Setup) -> None:
        self._connection, self._threads = connection, setup.threads
        self._objectives: dict[int, Any] = {}
        self._one_question, self._one_message = threading.Lock(), threading.Lock()
        sys.path[:], sys.argv[:] = setup.path, setup.argv
        share_through(setup.folder)
        if setup.relays_output:
            relay_output(partial(self._send, "printed"))
        if setup.tries_gpu and os.environ.get(gpus.VISIBLE) and (trouble := gpus.trial_step()):
            self._send("unfit", trouble)

    def _send(self, kind: str, content: Any) -> None:
        message = cloudpickle.dumps((kind, content))
        with self._one_message:
            self._connection.send_bytes(message)

    def _ask(self, message: Any) -> Any:
        with self._one_question:
            self._send("ask", message)
            return self._connection.recv()

    def serve(self) -> None:
        while True:
            if task := self._take(*self._connection.recv()):
                self._send("begun", None)
                self._run(task)

    def _take(self, kept: list[int], key: int, objective: bytes | None, call: bytes) -> Task | None:
        self._objectives = {old: each for old, each in self._objectives.items() if old in kept}
        try:
            if objective:
                self._objectives[key] = loaded_objective(f"objective {key}", len(objective), lambda: objective)
            function, args = pickle.loads(call)
        except Exception as error:
            self._send("unloadable", fault_of(error))
            return None
        return Task(self._objectives[key], function, args, listener=self._ask)

    def _run(self, task: Task) -> None:
        done = attempt(task, "", self._threads)
        sys.stdout.flush()
        sys.stderr.flush()
        try:
            self._send("done", (done.value, done.fault, done.seconds))
        except Exception as error:
            self._send("done", (None, fault_of(error), done.seconds))


if __name__ == "__main__":
    os.set_inheritable(int(sys.argv[1]), False)
    to_driver = Connection(int(sys.argv[1]))
    first: Setup = to_driver.recv()
    threading.Thread(target=_end_with_the_driver, args=(first,), daemon=True).start()
    try:
        Worker(to_driver, first).serve()
    except (EOFError, ConnectionError):
        _end(first)
