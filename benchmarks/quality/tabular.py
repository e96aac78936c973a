"""Tables of trained networks from simple-hpo-bench: HPOBench, HPOlib and NAS-Bench-201."""

from functools import cache, partial

import numpy as np

import evoflock as ef
from benchmarks.quality.problem import Problem

PRACTICE = ["car", "phoneme", "vehicle", "australian", "naval_propulsion", "parkinsons_telemonitoring", "cifar10"]
HELD_OUT = ["kc1", "segment", "blood_transfusion", "credit_g", "protein_structure", "slice_localization", "imagenet"]


@cache
def _table(name):
    """The space, and for each point the mean over the table's seeds of its loss and of its cost."""
    from hpo_benchmarks import HPOBench, HPOLib, NASBench201

    kind = next(each for each in (HPOBench, HPOLib, NASBench201) if name in each.available_dataset_names)
    score, sign = ("val_loss", 1) if kind is HPOLib else ("val_acc", -1)
    cost = "train_time" if kind is HPOBench else "model_size"
    # The package's own call draws one seed at random, and does not tell the lowest loss.
    rows = kind(name)._dataset
    return kind.search_space, {
        key: (sign * np.mean(row[score]), np.log(np.mean(row[cost]))) for key, row in rows.items()
    }


def problem(name, seed, objectives=1):
    """Ordered values are searched by their index, which tells every optimiser their order."""
    options, rows = _table(name)
    is_text = {key: isinstance(values[0], str) for key, values in options.items()}
    space = {key: ef.Choice(values) if is_text[key] else ef.Int(0, len(values) - 1) for key, values in options.items()}

    def loss(params):
        row = rows["".join(str(options[key].index(params[key]) if is_text[key] else params[key]) for key in options)]
        return row[0] if objectives == 1 else row

    return Problem(space, loss, min(row[0] for row in rows.values()), objectives=objectives)


def problems(names):
    return {name: partial(problem, name) for name in names}
