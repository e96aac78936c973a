"""The executor that runs tasks in processes of this machine."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import count
from multiprocessing import Pipe
from multiprocessing.connection import wait
from typing import Any

import cloudpickle

from evoflock.cluster.gpus import VISIBLE, unfit
from evoflock.cluster.local.setup import Setup
from evoflock.cluster.quiet import private_folder
from evoflock.cluster.shipping import finding_evoflock, pickled_objective
from evoflock.cluster.threads import VARIABLES
from evoflock.search.errors import RunError
from evoflock.search.executor import DEATHS_TO_BLAME, EXPIRED, Done, Fault, Task, crashed, timed_out
from evoflock.search.objective import Objective

LOOK_EVERY_S = 0.2


class Child:
    def __init__(self, setup: Setup, gpu_ids: str | None) -> None:
        self.connection, theirs = Pipe()
        self.gpu_ids = gpu_ids
        variables = dict.fromkeys(VARIABLES, str(setup.threads)) | ({} if gpu_ids is None else {VISIBLE: gpu_ids})
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "evoflock.cluster.local.worker", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=finding_evoflock(dict(os.environ)) | variables,
                start_new_session=True,
            )
        self.name = f"{socket.gethostname()}:{self.process.pid}" + (f":gpu{gpu_ids}" if gpu_ids else "")
        self.loaded: set[int] = set()
        self.task: Task | None = None
        self.began: float | None = None
        self.send(setup)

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
    def __init__(
        self,
        workers: int,
        threads: int = 1,
        gpu_ids: Sequence[str] = (),
        say: Callable[[str], None] = lambda line: None,
    ) -> None:
        """`gpu_ids` has CUDA_VISIBLE_DEVICES for each worker. Without them, workers see what this process sees."""
        self._folder, self._say = private_folder(), say
        is_redirected = sys.stdout is not sys.__stdout__ or sys.stderr is not sys.__stderr__
        self._setup = Setup(os.getpid(), threads, sys.path, sys.argv, self._folder, is_redirected)
        self._children = [Child(self._setup, gpu_ids[at] if gpu_ids else None) for at in range(workers)]
        self._objectives: dict[Objective, tuple[int, bytes]] = {}
        self._keys = count()
        self._queue: deque[Task] = deque()
        self._deaths: Counter[Task] = Counter()
        self._ended: list[Done] = []

    @property
    def workers(self) -> int:
        return len(self._children)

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
        ended: list[Done] = []
        while not ended and (self._busy or self._ended):
            ended = self.poll(0.0 if self._ended else LOOK_EVERY_S)
        return ended

    def poll(self, seconds: float = 0.0) -> list[Done]:
        """The tasks that have ended, after waiting up to so long for a word from a worker."""
        busy = self._busy
        ready = wait([child.connection for child in busy], seconds)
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
        if kind == "printed":
            getattr(sys, content.stream).write(content.text)
        if kind == "done" and content[1] and content[1].kind == "device":
            self._after_death(child, task, content[1])
        elif kind == "done":
            value, fault, seconds = content
            self._ended.append(Done(task, value, fault, child.name, seconds))
            child.task = None
        elif kind == "unloadable":
            raise RunError(f"The worker {child.name} cannot load the objective.\n{content.traceback}")
        elif kind == "unfit":
            self._leave_out(child, task, content)
        elif kind == "begun":
            child.began = time.monotonic()
        elif task.timeout_s and child.seconds > task.timeout_s:
            self._give_up(child, task, timed_out(task.timeout_s))
        elif kind == "ask":
            child.send(task.listener and task.listener(content))
        # A process that the task forked may keep the connection of a dead worker open.
        elif kind == "dead" or (kind == "silent" and child.process.poll() is not None):
            self._after_death(child, task)

    def _after_death(self, child: Child, task: Task, of_the_device: Fault | None = None) -> None:
        self._say(f"Lost the worker {child.name}. {of_the_device.message if of_the_device else ''}".strip())
        if of_the_device:
            self._setup = self._setup._replace(tries_gpu=True)
        self._deaths[task] += 1
        if self._deaths[task] >= DEATHS_TO_BLAME:
            self._give_up(child, task, crashed(self._deaths.pop(task), of_the_device))
        else:
            self._replace(child)
            self._queue.appendleft(task)

    def _leave_out(self, child: Child, task: Task, trouble: str) -> None:
        child.kill()
        self._children.remove(child)
        self._queue.appendleft(task)
        if not self._children:
            raise RunError(f"No GPU works any more: {trouble} Go on with `evoflock resume` where one does.")
        self._say(unfit(child.name, trouble))

    def _give_up(self, child: Child, task: Task, fault: Fault) -> None:
        self._ended.append(Done(task, None, fault, child.name, child.seconds))
        self._replace(child)

    def _replace(self, child: Child) -> Child:
        child.kill()
        self._children[self._children.index(child)] = fresh = Child(self._setup, child.gpu_ids)
        return fresh

    def release(self, objective: Objective) -> None:
        self._objectives.pop(objective, None)

    def close(self) -> None:
        while self._children:
            self._children.pop().kill()
        shutil.rmtree(self._folder, ignore_errors=True)
