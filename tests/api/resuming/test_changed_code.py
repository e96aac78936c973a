"""A resume refuses code that behaves otherwise, and only that."""

import shlex
import sys
from pathlib import Path

import pytest

import evoflock as ef
from tests.support import cli, minimize, run

X = {"x": ef.Float(0, 1)}
FILES = {
    "loss.py": "import json\nspace = {'x': {'low': 0.0, 'high': 1.0}}\ndef loss(p):\n"
    "    from parts.scaling import scaled\n    return scaled(p['x']) + json.load(open('shift.json'))['by']\n",
    "parts/__init__.py": "",
    "parts/scaling.py": "from .factor import FACTOR\ndef scaled(x):\n    return FACTOR * x\n",
    "parts/factor.py": "FACTOR = 1\n",
    "shift.json": '{"by": 1}',
}


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)


def test_a_change_in_any_file_is_named_but_comments_and_layout_pass():
    write(FILES)
    assert cli("run", "--objective", "loss.py:loss", "--budget", 3, "--out", "a").returncode == 0
    for name in ("parts/factor.py", "shift.json"):
        write({name: FILES[name].replace("1", "100")})
        done = cli("resume", "a", "--budget", 4)
        assert (done.returncode, f"{name} has changed" in done.stderr) == (2, True)
        write(FILES)
    write({"loss.py": '"""Mine."""\n# A remark.\n' + FILES["loss.py"].replace("'", '"'), "shift.json": '{\n "by":1}'})
    assert cli("resume", "a", "--budget", 4).returncode == 0
    write({"parts/factor.py": "FACTOR = 2 - 1"})
    assert cli("resume", "a", "--budget", 5, "--same-code").returncode == 0
    assert cli("resume", "a", "--budget", 6).returncode == 0


def test_a_commands_configuration_counts_and_its_log_does_not():
    script = "import sys\nopen(sys.argv[2], 'a').write('.')\nprint('{\"score\": %s}' % sys.argv[3])\n"
    write({"train.py": script, "settings.yaml": "rate: 1\n", "log.txt": ""})
    command = f"{shlex.quote(sys.executable)} -S train.py --config=settings.yaml log.txt {{x}}"
    run(command=command, space=X, strategy="random", budget=2, out="a")
    write({"settings.yaml": "# Tuned by hand.\nrate:   1\n"})
    ef.resume("a", budget=3, quiet=True)
    write({"settings.yaml": "rate: 2\n"})
    with pytest.raises(ef.InputError, match=r"settings\.yaml has changed"):
        ef.resume("a", budget=4)


CELL = """
import numpy as np
SCALE, weights, calls = 2, np.ones(3), []
class Penalty:
    def of(self, x):
        return 5 * (x > 0.5)
def helper(x):
    return SCALE * x + Penalty().of(x)
def loss(params):
    calls.append(params)
    return helper(params["x"]) * weights.sum()
"""


def defined(cell):
    exec(compile(cell, "<cell>", "exec"), names := {"__name__": "__main__"})
    return names


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ("* weights", "+ weights", "the objective"),
        ("= 2,", "= 3,", "SCALE"),
        ("5 *", "6 *", "Penalty"),
        ("ones(3", "ones(4", "weights"),
    ],
)
def test_a_function_in_a_notebook_is_refused_when_anything_it_reaches_has_changed(old, new, name):
    minimize(defined(CELL)["loss"], X, budget=8, out="a")
    with pytest.raises(ef.InputError, match=f"{name} has changed"):
        ef.resume("a", objective=defined(CELL.replace(old, new))["loss"], budget=9)


def test_a_remark_or_the_functions_own_records_change_nothing():
    first = defined(CELL)
    minimize(first["loss"], X, budget=8, out="a")
    ef.resume("a", objective=first["loss"], budget=9, quiet=True)
    again = defined(CELL.replace("def helper(x):", 'def helper(\nx):\n    """Scales."""\n\n    # Twice.'))
    ef.resume("a", objective=again["loss"], budget=10, quiet=True)
    assert (len(first["calls"]), len(again["calls"])) == (9, 1)


def test_other_code_passes_if_it_gives_every_finished_trial_its_score_again():
    minimize(lambda p: 2 * p["x"], X, budget=8, out="a")
    assert len(ef.resume("a", objective=lambda p: p["x"] + p["x"], budget=9, quiet=True).trials) == 9
