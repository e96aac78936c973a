"""What the driver and its broker say to each other. Objectives, calls and values stay pickled on the way."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from evoflock.cluster.settings import ClusterSettings
from evoflock.cluster.shipping import Shipment
from evoflock.search.executor import Fault


class Setup(NamedTuple):
    """The driver's first message."""

    address: str | None
    folder: Path | None
    """For the files of a Ray that the broker starts itself."""
    limit: int
    """The most workers to start."""
    device: str
    gpus: int
    """Of this machine."""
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
    gpus: int


class Printed(NamedTuple):
    """By a worker."""

    stream: str
    text: str


class Lost(NamedTuple):
    worker: str
