"""Where a run's tasks are computed. None of it changes which candidates are tried."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple

from pydantic import Field, field_validator

from evoflock.search.settings import Seconds, Settings

MAX_WORKERS = 4096


class Node(NamedTuple):
    cpus: float
    gpus: float


class ClusterSettings(Settings):
    """The `[cluster]` table."""

    cpus_per_trial: int = Field(default=1, ge=1)
    """The cores, and threads, of each worker."""
    gpus_per_trial: float = Field(default=1, ge=0.01)
    """The GPUs of each worker in a GPU run. With 0.25, four workers share a GPU."""
    worker_wait: Seconds = 300
    """How long a run waits while it has no worker, before it stops."""
    hide_gpus: bool = False
    """From the user's own code in a run on the cores."""

    @field_validator("gpus_per_trial")
    @classmethod
    def _whole_or_share(cls, gpus: float) -> float:
        if gpus > 1 and gpus % 1:
            raise ValueError("above 1 it must be a whole number")
        return gpus

    def fitting(self, device: str, cpus: float, gpus: float) -> int:
        """How many workers a machine holds."""
        count = int(cpus // self.cpus_per_trial)
        if device != "cuda":
            return count
        share = self.gpus_per_trial
        return min(count, int(gpus) * int(1 / share) if share < 1 else int(gpus // share))

    def places(self, device: str, nodes: Sequence[Node]) -> int:
        return sum(self.fitting(device, *node) for node in nodes)

    def gpus_of(self, worker: int, gpus: Sequence[str]) -> str:
        """As CUDA_VISIBLE_DEVICES takes them. Workers that share GPUs are dealt out in turn."""
        count = math.ceil(self.gpus_per_trial)
        return ",".join(gpus[(worker * count + at) % len(gpus)] for at in range(count))


Workers = Annotated[int, Field(ge=1, le=MAX_WORKERS)] | Literal["auto"]
