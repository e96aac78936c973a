"""A user's own script, run once a trial."""

import json
import shlex
import sys
from pathlib import Path

import pytest

import evoflock as ef
from evoflock.objectives.template import Template
from evoflock.search.space.named import Named
from tests import support
from tests.cluster.running import alive

X = {"x": ef.Float(0, 1)}
PYTHON = shlex.quote(sys.executable) + " -S"


def search(script, arguments="{x}", space=X, **settings):
    Path("train.py").write_text("import json, os, sys\n" + script)
    defaults = {"strategy": "random", "budget": 4}
    return support.run(command=f"{PYTHON} train.py {arguments}", space=space, **defaults | settings)


def test_scores_and_metrics_are_read_among_other_output():
    script = """
print("starting"); print(3); print("{broken"); sys.stdout.buffer.write(b"\\xff\\n"); print("warning", file=sys.stderr)
print(json.dumps({"accuracy": 0.0}))
print("50%\\r" + json.dumps({"accuracy": float(sys.argv[1]), "threads": os.environ["OMP_NUM_THREADS"]}))
"""
    run = search(script, metric="accuracy", direction="maximize", cluster={"cpus_per_trial": 2})
    assert run.best_score == run.trials["x"].max()
    assert set(run.trials["threads"]) == {"2"}
    output = (run.path / f"trials/{run.result['best']['trial']}/output.txt").read_bytes()
    assert b"starting" in output
    assert b"warning" in output


def test_values_stay_text():
    odd = ["a b", "$(touch pwned); 'x\"", "{x}"]
    run = search('print(json.dumps({"score": 0, "got": sys.argv[1]}))', "--name={name}", {"name": odd})
    assert sorted(run.trials["got"]) == sorted(f"--name={text}" for text in odd)


def test_placeholders():
    space = Named({"kind": ["a", "b"], "n": ef.Int(1, 9, when={"kind": "b"}), "lr": ef.Float(0, 1)})
    template = Template("""t -v --n {n} --m={n} --lr {lr:.2f} {params} '{"k":1}' {{lr}}""", space)
    filled = template.fill({"kind": "a", "lr": 0.126, "params": {"kind": "a"}})
    assert filled == ["t", "-v", "--lr", "0.13", json.dumps({"kind": "a"}), '{"k":1}', "{lr}"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("echo {xx}", 'Did you mean "x"'),
        ("echo", "never uses {x}"),
        ("echo {x} > log", "without a shell"),
        ("echo '{x}", "cannot be split"),
        ("no-such-program {x}", "no program"),
        ("sh missing.sh {x}", "no such file"),
    ],
)
def test_a_bad_command_is_refused_before_any_work(command, message):
    with pytest.raises(ef.InputError, match=message):
        support.run(command=command, space=X, out="run")
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("script", "message"),
    [("1 / 0", r"(?s)code 1.*ZeroDivisionError"), ("print('{\"loss\": 1}')", "keys loss.*--metric")],
)
def test_a_failure_shows_what_the_script_printed(script, message):
    with pytest.raises(ef.RunError, match=message):
        search(script)


def test_a_pruned_script_is_ended_with_its_children():
    Path("train.sh").write_text("""
sleep 600 > /dev/null &
echo $! >> children
echo "{\\"epoch\\": 5, \\"score\\": $1}"
[ $1 = 0 ] || wait
echo "{\\"epoch\\": 6, \\"score\\": $1}"
""")
    run = support.run(command="sh train.sh {trial} {x}", space=X, strategy="random", schedule="async", budget=3)
    assert list(run.trials["status"]) == ["complete", "pruned", "pruned"]
    support.wait_until(lambda: not any(map(alive, Path("children").read_text().split())))


def test_it_runs_beside_its_spec_and_a_changed_script_is_not_resumed():
    (project := Path("my project")).mkdir()
    (project / "train.sh").write_text('echo "{\\"a\\": $1, \\"b\\": -$1}"')
    (project / "spec.toml").write_text("""
command = "sh train.sh {x}"
direction = { a = "minimize", b = "minimize" }
space.x = { low = 0.1, high = 0.9 }
""")
    assert len(support.run(spec=project / "spec.toml", strategy="random", budget=3, out="run").front) == 3
    assert len(ef.resume("run", budget=4, quiet=True).front) == 4
    (project / "train.sh").write_text("true")
    with pytest.raises(ef.InputError, match=r"train\.sh has changed"):
        ef.resume("run", budget=5)
