"""Default runs of `cnn-lstm` with a horizon. Errors are RMSEs over all origins and steps ahead."""

import argparse
import tempfile
import time
import warnings

import numpy as np
import pandas as pd

import evoflock as ef
from benchmarks.forecasts import peers
from benchmarks.forecasts.sets import SETS


def ours(case, values):
    """It is trained once, on the first four fifths. Gives the run, and its table for the case's origins."""
    frame = pd.DataFrame({"step": np.arange(len(values)), "y": values})
    data = {"path": frame, "time": "step", "season": case.season, "horizon": case.horizon}
    with tempfile.TemporaryDirectory() as out:
        run = ef.run(model="cnn-lstm", data=data, out=out, quiet=True, workers=1)
        tables = [run.model.table(frame[:origin], accept="y") for origin in case.origins()]
        return run.result, pd.concat(tables)


def measure(case):
    values, began = case.values(), time.process_time()
    truth = values[case.origins()[:, None] + np.arange(case.horizon)].ravel()
    result, table = ours(case, values)
    seconds = time.process_time() - began

    def error(forecasts):
        return np.sqrt(np.mean(np.square(np.ravel(forecasts) - truth)))

    own = error(table["prediction"])
    figures = {"AutoETS": own / error(peers.auto_ets(case, values))}
    figures["seasonal naive"] = own / error(peers.seasonal_naive(case, values))
    for name in ("smoothing", "exponential_smoothing", "linear"):
        figures[name] = result["test"]["rmse"] / result["baselines"][name]["rmse"]
    for level in (80, 95):
        figures[f"in {level}%"] = np.mean((table[f"low_{level}"] <= truth) & (truth <= table[f"high_{level}"]))
    return figures | {"CPU s": seconds}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.forecasts", description=__doc__)
    parser.add_argument("--set", choices=SETS, default="held-out")
    parser.add_argument("--series", nargs="*", help="only these")
    arguments, rows = parser.parse_args(), {}
    for case in SETS[arguments.set]:
        if not arguments.series or case.name in arguments.series:
            with warnings.catch_warnings(action="ignore"):
                rows[case.name] = measure(case)
            print(case.name, *(f"{name} {value:.2f}," for name, value in rows[case.name].items()), flush=True)
    table = pd.DataFrame(rows).T
    print("Our error over that of:", np.exp(np.log(table.iloc[:, :5]).mean()).round(3).to_dict())
    print("Series where we lead:", (table.iloc[:, :5] < 1).sum().to_dict(), "of", len(table))
    print("Means:", table.iloc[:, 5:].mean().round(3).to_dict())


if __name__ == "__main__":
    main()
