"""Prints one table of benchmarks. Each suite is a module here with a `rows()` function."""

import argparse
import importlib

SUITES = ["stack", "evolution"]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}; by default all")
    suites = parser.parse_args().suites or SUITES
    print("| Job | Unit | evoflock | Peak MB | Peers, and how many times better evoflock is |\n|---|---|---|---|---|")
    for suite in suites:
        for row in importlib.import_module(f"benchmarks.{suite}").rows():
            ranked = sorted(row.peers, key=row.ratio)
            peers = "; ".join(f"{name} {row.peers[name].value:,.4g} (**{row.ratio(name):.3g}×**)" for name in ranked)
            print(
                f"| {row.job} | {row.unit} | {row.ours.value:,.6g} | {row.ours.megabytes:.0f} | {peers} |", flush=True
            )


if __name__ == "__main__":
    main()
