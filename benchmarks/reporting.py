"""The report of a run of 10,000 trials: the time to write it and to open it, and its size."""

import math
import tempfile

from benchmarks.harness import Row, Side, alone, seconds
from evoflock.api.results.load import load

TRIALS, PARAMETERS = 10_000, 10


def _loss(params):
    return sum((at + 1) * (value - math.sin(at)) ** 2 for at, value in enumerate(params.values()))


def search(folder, trials):
    import evoflock as ef

    space = {f"x{at}": ef.Float(-5, 5) for at in range(PARAMETERS)}
    return ef.minimize(_loss, space, strategy="random", budget=trials, workers=1, out=folder, quiet=True).best_score


def write(folder):
    from evoflock import load

    return seconds(load(folder).report)


def rows(trials=TRIALS):
    from tests.report.browser import PROGRAM, chromium

    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        alone(search, small, 100)
        yield Row("Write the report of 100 trials", "s", alone(write, small))
        alone(search, large, trials)
        yield Row(f"Write the report of {trials:,} trials", "s", alone(write, large))
        path = load(large).report()
        yield Row(f"Size of the report of {trials:,} trials", "MB", Side(path.stat().st_size / 1e6))
        if PROGRAM:
            with chromium() as browser:
                yield Row(f"Open the report of {trials:,} trials in Chromium", "s", Side(seconds(browser.open, path)))
