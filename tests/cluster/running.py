"""Runs and tasks on an executor that several tests share."""

import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil

import evoflock as ef
from evoflock.api.assembly.prepare import prepare
from evoflock.api.running.conduct import conduct
from evoflock.api.running.progress import Display
from evoflock.api.spec import collect
from evoflock.search.loop.drive import drive
from evoflock.search.objective import Objective
from evoflock.search.results import Results, Score
from evoflock.search.store.folder import RunFolder

SPACE = {"x": ef.Float(-5, 5), "n": ef.Int(1, 9), "kind": ef.Choice(["a", "b"])}


def bowl(params):
    return (params["x"] - 1) ** 2 + abs(params["n"] - 3) + (params["kind"] == "a")


def sleepy(params):
    time.sleep(os.urandom(1)[0] / 255 * 0.02)
    return bowl(params)


class Blank(Objective):
    """It counts the tasks that it has seen in its process."""

    space, scores, seen = ef.Vector(1, 0, 1), (Score("score"),), 0

    def evaluate(self, batch):
        return Results(batch.values, np.ones(len(batch)))


def run_on(executor, out, **settings):
    prepared, folder = prepare(collect(None, {"device": "cpu"} | settings)), RunFolder(out)
    with folder.owned():
        drive(executor, [conduct(prepared, folder, Display())])
    executor.release(prepared.plan.objective)
    return ef.load(out)


def outcome(executor, task):
    executor.submit(task)
    while not (ended := executor.wait()):
        pass
    [done] = ended
    return done


def first_time(marker):
    """True in exactly one of all the processes that ask."""
    try:
        Path(marker).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    return False


def poison_this_process():
    """As after a CUDA error, of which torch gives the same report ever after."""

    def synchronize():
        raise RuntimeError("CUDA error: an illegal memory access was encountered\nFor debugging ...")

    sys.modules["torch"] = SimpleNamespace(cuda=SimpleNamespace(is_initialized=lambda: True, synchronize=synchronize))
    synchronize()
