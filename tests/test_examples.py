"""The examples, and the Python of the README and the guides, run as they are written."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import evoflock as ef
from tests import support

ROOT = Path(__file__).parents[1]
BEST = {
    "deap_toolbox": (0, 0.1),
    "feature_selection": (0.92, 1),
    "own_function": (0.92, 1),
    "own_module": (0.9, 1),
    "own_script": (0, 0.01),
    "two_objectives": (0, 0.07),
}


@pytest.mark.parametrize("name", sorted({path.stem for path in ROOT.glob("examples/*.py")} - {"train", "digits_cnn"}))
def test_an_example_finds_a_good_answer(name, capsys):
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    low, high = BEST[name]
    assert low <= float(capsys.readouterr().out.rpartition("best: ")[2]) <= high


def test_the_digits_example_ends_alike_when_it_is_killed_in_each_of_its_ways(capsys):
    script, ways = ROOT / "examples" / "digits_cnn.py", ("pbt", "hyperband", "stacked")
    for way in ways:
        journal = Path(f"runs/digits-{way}/journal.jsonl")
        with subprocess.Popen([sys.executable, script], stdout=subprocess.DEVNULL) as process:
            support.wait_until(lambda journal=journal: journal.exists() and '"scored"' in journal.read_text())
            process.kill()
        assert ef.load(journal.parent).status == "interrupted"
    subprocess.run([sys.executable, script], check=True)
    Path("runs").rename("killed")
    runpy.run_path(str(script), run_name="__main__")
    assert float(capsys.readouterr().out.rpartition("best: ")[2]) > 0.93
    for way in ways:
        assert support.trials_of(f"killed/digits-{way}") == support.trials_of(f"runs/digits-{way}")


def run_the_python_of(page):
    np.random.seed(0)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    Path("page.py").write_text("\n".join(blocks), encoding="utf-8")
    return runpy.run_path("page.py", run_name="__main__")


def test_the_python_in_the_readme_runs():
    assert run_the_python_of("README.md")["run"].status == "complete"


@pytest.mark.parametrize("guide", ["optuna", "ray-tune", "scikit-learn", "steering", "long-trainings", "forecasts"])
def test_a_guide_runs_and_its_assertions_hold(guide):
    assert "ef" in run_the_python_of(f"docs/{guide}.md")
    assert "assert " in Path("page.py").read_text(encoding="utf-8")
