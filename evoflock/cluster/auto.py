"""The executor that starts in the driver's process, and moves to actors once they would repay their start."""

import time
from collections import deque
from collections.abc import Callable
from threading import Event, Lock, Thread

from evoflock.cluster.inprocess import attempt
from evoflock.cluster.ray.actors import Actors
from evoflock.search.errors import InputError, RunError
from evoflock.search.executor import EXPIRED, Done, Task
from evoflock.search.objective import Objective

START_S = 10.0
"""About what it takes until actors work. They are started when they would save more than this."""
MESSAGE_S = 0.003
"""Tasks shorter than this gain nothing from travelling."""
LOOK_EVERY_S = 0.25


class Auto:
    """Tasks run in the main thread, where Ctrl-C reaches them. A second thread acts while one runs long."""

    def __init__(self, places: int, threads: int, start: Callable[[], Actors], say: Callable[[str], None]) -> None:
        self._places, self._threads, self._say = places, threads, say
        self._start: Callable[[], Actors] | None = start
        self._actors: Actors | None = None
        self._moved = False
        self._queue: deque[Task] = deque()
        self._began: float | None = None
        self._typical_s = self._shareable_s = 0.0
        self._lock, self._closed = Lock(), Event()
        Thread(target=self._watch, daemon=True).start()

    @property
    def workers(self) -> int:
        return self._actors.workers if self._actors and self._moved else 1

    @property
    def room(self) -> int:
        """In-process it still holds enough tasks to fill the actors, should they come."""
        return self._actors.room if self._actors and self._moved else 2 * self._places - len(self._queue)

    def submit(self, task: Task) -> None:
        if self._actors and self._moved:
            self._actors.submit(task)
        else:
            self._queue.append(task)

    def wait(self) -> list[Done]:
        self._review(0.0)
        if self._actors and self._moved:
            return self._actors.wait()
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
        self._typical_s = (self._typical_s + done.seconds) / 2
        self._shareable_s += done.seconds if self._queue else 0.0
        return [done]

    def _watch(self) -> None:
        while not self._closed.wait(LOOK_EVERY_S):
            with self._lock:
                if self._began is not None:
                    self._review(time.monotonic() - self._began)

    def _review(self, running_s: float) -> None:
        each_s, spent_s = max(self._typical_s, running_s), self._shareable_s + running_s
        if self._moved or not self._start or len(self._queue) + bool(running_s) < 2 or each_s < MESSAGE_S:
            return
        # Of many short jobs none knows the whole, but what has lasted long is likely to last as long again.
        left_s = max(each_s * (self._queue[-1].followers + len(self._queue)), spent_s)
        if not self._actors and (spent_s < START_S / 10 or left_s * (1 - 1 / self._places) < START_S):
            return
        try:
            self._actors = self._actors or self._start()
            for task in self._queue:
                self._actors.keep(task.objective)
            self._actors.poll()
            self._moved = self._actors.workers > 0
        except (InputError, RunError) as error:
            self._say(f"Staying in this process. {error}")
            self._start = None
            self._stop_actors()
        while self._actors and self._moved and self._queue:
            self._actors.submit(self._queue.popleft())

    def release(self, objective: Objective) -> None:
        if self._actors:
            self._actors.release(objective)

    def _stop_actors(self) -> None:
        if self._actors:
            self._actors.close()
            self._actors = None

    def close(self) -> None:
        self._closed.set()
        self._stop_actors()
