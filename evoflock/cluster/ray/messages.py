"""What the driver and its broker say to each other. Objectives, calls and values stay pickled on the way."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from evoflock.cluster.settings import ClusterSettings, Node
from evoflock.cluster.shipping import Shipment
from evoflock.search.executor import Fault


class Setup(NamedTuple):
    """The driver's first message."""

    address: str | None
    folder: Path | None
    """For the files of a Ray that the broker starts itself."""
    limit: int
    """The most workers to start."""
    wanted: int
    """So many are asked for even where there is no room, which is what makes an autoscaler add nodes."""
    device: str
    settings: ClusterSettings
    shipment: Shipment


class Keep(NamedTuple):
    key: int
    objective: bytes | None
    """None releases it."""


@dataclass
class TaskMessage:
    number: int
    key: int
    call: bytes
    timeout_s: float | None
    start_by: float | None
    listening: bool
    deaths: int = 0


class Outcome(NamedTuple):
    number: int
    value: bytes | None
    fault: Fault | None
    seconds: float = 0.0
    worker: str = ""


class ListenerCall(NamedTuple):
    """From a running task to its listener."""

    number: int
    ticket: int
    message: Any


class ListenerReply(NamedTuple):
    ticket: int
    message: Any


class Census(NamedTuple):
    workers: int
    """That are ready for tasks."""
    places: int
    """For workers, on the nodes that are alive."""
    free: list[Node]
    """What other jobs had left of each node when this one came."""


class News(NamedTuple):
    """For the user."""

    line: str
