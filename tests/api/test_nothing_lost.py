"""Promises 1 and 4: one answer per seed, whatever stops a run; and no run overwrites another."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import evoflock as ef
from tests.support import COMMAND, QUICK, cli, minimize, patients, run, trials_of, wait_until

SPACE = {"x": ef.Float(-5, 5)}
OBJECTIVE = """
import os, time, pathlib
import evoflock as ef

space = {space}

def loss(point):
    with open("calls", "a") as calls:
        calls.write(".")
    time.sleep({pause})
    while os.path.exists("hold") and os.path.getsize("calls") > int(pathlib.Path("hold").read_text()):
        pathlib.Path("held").touch()
        time.sleep(0.02)
    return float(sum(v * v for v in (point.values() if isinstance(point, dict) else point)))
"""


def square(params):
    return params["x"] ** 2


def held_run(after, space, pause, *arguments):
    """A driver that is stuck inside the evaluation that follows the first `after`."""
    Path("loss.py").write_text(OBJECTIVE.format(space=space, pause=pause))
    Path("hold").write_text(str(after))
    command = [*COMMAND, "run", "--objective", "loss.py:loss", "--workers", "1", "--out", "cut", *arguments]
    driver = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    wait_until(lambda: Path("held").exists() or driver.poll() is not None)
    return driver


@pytest.mark.parametrize(("sign", "code"), [(signal.SIGKILL, -9), (signal.SIGTERM, 130), (signal.SIGINT, 130)])
def test_a_trial_that_was_killed_runs_again_and_finished_ones_do_not(sign, code):
    driver = held_run(7, '{"x": ef.Float(-5, 5)}', 0.05, "--budget", "20")
    try:
        assert (ef.load("cut").status, ef.load("cut").result["evaluations"]) == ("running", 7)
        with pytest.raises(ef.InputError, match=f"in use by process {driver.pid}"):
            ef.resume("cut")
    finally:
        driver.send_signal(sign)
        driver.communicate()
    assert (driver.returncode, ef.load("cut").status) == (code, "interrupted")
    os.remove("hold")
    assert len(ef.resume("cut", quiet=True).trials) == 20
    assert os.path.getsize("calls") == 21
    assert len(ef.resume("cut", budget=30, quiet=True).trials) == 30
    run(objective="loss.py:loss", budget=30, out="whole")
    assert trials_of("cut") == trials_of("whole")


def test_adaptive_islands_that_were_killed_go_on_to_the_same_populations_and_rates():
    arguments = [
        "--strategy",
        "aga",
        "--budget",
        "900",
        "--set",
        "strategy.islands=2",
        "--set",
        "strategy.migrate_every=2",
    ]
    driver = held_run(650, "ef.Vector(6, -1, 1)", 0.003, *arguments)
    driver.kill()
    driver.communicate()
    os.remove("hold")
    ef.resume("cut", quiet=True)
    assert os.path.getsize("calls") < 650 + 900 - 100
    strategy = {"name": "aga", "islands": 2, "migrate_every": 2}
    minimize(lambda x: float(sum(v * v for v in x)), ef.Vector(6, -1, 1), strategy=strategy, budget=900, out="whole")
    assert trials_of("cut") == trials_of("whole")


def test_a_model_search_gives_the_same_trials_and_model_after_sigkill_at_odd_sizes():
    patients(rows=203).to_csv("data.csv", index=False)
    Path("spec.toml").write_text(
        'model = "bn-mlp"\nbudget = 45\nworkers = 1\ndevice = "cpu"\n[data]\npath = "data.csv"\ntarget = "sick"\n'
        "[strategy]\npopulation = 7\n[training]\nfolds = 3\nepochs = 12\n[space]\nbatch_size = 27\n"
    )
    journal = Path("cut/journal.jsonl")
    driver = subprocess.Popen([*COMMAND, "run", "spec.toml", "--out", "cut"], env=os.environ | {"PYTHONHASHSEED": "7"})
    wait_until(lambda: journal.exists() and journal.read_bytes().count(b'"scored"') >= 3)
    driver.kill()
    driver.wait()
    journal.write_bytes(journal.read_bytes()[:-20])
    assert ef.resume("cut", budget=40, quiet=True).result["test_looks"] == 1
    cut, whole = ef.resume("cut", budget=45, quiet=True), ef.run("spec.toml", out="whole", quiet=True)
    assert trials_of("cut") == trials_of("whole")
    assert set(whole.trials["status"]) == {"complete", "pruned"}
    assert Path("cut/model/weights.safetensors").read_bytes() == Path("whole/model/weights.safetensors").read_bytes()
    assert (cut.result["test"], cut.result["test_looks"]) == (whole.result["test"], 2)
    assert ef.resume("cut", quiet=True).result["test_looks"] == 2
    ef.run("whole/spec.toml", out="again", quiet=True)
    assert trials_of("again") == trials_of("whole")


def test_a_torn_record_is_the_only_one_redone():
    calls = []

    def slow(params):
        calls.append(params)
        time.sleep(0.001)
        return square(params)

    minimize(slow, SPACE, budget=12, out="a")
    before, lines = trials_of("a"), Path("a/journal.jsonl").read_bytes().splitlines(keepends=True)
    last = max(at for at, line in enumerate(lines) if b'"scored"' in line)
    Path("a/journal.jsonl").write_bytes(b"".join(lines[:last]) + lines[last][:40])
    ef.resume("a", objective=slow, quiet=True)
    assert len(calls) == 12 + len(json.loads(lines[last])["trials"]) < 24
    assert trials_of("a") == before


def test_a_timeout_stops_a_run_that_can_then_go_on():
    def slow(params):
        time.sleep(0.06)
        return square(params)

    stopped = minimize(slow, SPACE, budget=40, timeout="0.2s", out="cut")
    assert stopped.result["stopped"] == "timeout"
    assert 0 < stopped.result["evaluations"] == len(stopped.trials) < 40
    assert ef.resume("cut", objective=square, timeout="1h", quiet=True).result["stopped"] == "budget"
    minimize(square, SPACE, budget=40, out="whole")
    assert trials_of("cut") == trials_of("whole")


def test_a_budget_of_passes_ends_at_the_trial_that_spends_it():
    found = run(model="bn-mlp", data=patients(), target="sick", budget_passes=100, training=QUICK)
    passes = found.trials["passes"]
    assert passes.iloc[:-1].sum() < 100 <= passes.sum() == found.result["passes"]


def test_a_resume_is_refused_when_the_data_space_or_code_has_changed():
    patients().to_csv("data.csv", index=False)
    run(model="bp", data="data.csv", target="sick", budget=2, training=QUICK, out="model")
    journal = Path("model/journal.jsonl").read_bytes()
    with pytest.raises(ef.InputError, match=r"space\.lr changed"):
        ef.resume("model", space={"lr": 0.5})
    with pytest.raises(ef.InputError, match="2 are done"):
        ef.resume("model", budget=1)
    patients(seed=1).to_csv("data.csv", index=False)
    with pytest.raises(ef.InputError, match="the data changed"):
        ef.resume("model")
    assert Path("model/journal.jsonl").read_bytes() == journal

    Path("loss.py").write_text("def loss(p):\n    return p['x']\n")
    minimize("loss.py:loss", SPACE, budget=2, out="file")
    Path("loss.py").write_text("open('imported', 'w')\n")
    with pytest.raises(ef.InputError, match=r"loss\.py has changed"):
        ef.resume("file")
    assert not Path("imported").exists()

    minimize(square, SPACE, budget=2, out="object")
    with pytest.raises(ef.InputError, match=r"objective=\.\.\."):
        ef.resume("object")


def test_no_run_overwrites_another_or_a_users_file():
    first, second = (minimize(square, SPACE, budget=3) for _ in range(2))
    assert first.path != second.path
    files = {path: path.read_bytes() for path in first.path.iterdir()}
    done = cli("run", "--model", "bn-mlp", "--out", first.path)
    assert (done.returncode, "already holds a run" in done.stderr) == (2, True)
    assert {path: path.read_bytes() for path in first.path.iterdir()} == files
    Path("spec.toml").write_text("# mine")
    with pytest.raises(ef.InputError, match="would overwrite"):
        minimize(square, SPACE, out=".")


@pytest.mark.parametrize(("direction", "best"), [("minimize", 1), ("maximize", 3)])
def test_nan_never_wins(direction, best):
    found = minimize(lambda p: [np.nan, 3, 1, 2][p["i"]], {"i": ef.Int(0, 3)}, direction=direction)
    assert (found.best_score, found.result["failures"], found.result["evaluations"]) == (best, 1, 4)


@pytest.mark.parametrize("space", [SPACE, ef.Vector(2, 0, 1)])
def test_a_run_in_which_all_fails_stops_early_with_the_first_traceback(space):
    with pytest.raises(ef.RunError, match=r"(?s)All \d\d trials failed.*Traceback.*AttributeError"):
        minimize(lambda point: point.misspelt, space, budget=500_000, out="a")
    assert ef.load("a").status == "failed"


def test_the_number_of_files_does_not_grow_with_the_trials():
    few, many = (minimize(square, SPACE, strategy="random", budget=budget) for budget in (100, 10_000))
    assert len(many.trials) == 10_000
    assert sorted(os.listdir(few.path)) == sorted(os.listdir(many.path))


def test_a_folder_from_a_newer_release_is_refused():
    journal = minimize(square, SPACE, budget=1).path / "journal.jsonl"
    journal.write_bytes(journal.read_bytes().replace(b'"format":2', b'"format":99', 1))
    with pytest.raises(ef.InputError, match="newer evoflock"):
        ef.load(journal.parent)


def test_one_worker_and_a_plain_function_import_neither_ray_nor_torch():
    script = (
        "import sys, evoflock as ef; ef.minimize(lambda p: p['x'], {'x': ef.Float(0, 1)}, budget=3, workers=1);"
        "print(sorted({'ray', 'torch', 'gensim'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
