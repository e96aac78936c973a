"""A training that needs a schedule. Workers import it, so it keeps clear of torch."""

import json
import random

import evoflock as ef

STEPS = 40
SPACE = {"rate": ef.Float(1e-3, 1, log=True), "size": ef.Int(1, 4)}
PBT = {"name": "pbt", "population": 8, "steps": STEPS, "interval": 2}
HYPERBAND = {"name": "hyperband", "steps": STEPS}


def descend(params, trial):
    """The expected loss of noisy gradient descent on a bowl. A high rate is quick, and a low one ends lower."""
    file = trial.dir / "state.json"
    done, loss, size = json.loads(file.read_text()) if file.exists() else (0, 100.0, params["size"])
    assert size == params["size"]
    for step in range(done + 1, STEPS + 1):
        loss = (1 - params["rate"]) ** 2 * loss + params["rate"] ** 2 * (1 + random.random() / 100)
        file.write_text(json.dumps([step, loss, size]))
        trial.report(step, loss)
    return {"score": loss, "ended": True}
