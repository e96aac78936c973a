"""The package as users install it, away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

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
