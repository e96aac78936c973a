"""What runs inside each process: it takes objectives and calls from its connection until that closes."""

import os
import pickle
import signal
import sys
import threading
import time
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle

from evoflock.cluster.inprocess import attempt, fault_of
from evoflock.search.executor import Task

LOOK_EVERY_S = 0.2


def _end_with(driver: int) -> None:
    """A worker leads its own group, which also holds the processes that its tasks started."""
    while os.getppid() == driver:
        time.sleep(LOOK_EVERY_S)
    os.killpg(0, signal.SIGKILL)


class Worker:
    """Each message to the driver is a pair: "unloadable", "begun", "ask" or "done", and its content."""

    def __init__(self, connection: Connection, threads: int) -> None:
        self._connection, self._threads = connection, threads
        self._objectives: dict[int, Any] = {}
        self._one_question = threading.Lock()

    def _send(self, kind: str, content: Any) -> None:
        self._connection.send_bytes(cloudpickle.dumps((kind, content)))

    def _ask(self, message: Any) -> Any:
        with self._one_question:
            self._send("ask", message)
            return self._connection.recv()

    def serve(self) -> None:
        sys.path[:], sys.argv[:] = self._connection.recv()
        while True:
            kept, key, objective, call = self._connection.recv()
            self._objectives = {old: each for old, each in self._objectives.items() if old in kept}
            try:
                if objective:
                    self._objectives[key] = pickle.loads(objective)
                function, args = pickle.loads(call)
                task = Task(self._objectives[key], function, args, listener=self._ask)
            except Exception as error:
                self._send("unloadable", fault_of(error))
                continue
            self._send("begun", None)
            self._run(task)

    def _run(self, task: Task) -> None:
        done = attempt(task, "", self._threads)
        sys.stdout.flush()
        try:
            self._send("done", (done.value, done.fault, done.seconds))
        except Exception as error:
            self._send("done", (None, fault_of(error), done.seconds))


if __name__ == "__main__":
    descriptor, threads, driver = map(int, sys.argv[1:])
    os.set_inheritable(descriptor, False)
    threading.Thread(target=_end_with, args=(driver,), daemon=True).start()
    try:
        Worker(Connection(descriptor), threads).serve()
    except (EOFError, ConnectionError):
        os.killpg(0, signal.SIGKILL)
