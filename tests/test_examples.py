"""The examples, and the README's Python, run as they are written."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BEST = {
    "deap_toolbox": (0, 0.1),
    "feature_selection": (0.92, 1),
    "from_optuna": (0, 0.1),
    "from_ray_tune": (0, 0.001),
    "own_function": (0.92, 1),
    "own_module": (0.9, 1),
    "own_script": (0, 0.01),
    "two_objectives": (0, 0.07),
}


@pytest.mark.parametrize("name", sorted({path.stem for path in ROOT.glob("examples/*.py")} - {"train"}))
def test_an_example_finds_a_good_answer(name, capsys):
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    low, high = BEST[name]
    assert low <= float(capsys.readouterr().out.rpartition("best: ")[2]) <= high


def test_the_python_in_the_readme_runs():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)
    Path("readme.py").write_text("\n".join(blocks), encoding="utf-8")
    assert runpy.run_path("readme.py", run_name="__main__")["run"].status == "complete"
