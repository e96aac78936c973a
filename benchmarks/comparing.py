"""A whole comparison, from the command to its report. It should take under 5 minutes on two cores."""

import tempfile

from benchmarks.harness import Row, alone, command_seconds

STRATEGIES = "ga,aga,iga,cma,restart,random"


def comparison_seconds(seeds):
    options = ["--model", "bp", "--search", "weights", "--strategy", STRATEGIES, "--seeds", str(seeds)]
    with tempfile.TemporaryDirectory() as folder:
        return command_seconds("compare", *options, "--device", "cpu", "--out", folder)


def rows(seeds=20):
    job = f"Compare six strategies on `bp` weights: {seeds} seeds, 10,000 passes and a finish a run, 2 cores"
    yield Row(job, "s", alone(comparison_seconds, seeds, cores=2))
