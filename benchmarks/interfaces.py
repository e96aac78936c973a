"""Every model and both searches, from the command line and from Python, in-process and on two workers, at two sizes.

The figure is the search, from its first task's start to its last one's end, with fixed epochs and no pruning.
Peers run on one core, and are credited with twice that speed on two. The remark times each whole call.
"""

import tempfile
from pathlib import Path

import tomli_w

import evoflock as ef
from benchmarks.harness import Row, Side, alone, command_seconds, prepared, seconds, table
from evoflock.models.data import synthetic
from evoflock.search.store.records import Arrived, Generations, Scored

MODELS = {
    # The data and its small size, then the budgets of the two searches on it. The large data gets a quarter.
    "bn-mlp": (lambda rows: table(rows, 12, seed=7), 1000, 128, 40_000),
    "bp": (lambda rows: table(rows, 12, seed=8, regression=True), 1000, 512, 200_000),
    "arctan": (lambda rows: table(rows, 12, seed=9), 1000, 512, 200_000),
    "cnn-lstm": (synthetic.clinic_cases, 300, 96, 6000),
    "doc2vec-bilstm": (synthetic.diagnoses, 600, 16, 1000),
}
POPULATION = 50


def spec_of(model, search, budget, path):
    data = {"path": str(path)} | ({} if "lstm" in model else {"target": "y"})
    weights = {"name": "iga", "islands": 2, "population": POPULATION}
    strategy = weights if search == "weights" else {"name": "random", "pruning": False}
    training = {"epochs": 3 if model == "doc2vec-bilstm" else 10, "patience": 0}
    return {
        "model": model,
        "search": search,
        "budget": budget,
        "data": data,
        "strategy": strategy,
        "training": training,
    }


def ours(spec, workers, interface):
    """The seconds of the search, and of the whole call."""
    with tempfile.TemporaryDirectory() as folder:
        if interface == "CLI":
            whole = command_seconds("run", spec, "--workers", workers, "--device", "cpu", "--out", folder)
        else:
            whole = seconds(lambda: ef.run(spec, workers=workers, device="cpu", out=folder, quiet=True))
        tasks = [task for task in ef.load(folder).folder.journal.read(Scored, Generations, Arrived) if task.time]
    return max(task.time for task in tasks) - min(task.time - task.seconds for task in tasks), whole


def peer(spec):
    from benchmarks.peers import plain

    objective = prepared(**spec).plan.objective
    if spec["search"] == "weights":
        return plain.evotorch_seconds(objective, spec["budget"], POPULATION)
    return plain.optuna_seconds(objective, spec["budget"])


def rows_of(job, spec, file):
    file.write_text(tomli_w.dumps(spec))
    name = "EvoTorch" if spec["search"] == "weights" else "Optuna with torch.nn"
    theirs = alone(peer, spec)
    for workers, where in {1: "in-process", 2: "two workers"}.items():
        sides = {interface: alone(ours, file, workers, interface, cores=workers) for interface in ("CLI", "Python")}
        mine = Side(sum(side.value[0] for side in sides.values()) / 2, max(side.megabytes for side in sides.values()))
        whole = ", ".join(f"{interface} {side.value[1]:.1f} s" for interface, side in sides.items())
        yield Row(f"{job}, {where}", "s", mine, {name: Side(theirs.value / workers)}, whole)


def rows():
    with tempfile.TemporaryDirectory() as folder:
        for model, (make, small, *budgets) in MODELS.items():
            for size, share in {small: 1, 10 * small: 4}.items():
                make(size).to_csv(path := Path(folder, "data.csv"), index=False)
                for search, budget in zip(("architecture", "weights"), budgets, strict=True):
                    job = f"`{model}`, {search}, size {size:,}, budget {budget // share:,}"
                    yield from rows_of(job, spec_of(model, search, budget // share, path), Path(folder, "spec.toml"))
