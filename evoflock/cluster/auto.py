"""The executor that starts in the driver's process, and moves to workers once they would repay their start."""

import time
from collections import deque
from collections.abc import Callable
from threading import Event, Lock, Thread

from evoflock.cluster.inprocess import attempt
from evoflock.cluster.local.processes import Processes
from evoflock.search.errors import InputError, RunError
from evoflock.search.executor import EXPIRED, Done, Task
from evoflock.search.objective import Objective

START_S = 10.0
"""Workers are started when they would save more than this."""
MESSAGE_S = 0.003
"""Tasks shorter than this gain nothing from travelling."""
LOOK_EVERY_S = 0.25


def _load(objective: Objective) -> None:
    """A task after which a worker holds the objective, and has imported its libraries."""


class Auto:
    """Tasks run in the main thread, where Ctrl-C reaches them. A second thread acts while one runs long."""

    def __init__(self, places: int, threads: int, start: Callable[[], Processes], say: Callable[[str], None]) -> None:
        self._places, self._threads, self._say = places, threads, say
        self._start: Callable[[], Processes] | None = start
        self._processes: Processes | None = None
        self._moved = False
        self._queue: deque[Task] = deque()
        self._failure: Exception | None = None
        self._began: float | None = None
        self._typical_s = self._shareable_s = 0.0
        self._lock, self._closed = Lock(), Event()
        Thread(target=self._watch, daemon=True).start()

    @property
    def workers(self) -> int:
        return self._processes.workers if self._processes and self._moved else 1

    @property
    def room(self) -> int:
        """In-process it still holds enough tasks to fill the workers, should they come."""
        return self._processes.room if self._processes and self._moved else 2 * self._places - len(self._queue)

    def submit(self, task: Task) -> None:
        if self._processes and self._moved:
            self._processes.submit(task)
        else:
            self._queue.append(task)

    def wait(self) -> list[Done]:
        self._review(0.0)
        if self._failure:
            raise self._failure
        if self._processes and self._moved:
            return [done for done in self._processes.wait() if done.task.function is not _load]
        if not self._queue:
            return []
        task = self._queue.popleft()
        if task.has_expired:
            return [Done(task, fault=EXPIRED)]
        self._began = time.monotonic()
        try:
            done = attempt(task, "driver", self._threads)
        finally:
            with self._lock:
                self._began = None
        if done.fault and done.fault.kind == "device":
            self._leave_for_good(task, done.fault.message)
            return []
        self._typical_s = (self._typical_s + done.seconds) / 2
        self._shareable_s += done.seconds if self._queue else 0.0
        return [done]

    def _leave_for_good(self, task: Task, trouble: str) -> None:
        if not self._start:
            raise RunError(f"{trouble}. This process cannot use the GPU again. Go on with `evoflock resume`.")
        self._say(f"{trouble}. This process cannot use the GPU again, so another takes over.")
        self._queue.appendleft(task)
        self._move(self._processes or self._start())

    def _move(self, processes: Processes) -> None:
        self._processes, self._moved = processes, True
        while self._queue:
            processes.submit(self._queue.popleft())

    def _watch(self) -> None:
        while not self._closed.wait(LOOK_EVERY_S):
            with self._lock:
                if self._began is not None:
                    self._review(time.monotonic() - self._began)

    def _is_worth_it(self, running_s: float) -> bool:
        each_s, spent_s = max(self._typical_s, running_s), self._shareable_s + running_s
        if not self._queue or len(self._queue) + bool(running_s) < 2 or each_s < MESSAGE_S:
            return False
        # Of many short jobs none knows the whole, but what has lasted long is likely to last as long again.
        left_s = max(each_s * (self._queue[-1].followers + len(self._queue)), spent_s)
        return spent_s >= START_S / 10 and left_s * (1 - 1 / self._places) >= START_S

    def _review(self, running_s: float) -> None:
        if self._moved or not self._start or not (self._processes or self._is_worth_it(running_s)):
            return
        try:
            if not self._processes:
                self._processes = self._start()
                for _ in range(self._places):
                    self._processes.submit(Task(self._queue[0].objective, _load))
            # A worker says that it has begun, and then that it is done.
            if self._processes.poll() or self._processes.poll():
                self._say(f"Using {self._places} workers on this machine.")
                self._move(self._processes)
        except (InputError, RunError) as error:
            if self._moved:
                self._failure = error
                return
            self._say(f"Staying in this process. {error}")
            self._start = None
            self._stop_processes()

    def release(self, objective: Objective) -> None:
        if self._processes:
            self._processes.release(objective)

    def _stop_processes(self) -> None:
        if self._processes:
            self._processes.close()
            self._processes = None

    def close(self) -> None:
        self._closed.set()
        self._stop_processes()
