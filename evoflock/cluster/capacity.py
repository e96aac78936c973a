"""What a run has to work with: this machine, a Slurm allocation or a Ray cluster."""

import math
import os
from collections.abc import Sequence
from contextlib import closing
from functools import cached_property

from evoflock.cluster import gpus, machine
from evoflock.cluster.ray.actors import Actors
from evoflock.cluster.settings import MAX_WORKERS, ClusterSettings, Node, Workers
from evoflock.search.executor import Task, gather
from evoflock.search.loop.drive import drive

JOB_NODES = "EVOFLOCK_JOB_NODES"
"""Set in a job with a Ray of its own. Its nodes are taken to be like the first, so that a late one still counts."""


def _trial_step(_: object) -> str | None:
    return gpus.trial_step()


class Capacity:
    """It looks only when it is asked, since that takes seconds. `notes` say why a GPU goes unused."""

    def __init__(self, address: str | None, settings: ClusterSettings, planned: Sequence[Node] | None = None) -> None:
        """`planned` are the nodes that a job will have, whose GPUs are taken on trust."""
        self._settings, self._planned, self._alike = settings, planned, int(os.environ.get(JOB_NODES) or 1)
        self._address = None if JOB_NODES in os.environ else address
        self._is_shared = bool(address) or planned is not None or gpus.from_slurm() is not None
        self.notes: list[str] = []

    @cached_property
    def _free(self) -> list[Node]:
        with closing(Actors(0, self._address)) as actors:
            return actors.wait_for_workers(0).free

    def _nodes(self, with_gpus: bool) -> Sequence[Node]:
        if self._planned is not None:
            return self._planned
        if self._address:
            return self._free
        return [Node(machine.cores(), len(gpus.for_workers()) if with_gpus else 0)] * self._alike

    def _troubles(self) -> list[str | None]:
        """Of each GPU that was tried."""
        if self._planned is not None:
            return [None] * self.places("cuda")
        if not self._address:
            return [card.trouble for card in gpus.cards()]
        with closing(Actors(1, self._address, "cuda", self._settings)) as actors:
            return drive(actors, [gather([Task("GPU", _trial_step)])])[0]

    def places(self, device: str) -> int:
        return self._settings.places(device, self._nodes(device == "cuda"))

    def device(self, wished: str, worth_cores: float = math.inf) -> str:
        """Settle it as "cpu" or "cuda". For this work a GPU is about as quick as `worth_cores` cores."""
        if wished == "mps":
            self.notes.append("Apple's GPU is not supported, so this run uses the cores.")
        if wished != "auto":
            return "cuda" if wished == "cuda" else "cpu"
        is_elsewhere = bool(self._address) or self._planned is not None
        if not (self.places("cuda") if is_elsewhere else gpus.has_driver()):
            return "cpu"
        # Where a GPU would lose to a single core, none need be looked at.
        if worth_cores < 1 or 0 < worth_cores * self.places("cuda") < self.places("cpu"):
            self.notes.append("These networks train sooner on the cores than on a GPU. For that, give --device cuda.")
            return "cpu"
        troubles = self._troubles()
        self.notes += [f"A GPU is left out, since it fails a trial step: {each}" for each in set(troubles) if each]
        return "cuda" if None in troubles else "cpu"

    def workers(self, asked: Workers, device: str) -> int:
        """How many to size a search for. A machine's own cores count only if they were asked for."""
        if asked != "auto":
            return asked
        return max(1, min(MAX_WORKERS, self.places(device))) if self._is_shared or device == "cuda" else 1
