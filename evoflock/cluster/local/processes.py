"""The executor that runs tasks in processes of this machine."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections import Counter, deque
from contextlib import suppress
from itertools import count
from multiprocessing import Pipe
from multiprocessing.connection import wait
from typing import Any

import cloudpickle

from evoflock.cluster.shipping import finding_evoflock, pickled_objective
from evoflock.cluster.threads import VARIABLES
from evoflock.search.errors import RunError
from evoflock.search.executor import DEATHS_TO_BLAME, EXPIRED, Done, Fault, Task, crashed, timed_out
from evoflock.search.objective import Objective

LOOK_EVERY_S = 0.2


class Child:
    def __init__(self, threads: int) -> None:
        self.connection, theirs = Pipe()
        arguments = map(str, (theirs.fileno(), threads, os.getpid()))
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "evoflock.cluster.local.worker", *arguments],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=finding_evoflock(dict(os.environ)) | dict.fromkeys(VARIABLES, str(threads)),
                start_new_session=True,
            )
        self.name = f"{socket.gethostname()}:{self.process.pid}"
        self.loaded: set[int] = set()
        self.task: Task | None = None
        self.began: float | None = None
        self.send((sys.path, sys.argv))

    def send(self, message: Any) -> None:
        # Its death is noticed at the next read.
        with suppress(OSError):
            self.connection.send_bytes(cloudpickle.dumps(message))

    @property
    def seconds(self) -> float:
        return 0.0 if self.began is None else time.monotonic() - self.began

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.connection.close()


class Processes:
    def __init__(self, workers: int, threads: int = 1) -> None:
        self.workers, self._threads = workers, threads
        self._children = [Child(threads) for _ in range(workers)]
        self._objectives: dict[Objective, tuple[int, bytes]] = {}
        self._keys = count()
        self._queue: deque[Task] = deque()
        self._deaths: Counter[Task] = Counter()
        self._ended: list[Done] = []

    @property
    def _busy(self) -> list[Child]:
        return [child for child in self._children if child.task]

    @property
    def room(self) -> int:
        return 2 * self.workers - len(self._queue) - len(self._busy)

    def submit(self, task: Task) -> None:
        if task.objective not in self._objectives:
            self._objectives[task.objective] = next(self._keys), pickled_objective(task.objective)
        self._queue.append(task)
        self._hand_out()

    def _hand_out(self) -> None:
        while self._queue and (idle := [child for child in self._children if not child.task]):
            if (task := self._queue.popleft()).has_expired:
                self._ended.append(Done(task, fault=EXPIRED))
                continue
            child = idle[0] if idle[0].process.poll() is None else self._replace(idle[0])
            key, objective = self._objectives[task.objective]
            kept = [each for each, _ in self._objectives.values()]
            call = cloudpickle.dumps((task.function, task.args))
            child.send((kept, key, None if key in child.loaded else objective, call))
            child.loaded.add(key)
            child.task, child.began = task, None

    def wait(self) -> list[Done]:
        while not self._ended and (busy := self._busy):
            ready = wait([child.connection for child in busy], LOOK_EVERY_S)
            for child in busy:
                self._attend(child, child.connection in ready)
            self._hand_out()
        ended, self._ended = self._ended, []
        return ended

    def _attend(self, child: Child, has_spoken: bool) -> None:
        task = child.task
        assert task
        content: Any = None
        kind = "silent"
        if has_spoken:
            try:
                kind, content = child.connection.recv()
            except (EOFError, ConnectionError):
                kind = "dead"
        if kind == "done":
            value, fault, seconds = content
            self._ended.append(Done(task, value, fault, child.name, seconds))
            child.task = None
        elif kind == "unloadable":
            raise RunError(f"The worker {child.name} cannot load the objective.\n{content.traceback}")
        elif kind == "begun":
            child.began = time.monotonic()
        elif task.timeout_s and child.seconds > task.timeout_s:
            self._give_up(child, task, timed_out(task.timeout_s))
        elif kind == "ask":
            child.send(task.listener and task.listener(content))
        # A process that the task forked may keep the connection of a dead worker open.
        elif kind == "dead" or child.process.poll() is not None:
            self._after_death(child, task)

    def _after_death(self, child: Child, task: Task) -> None:
        self._deaths[task] += 1
        if self._deaths[task] >= DEATHS_TO_BLAME:
            self._give_up(child, task, crashed(self._deaths.pop(task)))
        else:
            self._replace(child)
            self._queue.appendleft(task)

    def _give_up(self, child: Child, task: Task, fault: Fault) -> None:
        self._ended.append(Done(task, None, fault, child.name, child.seconds))
        self._replace(child)

    def _replace(self, child: Child) -> Child:
        child.kill()
        self._children[self._children.index(child)] = fresh = Child(self._threads)
        return fresh

    def release(self, objective: Objective) -> None:
        self._objectives.pop(objective, None)

    def close(self) -> None:
        while self._children:
            self._children.pop().kill()
