import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from evoflock.cli import main
from tests.support import COMMAND, cli, patients

TABLE = ["--model", "bn-mlp", "--data", "data.csv", "--target", "sick"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model", "bn-mpl"], 'no model "bn-mpl". Did you mean "bn-mlp"?'),
        ([*TABLE, "--strategy", "tpee"], 'Did you mean "tpe"?'),
        ([*TABLE, "--set", "training.fold=3"], 'no setting "training.fold". Did you mean "folds"?'),
        ([*TABLE, "--set", "budgte=3"], 'Did you mean "budget"?'),
        ([*TABLE, "--set", "space.widht=3"], 'Did you mean "width"?'),
        ([*TABLE, "--set", "space.lr={low=0.1,high=0.01}"], "space.lr: The range is empty"),
        ([*TABLE, "--set", "space.dropout={low=0.5,high=1.5}"], "space.dropout"),
        ([*TABLE, "--set", "space.width=16000"], "10,000,000 weights"),
        ([*TABLE, "--set", "space.optimizer=lm"], '"lm" needs'),
        ([*TABLE, "--set", "nonsense"], "KEY=VALUE"),
        ([*TABLE, "--target", "Sik"], 'data.csv has no column "Sik". Did you mean "sick"?'),
        ([*TABLE, "--metric", "rmse"], 'no metric "rmse"'),
        ([*TABLE, "--budget", "0"], "budget"),
        ([*TABLE, "--timeout", "soon"], "a duration is"),
        ([*TABLE, "--workers", "none"], "workers"),
        ([*TABLE, "--data", "healthy.csv"], "one class only"),
        ([*TABLE, "--data", "tiny.csv"], "Too few rows"),
        ([*TABLE, "--data", "absent.csv"], "absent.csv"),
        (["broken.toml"], "not valid TOML"),
        (["--objective", "absent.py:f"], "absent.py"),
        ([], "--model"),
    ],
)
def test_bad_input_gets_one_message_and_exit_2_before_any_work(arguments, message, monkeypatch, capsys):
    patients().to_csv("data.csv", index=False)
    patients().assign(sick=0).to_csv("healthy.csv", index=False)
    patients(rows=8).to_csv("tiny.csv", index=False)
    Path("broken.toml").write_text("model = ")
    monkeypatch.setattr(sys, "argv", ["evoflock", "run", *arguments, "--out", "out"])
    with pytest.raises(SystemExit) as ended:
        main()
    [line] = capsys.readouterr().err.splitlines()
    assert (ended.value.code, Path("out").exists()) == (2, False)
    assert message in line


def test_help_imports_no_heavy_library():
    done = subprocess.run([sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "resume" in done.stdout
    assert not imported & {"numpy", "pandas", "pydantic", "ray", "torch"}


def test_list_names_every_model_and_strategy():
    words = cli("list").stdout.split()
    models = {"bn-mlp", "bp", "arctan", "cnn-lstm", "doc2vec-bilstm"}
    assert models | {"ga", "aga", "iga", "restart", "tpe", "gp", "nsga2", "cma", "de", "random", "grid"} <= set(words)


def test_progress_is_a_bar_on_a_terminal_and_plain_lines_elsewhere():
    Path("loss.py").write_text("import time\ndef loss(p):\n    time.sleep(0.05)\n    return p['x']\n")
    arguments = ["run", "--objective", "loss.py:loss", "--set", "space.x={low=1.0,high=2.0}", "--budget", "20"]
    plain = cli(*arguments, "--workers", 1)
    assert "20/20 evaluations, best score 1" in plain.stderr
    assert "\x1b" not in plain.stderr + plain.stdout

    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    driver = subprocess.Popen([*COMMAND, *arguments, "--workers", "1"], stderr=terminal, env=environment)
    os.close(terminal)
    shown = b""
    with open(screen, "rb", buffering=0) as reader:
        try:
            while chunk := reader.read(4096):
                shown += chunk
        except OSError:
            pass
    assert driver.wait() == 0
    assert all(part in shown for part in (b"\x1b[", b"best score 1", b" left", b"#5", b"running", b"x=1."))


def test_a_run_whose_trials_all_fail_exits_1():
    Path("loss.py").write_text("space = {'x': [1, 2]}\ndef loss(p):\n    raise KeyError('dose')\n")
    done = cli("run", "--objective", "loss.py:loss", "--workers", 1)
    assert (done.returncode, "KeyError: 'dose'" in done.stderr) == (1, True)
