"""A user's project for jobs to run."""

from pathlib import Path

import pandas as pd

from tests import support

AWKWARD = """a 'b' "c" $(touch injected) `d` #e 100%j é"""
OBJECTIVE = '''
import os, socket, time
from pathlib import Path

from bowl import depth

HERE, calls = Path({here!r}), []


def loss(params):
    """In a job, each worker signs in, and waits after its free calls until the test opens the gate."""
    if os.environ.get("IN_JOB"):
        if not calls:
            (HERE / f"on-{{socket.gethostname()}} {{os.getpid()}} {{os.environ.get('CUDA_VISIBLE_DEVICES')}}").touch()
        calls.append(time.sleep(0.1))
        while len(calls) > {free} and not (HERE / "open").exists():
            time.sleep(0.05)
    return depth(params["x"])
'''
SPEC = """
objective = "code/objective.py:loss"
budget = 24
seed = 3
workers = 1
strategy = { name = "random" }
space = { x = { low = -2.0, high = 2.0 } }
"""
MODEL_SPEC = """
model = "bn-mlp"
budget = 4
data = { path = "../data/patients.csv", target = "sick" }
strategy = { name = "random" }
training = { folds = 2, epochs = 3, finalists = 1 }
"""


class Project:
    def __init__(self, path, free_calls="2"):
        """`free_calls` is Python for how many a worker gets before the gate."""
        self.path = Path(path).absolute()
        self.spec, self.out = self.path / "spec.toml", self.path / "run"
        (self.path / "code").mkdir(parents=True)
        (self.path / "code/bowl.py").write_text("def depth(x):\n    return (x - 1) ** 2\n")
        (self.path / "code/objective.py").write_text(OBJECTIVE.format(here=str(self.path), free=free_calls))
        self.spec.write_text(SPEC)

    def with_the_default_strategy(self):
        self.spec.write_text(SPEC.replace('strategy = { name = "random" }', "").replace("24", "60"))
        return self

    def use_a_model(self):
        (self.path.parent / "data").mkdir()
        support.patients().to_csv(self.path.parent / "data/patients.csv", index=False)
        self.spec.write_text(MODEL_SPEC)
        return self

    def hosts(self):
        return {path.name.removeprefix("on-").split()[0] for path in self.path.glob("on-*")}

    def workers_on(self, host):
        """The GPUs of each that has signed in."""
        return sorted(",".join(sorted(path.name.split()[2].split(","))) for path in self.path.glob(f"on-{host} *"))

    def forget_workers(self):
        for path in self.path.glob("on-*"):
            path.unlink()

    def open_gate(self):
        (self.path / "open").touch()

    def evaluations(self):
        return len(pd.read_csv(self.out / "trials.csv"))

    def local_trials(self, **settings):
        return support.trials_of(support.run(spec=self.spec, out=self.path / "local", **settings).path)
