"""Which of this machine's GPUs a run may use, and whether they work."""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from evoflock.cluster.shipping import finding_evoflock

VISIBLE = "CUDA_VISIBLE_DEVICES"
DRIVERS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")
ANSWER_S = 120


class Card(NamedTuple):
    id: str
    """As CUDA_VISIBLE_DEVICES takes it."""
    name: str
    trouble: str | None


def has_driver() -> bool:
    return any(Path(driver).exists() for driver in DRIVERS)


def _visible() -> list[str]:
    return [each for each in os.environ.get(VISIBLE, "").split(",") if each not in ("", "-1", "NoDevFiles")]


def from_slurm() -> list[str] | None:
    """Those of this process's job, if it is in one. Without cgroups a job can reach the node's others too."""
    return _visible() if "SLURM_JOB_ID" in os.environ else None


def trial_step(index: int = 0) -> str | None:
    """Why torch cannot train on this GPU, if it cannot."""
    import torch

    try:
        weights = torch.ones(8, 8, device=f"cuda:{index}", requires_grad=True)
        [slopes] = torch.autograd.grad((weights @ weights).relu().sum(), weights)
        return None if bool((slopes == 16).all()) else "A trial step gave a wrong result."
    except Exception as error:
        return (str(error) or repr(error)).strip().splitlines()[0]


def unfit(worker: str, trouble: str) -> str:
    return f"The worker {worker} is left out, since its GPU fails a trial step: {trouble}"


def _try_each() -> list[Card]:
    import torch

    ids = _visible() or [str(index) for index in range(torch.cuda.device_count())]
    troubles = [trial_step(index) for index in range(torch.cuda.device_count())] or [trial_step()]
    return [
        Card(own, "GPU" if trouble else torch.cuda.get_device_name(index), trouble)
        for index, (own, trouble) in enumerate(zip(ids or ["0"], troubles, strict=False))
    ]


@cache
def cards() -> list[Card]:
    """Another process tries them, so that this one holds none of their memory, and outlives a driver that hangs."""
    if not has_driver() or from_slurm() == [] or (VISIBLE in os.environ and not _visible()):
        return []
    command, environment = [sys.executable, "-P", "-m", __name__], finding_evoflock(dict(os.environ))
    try:
        done = subprocess.run(command, capture_output=True, env=environment, timeout=ANSWER_S, check=True)
    except subprocess.SubprocessError as error:
        return [Card("0", "GPU", f"Trying it failed with {type(error).__name__}.")]
    return [Card(*each) for each in json.loads(done.stdout.splitlines()[-1])]


def usable() -> list[str]:
    return [card.id for card in cards() if not card.trouble]


def for_workers() -> list[str]:
    """A job's GPUs may serve the user's own code even if this torch can use none."""
    return usable() or from_slurm() or []


def is_first(gpu: str) -> bool:
    """Whether it is the one that "cuda" means in this process."""
    return gpu == next(iter(_visible()), "0")


def poisoning() -> str | None:
    """The CUDA error after which nothing works in this process, if there has been one."""
    cuda: Any = getattr(sys.modules.get("torch"), "cuda", None)
    try:
        if cuda and cuda.is_initialized():
            cuda.synchronize()
    except RuntimeError as error:
        return str(error).splitlines()[0]
    return None


if __name__ == "__main__":
    print(json.dumps(_try_each()))
