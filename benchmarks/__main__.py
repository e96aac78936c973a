"""Prints one table of benchmarks. Each suite is a module here with a `rows()` function."""

import argparse
import importlib
import math

SUITES = [
    "stack",
    "evolution",
    "modules",
    "own_tensors",
    "sequences",
    "interfaces",
    "commands",
    "scale",
    "sampler",
    "tuning",
    "switching",
    "long_trainings",
    "cluster",
    "filling",
    "comparing",
    "reporting",
]


def figure(value):
    return "" if math.isnan(value) else f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"gpu, or any of {', '.join(SUITES)} (the default)")
    suites = parser.parse_args().suites or SUITES
    print("| Job | Unit | evoflock | Peak MB | Peers, and how many times better evoflock is | Remark |")
    print("|---" * 6 + "|")
    for suite in suites:
        for row in importlib.import_module(f"benchmarks.{suite}").rows():
            ranked = sorted(row.peers, key=row.ratio)
            peers = "; ".join(f"{name} {figure(row.peers[name].value)} (**{row.ratio(name):.3g}×**)" for name in ranked)
            cells = row.job, row.unit, figure(row.ours.value), figure(round(row.ours.megabytes, 0)), peers, row.remark
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
