"""The real scheduler on simulated workers, whose clock is virtual. The driver's own CPU time passes on it too."""

import heapq
import tempfile
import threading
import time
from collections import deque
from itertools import count
from queue import SimpleQueue

import numpy as np

import evoflock as ef
from benchmarks.harness import prepared
from evoflock.search.executor import LISTENER, Done
from evoflock.search.loop.drive import drive
from evoflock.search.loop.start import search
from evoflock.search.store.folder import RunFolder
from evoflock.search.store.tables import trials


class VirtualClock:
    """Runs functions in threads, one at a time, in the order of their virtual sleeps."""

    def __init__(self):
        self.now = 0.0
        self._sleepers, self._order, self._paused = [], count(), SimpleQueue()

    def _alarm(self, seconds):
        heapq.heappush(self._sleepers, (self.now + seconds, next(self._order), alarm := threading.Event()))
        return alarm

    def spawn(self, function, *args):
        alarm = self._alarm(0)

        def run():
            alarm.wait()
            try:
                function(*args)
            finally:
                self._paused.put(None)

        threading.Thread(target=run, daemon=True).start()

    def sleep(self, seconds):
        alarm = self._alarm(seconds)
        self._paused.put(None)
        alarm.wait()

    def step(self, until=np.inf):
        """Wake the next sleeper, if there is one by then."""
        if not self._sleepers or self._sleepers[0][0] > until:
            return False
        self.now, _, alarm = heapq.heappop(self._sleepers)
        alarm.set()
        self._paused.get()
        return True


class Simulated:
    """An executor with the queue of the Ray one. Without `driver_time` a simulation is repeatable."""

    def __init__(self, workers, clock, driver_time=True, message_s=0.0):
        self.workers, self.clock, self.driver_time = workers, clock, driver_time
        self.message_s, self.driver_s = message_s, 0.0
        self.busy_s, self.pending, self.free = 0.0, 0, workers
        self._queue, self._ended, self._cpu = deque(), [], time.thread_time()

    @property
    def room(self):
        return 2 * self.workers - self.pending

    def _catch_up(self, more_s=0.0):
        """Let the workers go on for as long as the driver has been thinking."""
        thought_s = self.driver_time * (time.thread_time() - self._cpu) + more_s
        until, self.driver_s = self.clock.now + thought_s, self.driver_s + thought_s
        while self.clock.step(until):
            pass
        self.clock.now, self._cpu = until, time.thread_time()

    def _work(self):
        while self._queue:
            task, began = self._queue.popleft(), self.clock.now
            LISTENER.set(task.listener)
            value = task()
            self._ended.append(Done(task, value, seconds=self.clock.now - began))
            self.busy_s += self.clock.now - began
        self.free += 1

    def submit(self, task):
        self._catch_up(self.message_s)
        self._queue.append(task)
        self.pending += 1
        if self.free:
            self.free -= 1
            self.clock.spawn(self._work)

    def wait(self):
        self._catch_up()
        while not self._ended and self.clock.step():
            pass
        ended, self._ended, self._cpu = self._ended, [], time.thread_time()
        self.pending -= len(ended)
        return ended


def simulate(executor, function, space, **settings):
    """`function` takes the parameters and the trial."""
    plan = prepared(objective=function, space=space, **settings).plan
    # Trials overlap in one process here, so they cannot each redirect its output.
    plan.objective.copies_output = False
    with tempfile.TemporaryDirectory() as path, (folder := RunFolder(path)).owned():
        folder.begin(b"", scores=plan.objective.scores, parameters=list(space))
        drive(executor, [search(plan, folder, lambda tally: None)])
        return trials(folder.journal)


def busy_share(workers=64, budget=2000, shortest_s=10.0, driver_time=True, **settings):
    """From the first trial's start to the last one's end, with lengths spread over a factor of ten on a log scale."""
    clock = VirtualClock()

    def uneven(params, trial):
        clock.sleep(shortest_s * 10 ** np.random.default_rng(trial.seed).random())
        return sum(value**2 for value in params.values())

    executor = Simulated(workers, clock, driver_time)
    simulate(executor, uneven, {name: ef.Float(-1, 1) for name in "abcd"}, budget=budget, **settings)
    return executor.busy_s / (workers * clock.now)


TRAINING = {"lr": (0.0, 1.0), "size": (0.0, 1.0), "decay": (0.0, 1.0), "dropout": (0.0, 1.0)}
EPOCHS = 100


def training(params, number, seed):
    """The seconds and loss of each epoch. Larger models are up to ten times slower, and curves cross."""
    random = np.random.default_rng([seed, number])
    offsets = np.array([params[name] for name in TRAINING]) - [0.35, 0.7, 0.5, 0.25]
    floor = 0.1 + offsets**2 @ [1.0, 0.5, 0.3, 0.3]
    epochs = np.arange(1, EPOCHS + 1)
    losses = floor + 0.6 * np.exp(-epochs / (4 + 12 * (1 - params["lr"]))) + 0.005 * random.normal(size=EPOCHS)
    return [(10 ** params["size"], loss) for loss in losses]


def time_to_target(seed, target, workers=16, budget=100, driver_time=True, **settings):
    """When a trial first ends with a loss at or below the target; infinity if none does."""
    clock, reached = VirtualClock(), [np.inf]

    def train(params, trial):
        for epoch, (seconds, loss) in enumerate(training(params, trial.number, seed), 1):
            clock.sleep(seconds)
            trial.report(epoch, loss)
        if loss <= target:
            reached.append(clock.now)
        return loss

    space = {name: ef.Float(*ends) for name, ends in TRAINING.items()}
    simulate(
        Simulated(workers, clock, driver_time), train, space, schedule="async", budget=budget, seed=seed, **settings
    )
    return min(reached)
