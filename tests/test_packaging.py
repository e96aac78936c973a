"""The package as users install it, away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import evoflock as ef
from tests import support

ROOT = Path(__file__).parents[1]


def call(*command, **options):
    return subprocess.run([*map(str, command)], check=True, capture_output=True, text=True, **options).stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_a_search_on_the_shipped_sample(source, tmp_path):
    copy = tmp_path / "source"
    shutil.copytree(ROOT / "evoflock", copy / "evoflock")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    pip, offline = [sys.executable, "-m", "pip"], ["--no-deps", "--no-build-isolation", "--no-index"]
    if source == "wheel":
        call(*pip, "wheel", *offline, "--wheel-dir", tmp_path, copy)
        [wanted] = tmp_path.glob("evoflock-*.whl")
    else:
        git = [
            "git",
            "-C",
            copy,
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.org",
            "-c",
            "commit.gpgsign=false",
        ]
        for step in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
            call(*git, *step)
        wanted = f"git+{copy.as_uri()}"
    call(*pip, "install", *offline, "--target", tmp_path / "site", wanted)
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    found = call(sys.executable, "-c", "import evoflock; print(evoflock.__file__)", env=environment)
    assert found.startswith(str(tmp_path / "site"))
    quick = ["--budget", 2, "--workers", 1, "--set", "training.epochs=3", "--set", "training.folds=2"]
    call(tmp_path / "site/bin/evoflock", "run", "--model", "arctan", *quick, "--out", "run", env=environment)
    assert {"model", "report.html", "result.json", "spec.toml", "trials.csv"} <= set(os.listdir("run"))


@pytest.fixture
def without_gensim(monkeypatch):
    for name in {"gensim", *(name for name in sys.modules if name.startswith("gensim."))}:
        monkeypatch.setitem(sys.modules, name, None)


@pytest.mark.usefixtures("without_gensim")
def test_without_gensim_a_saved_doc2vec_model_predicts():
    stored = ROOT / "tests/released/format-1/doc2vec-bilstm"
    support.command_line("predict", shutil.copytree(stored, "run"), f"{stored}.rows.csv", "--out", "now.csv")
    now, then = pd.read_csv("now.csv"), pd.read_csv(f"{stored}.predictions.csv")
    pd.testing.assert_frame_equal(now[then.columns], then, rtol=1e-4, atol=1e-6)


@pytest.mark.usefixtures("without_gensim")
def test_without_gensim_doc2vec_is_listed_and_training_it_names_the_extra():
    assert "doc2vec-bilstm" in support.command_line("list")
    with pytest.raises(ef.InputError, match=r'pip install "\.\[visits\]"'):
        support.run(model="doc2vec-bilstm", budget=1, out="run")
    assert not Path("run").exists()


def as_on_windows(*arguments):
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text("import sys\nsys.platform = 'win32'\n")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([os.path.abspath("site"), str(ROOT)])}
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("start", [["-c", "import evoflock"], ["mine.py"], ["-m", "mine", "evoflock"]])
def test_on_windows_an_import_is_refused_and_wsl_is_named(start):
    Path("mine").mkdir()
    for name in ("mine.py", "mine/__init__.py"):
        Path(name).write_text("import evoflock\n")
    last_line = as_on_windows(*start).stderr.splitlines()[-1]
    assert last_line.startswith("ImportError: evoflock does not run on Windows")
    assert "WSL" in last_line


@pytest.mark.parametrize("start", [["-m", "evoflock"], ["Scripts/evoflock"], ["Scripts/evoflock.exe"]])
def test_on_windows_the_command_line_says_so_in_one_line(start):
    Path("Scripts").mkdir()
    for name in ("evoflock", "evoflock.exe"):
        Path("Scripts", name).write_text("from evoflock.cli import main\nmain()\n")
    done = as_on_windows(*start, "run", "spec.toml")
    [line] = done.stderr.splitlines()
    assert done.returncode == 2
    assert line.startswith("Error: evoflock does not run on Windows")
    assert "WSL" in line
