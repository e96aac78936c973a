"""Makes `vectors-1`. Run it as make.py is run.

The journal of a search over a vector has scores and no points, so a resume must ask for the very same points again.
"""

import os
import sys
from pathlib import Path

from make import QUIET, make_portable

import evoflock as ef

LOSS = """def loss(x):
    if x[0] > 3:
        return float("nan")
    return float(((x - 1) ** 2).sum())
"""
RUNS = {
    "tpe": {"strategy": {"name": "tpe", "history": 32}, "budget": 70},
    "cma": {"strategy": "cma", "start": [2.0, -3.0, 0.0], "budget": 60},
    "de": {"strategy": {"name": "de", "population": 10}, "budget": 60},
}

if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    os.chdir(sys.argv[1])
    Path("loss.py").write_text(LOSS)
    for name, settings in RUNS.items():
        ef.minimize("loss.py:loss", ef.Vector(3, -5, 5), out=name, **settings, **QUIET)
        Path(name, "report.html").unlink()
    make_portable()
