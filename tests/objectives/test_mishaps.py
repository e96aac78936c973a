"""Code that ends badly, and disks that fill, give a clear word and lose nothing."""

import errno
import resource
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import evoflock as ef
from tests.support import COMMAND, cli, minimize, run, trials_of

X = {"x": ef.Float(0, 1)}
SPACE = "space = {'x': {'low': 0.0, 'high': 1.0}}\n"


def test_torch_is_seeded_when_the_function_itself_imports_it():
    Path("loss.py").write_text(SPACE + "def loss(p):\n    import torch\n    return torch.rand(1).item()\n")
    assert cli("run", "--objective", "loss.py:loss", "--budget", 2, "--out", "late").returncode == 0
    import torch  # noqa: F401

    assert trials_of("late") == trials_of(run(objective="loss.py:loss", budget=2).path)


def test_the_last_lines_of_a_script_that_fails_are_shown(capsys):
    Path("t.sh").write_text('[ $1 = 1 ] && { echo "out of cheese" >&2; exit 3; }\necho "{\\"score\\": $2}"')
    found = run(command="sh t.sh {trial} {x}", space=X, budget=3, strategy="random", quiet=False)
    assert "out of cheese" in capsys.readouterr().err
    assert "out of cheese" in found.trials["error"][1]
    assert "| out of cheese" in cli("show", found.path).stdout


@pytest.mark.timeout(30)
def test_a_trial_ends_with_its_script_though_a_child_is_left():
    Path("t.sh").write_text('sleep 60 &\nprintf "{\\"score\\": $1}"')
    trials = run(command="sh t.sh {x}", space=X, budget=2, strategy="random").trials
    assert trials["score"].tolist() == trials["x"].tolist()


def test_a_script_keeps_what_it_prints_after_its_last_step():
    script = "import json, sys\nx = float(sys.argv[1])\nprint(json.dumps({'epoch': 5, 'score': 9 + x}))\n"
    Path("t.py").write_text(script + "print(json.dumps({'score': x}))")
    command = f"{shlex.quote(sys.executable)} -S t.py {{x}}"
    trials = run(command=command, space=X, budget=12, strategy="random", schedule="async").trials
    assert trials["score"].tolist() == trials["x"].tolist()


def test_a_message_that_is_not_utf8_is_kept():
    def loss(params):
        name = b"caf\xe9".decode(errors="surrogateescape")
        if params["x"] > 0.5:
            raise ValueError(name)
        return {"score": params["x"], "file": name}

    found = minimize(loss, X, budget=12)
    assert "ValueError: caf" in (found.path / "trials.csv").read_text()
    assert "ValueError: caf" in (found.path / "report.html").read_text()


@pytest.mark.parametrize(
    ("code", "exit_code"),
    [("def loss(p): os._exit(0)", 1), ("os._exit(0)", 2), ("raise SystemExit(0)", 2)],
)
def test_code_that_exits_with_zero_is_no_success(code, exit_code):
    Path("loss.py").write_text(f"import os\n{SPACE}{code}\n")
    done = cli("run", "--objective", "loss.py:loss", "--budget", 2, "--workers", 1)
    assert (done.returncode, "SystemExit" in done.stderr) == (exit_code, True)


def test_a_full_disk_is_said_and_the_run_goes_on_afterwards():
    def fill_up():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    Path("loss.py").write_text(SPACE + "def loss(p): return p['x']\n")
    arguments = ["run", "--objective", "loss.py:loss", "--budget", "40", "--out", "cut"]
    done = subprocess.run([*COMMAND, *arguments], preexec_fn=fill_up, capture_output=True, text=True)
    assert (done.returncode, "is full" in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    ef.resume("cut", quiet=True)
    assert trials_of("cut") == trials_of(run(objective="loss.py:loss", budget=40).path)


def filling_a_disk_once():
    calls = []

    def loss(params):
        calls.append(params)
        if len(calls) == 3:
            raise OSError(errno.ENOSPC, "No space left on device")
        return params["x"]

    return loss


def test_a_trial_that_meets_the_runs_full_disk_is_not_recorded_as_failed(monkeypatch):
    loss = filling_a_disk_once()
    with monkeypatch.context() as patch:
        patch.setattr("evoflock.search.store.folder.TemporaryFile", lambda dir: open("/dev/full", "wb", 0))  # noqa: SIM115
        with pytest.raises(ef.RunError, match="is full"):
            minimize(loss, X, budget=6, out="a")
    assert set(ef.resume("a", objective=loss, quiet=True).trials["status"]) == {"complete"}


def test_a_trial_that_fills_another_disk_fails_alone():
    statuses = minimize(filling_a_disk_once(), X, budget=6).trials["status"]
    assert list(statuses) == ["complete"] * 2 + ["failed"] + ["complete"] * 3


def test_a_run_whose_trials_all_failed_starts_again_once_mended():
    with pytest.raises(ef.RunError, match="All 5 trials failed"):
        minimize(lambda p: p["y"], X, budget=5, out="a")
    assert list(ef.resume("a", objective=lambda p: p["x"], quiet=True).trials["status"]) == ["complete"] * 5
    assert "KeyError" in Path("a/failed-starts.jsonl").read_text()


def test_a_score_that_is_still_passing_through_a_pipe_at_the_scripts_end_counts():
    Path("train.sh").write_text("""echo "{\\"score\\": $1}" | (sleep 0.3; cat) &""")
    trials = run(command="sh train.sh {x}", space=X, budget=2).trials
    assert list(trials["score"]) == list(trials["x"])


@pytest.mark.parametrize("left", [b"", b'{"kind":"run","form'])
@pytest.mark.parametrize("again", ["run", "resume"])
def test_a_run_whose_journal_is_empty_starts_again(left, again):
    before = trials_of(minimize(lambda p: p["x"], X, budget=5, out="a").path)
    for name in ("trials.csv", "result.json", "report.html"):
        Path("a", name).unlink()
    Path("a/journal.jsonl").write_bytes(left)
    if again == "run":
        minimize(lambda p: p["x"], X, budget=5, out="a")
    else:
        ef.resume("a", objective=lambda p: p["x"], quiet=True)
    assert trials_of("a") == before
