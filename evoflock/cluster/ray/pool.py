"""Inside the broker: keeps an actor in every place that the cluster has, and feeds each from one queue."""

import math
import time
from collections.abc import Callable, Mapping
from itertools import count
from queue import PriorityQueue
from threading import Lock, Thread
from typing import Any

import ray
from ray._private.state import available_resources_per_node
from ray.exceptions import ActorUnavailableError, GetTimeoutError, NodeDiedError, OutOfMemoryError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from evoflock.cluster.gpus import unfit
from evoflock.cluster.ray.messages import Census, Keep, ListenerReply, News, Outcome, Setup, TaskMessage
from evoflock.cluster.ray.switchboard import open_switchboard
from evoflock.cluster.ray.worker import Identity, Worker, versions
from evoflock.cluster.settings import Node
from evoflock.search.errors import RunError
from evoflock.search.executor import DEATHS_TO_BLAME, EXPIRED, crashed, timed_out

MAX_FAILED_STARTS = 3
LOOK_EVERY_S = 2.0

_Actor: Any = ray.remote(Worker)
_echo: Any = ray.remote(num_cpus=0, max_retries=0)(lambda: None)


def _node(resources: Mapping[str, float]) -> Node:
    return Node(resources.get("CPU", 0), resources.get("GPU", 0))


class Pool:
    def __init__(self, setup: Setup, send: Callable[[Any], None]) -> None:
        self.setup, self.send = setup, send
        self.shipment = ray.put(setup.shipment)
        self.versions = versions()
        self.objectives: dict[int, Any] = {}
        self.messages: PriorityQueue[tuple[int, TaskMessage]] = PriorityQueue()
        self.switchboard: Any = None
        self.seats: dict[int, Seat] = {}
        self.failed_starts = self.places = 0
        self.free = [_node(each) for each in available_resources_per_node().values()]
        self.tries_gpus, self.dead_nodes = False, set[str]()
        self._numbers, self._lock = count(), Lock()

    def take(self, message: Keep | TaskMessage | ListenerReply) -> None:
        if isinstance(message, TaskMessage):
            if message.listening and self.switchboard is None:
                self.switchboard = open_switchboard(self.send)
            self.messages.put((message.number, message))
        elif isinstance(message, ListenerReply):
            self.switchboard.answer.remote(message)
        elif message.objective is None:
            del self.objectives[message.key]
        else:
            # From the object store it travels once to each node.
            self.objectives[message.key] = ray.put(message.objective), len(message.objective)

    def top_up(self) -> None:
        """Start actors for the places that are new, or whose actor has died."""
        setup = self.setup
        known = ray.nodes()
        nodes = [_node(node["Resources"]) for node in known if node["Alive"]]
        self.dead_nodes = {node["NodeID"] for node in known if not node["Alive"]}
        self.places = min(setup.limit, setup.settings.places(setup.device, nodes))
        for _ in range(max(self.places, setup.wanted) - len(self.seats)):
            seat = Seat(self, next(self._numbers))
            self.seats[seat.number] = seat
            Thread(target=seat.serve, daemon=True).start()
        self.announce()

    def announce(self) -> None:
        with self._lock:
            self.send(Census(sum(seat.ready for seat in list(self.seats.values())), self.places, self.free))


class Seat:
    """One actor, and the thread that waits on it."""

    def __init__(self, pool: Pool, number: int) -> None:
        self.pool, self.number = pool, number
        settings, gpus = pool.setup.settings, pool.setup.device == "cuda"
        needs = {"num_cpus": settings.cpus_per_trial, "num_gpus": settings.gpus_per_trial if gpus else 0}
        self.actor = _Actor.options(**needs, scheduling_strategy="SPREAD").remote(
            pool.shipment, settings.cpus_per_trial, settings.hide_gpus and not gpus
        )
        self.identity = Identity("", "", {})
        self.ready = False
        self.loaded: set[int] = set()

    def serve(self) -> None:
        pool = self.pool
        try:
            if not self._start():
                # It keeps its place, so that no other worker is given that GPU.
                return
            while self._fill(pool.messages.get()[1]):
                pass
        except RayError as error:
            pool.failed_starts += 1
            if pool.failed_starts >= MAX_FAILED_STARTS * max(1, pool.places):
                pool.send(RunError(f"Workers do not start. Every node needs the same evoflock and Python.\n{error}"))
        except RunError as error:
            pool.send(error)
        ray.kill(self.actor)
        del pool.seats[self.number]
        pool.announce()

    def _answer(self, call: Any, timeout_s: float | None = None) -> Any:
        """Ray itself would wait minutes on a node that it has given up, if that was cut off rather than killed."""
        deadline = time.monotonic() + (timeout_s or math.inf)
        while self.identity.node not in self.pool.dead_nodes:
            try:
                return ray.get(call, timeout=min(LOOK_EVERY_S, max(0, deadline - time.monotonic())))
            except GetTimeoutError:
                if time.monotonic() >= deadline:
                    raise
        raise NodeDiedError(f"The node of {self.identity.name} is gone.")

    def _start(self) -> bool:
        self.identity = self._answer(self.actor.identify.remote())
        for package, ours in self.pool.versions.items():
            if (theirs := self.identity.versions[package]) != ours:
                raise RunError(
                    f"The worker {self.identity.name} has {package} {theirs}, but the driver has {ours}. "
                    "Install the same version on every node."
                )
        if self.pool.tries_gpus and (trouble := self._answer(self.actor.try_gpu.remote())):
            self.pool.send(News(unfit(self.identity.name, trouble)))
            return False
        # Loading imports the objective's libraries, which takes seconds that no task should wait for.
        for key in list(self.pool.objectives)[-1:]:
            self._load(key)
        self.ready, self.pool.failed_starts = True, 0
        self.pool.announce()
        return True

    def _load(self, key: int) -> None:
        objectives = dict(self.pool.objectives)
        if key in objectives and key not in self.loaded:
            if fault := self._answer(self.actor.load.remote(key, objectives[key], list(objectives))):
                raise RunError(f"The worker {self.identity.name} cannot load the objective.\n{fault.traceback}")
            self.loaded.add(key)

    def _fill(self, message: TaskMessage) -> bool:
        """Run a task and report on it, or put it back. Says whether the actor is still of use."""
        if message.start_by is not None and time.monotonic() > message.start_by:
            self.pool.send(Outcome(message.number, None, EXPIRED))
            return True
        began, fault = None, None
        try:
            self._prepare(message)
            began = time.monotonic()
            running = self.actor.run.remote(message.number, message.key, message.call, self.pool.switchboard)
            value, fault, seconds = self._answer(running, message.timeout_s)
            if not fault or fault.kind != "device":
                self.pool.send(Outcome(message.number, value, fault, seconds, self.identity.name))
                return True
            self.pool.send(News(f"Lost the worker {self.identity.name}. {fault.message}"))
            self.pool.tries_gpus = self.pool.setup.device == "cuda"
            message.deaths += 1
            fault = crashed(message.deaths, fault) if message.deaths >= DEATHS_TO_BLAME else None
        except GetTimeoutError:
            fault = timed_out(message.timeout_s or 0)
        except RayError as error:
            self.pool.send(News(f"Lost the worker {self.identity.name}."))
            has_died_under_it = began is not None and not isinstance(error, ActorUnavailableError)
            message.deaths += has_died_under_it and self._node_lives()
            if message.deaths >= DEATHS_TO_BLAME:
                kind: Any = "memory" if isinstance(error, OutOfMemoryError) else "crash"
                fault = crashed(message.deaths)._replace(kind=kind, traceback=str(error))
        if fault and began:
            self.pool.send(Outcome(message.number, None, fault, time.monotonic() - began, self.identity.name))
        else:
            self.pool.messages.put((message.number, message))
        return False

    def _prepare(self, message: TaskMessage) -> None:
        if message.deaths:
            # An actor that died unnoticed, while idle, must not count against the task.
            self._answer(self.actor.identify.remote())
        self._load(message.key)

    def _node_lives(self) -> bool:
        """Ray lists a node as alive for up to a minute after its end, so only an answer from it is proof."""
        there = NodeAffinitySchedulingStrategy(self.identity.node, soft=False)
        try:
            self._answer(_echo.options(scheduling_strategy=there).remote())
        except RayError:
            return False
        return True
