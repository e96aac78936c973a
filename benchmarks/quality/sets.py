"""The problems by family. Defaults were chosen on the practice set, and the held-out set is only reported."""

from functools import partial

from benchmarks.quality import live, tabular
from benchmarks.quality.synthetic import bbob, branches, choices_and_numbers, constrained, failing, noisy
from benchmarks.quality.synthetic import two_objectives as pair

NAMED = {
    "practice": {
        "tabular": tabular.problems(tabular.PRACTICE),
        "live": live.PRACTICE,
        "real": {"f8, 4": bbob(8, 4), "f15, 5": bbob(15, 5), "f21, 3": bbob(21, 3), "f14, 12": bbob(14, 12)},
        "mixed": {"3 branches": branches(3, 3), "4 choices": choices_and_numbers(4, 4), "f7, 6": bbob(7, 6, 3)},
        "noisy": {"noisy f1, 5": noisy(bbob(1, 5), 0.05), "noisy branches": noisy(branches(2, 2), 0.05)},
        "failing": {"failing f1, 6": failing(1, 6), "failing f17, 4": failing(17, 4)},
        "constrained": {"constrained f1, 5": constrained(1, 5)},
    },
    "held-out": {
        "tabular": tabular.problems(tabular.HELD_OUT),
        "live": live.HELD_OUT,
        "real": {"f9, 6": bbob(9, 6), "f18, 4": bbob(18, 4), "f22, 5": bbob(22, 5), "f13, 10": bbob(13, 10)},
        "mixed": {"5 branches": branches(5, 2), "6 choices": choices_and_numbers(6, 3), "f3, 8": bbob(3, 8, 4)},
        "noisy": {"noisy f14, 4": noisy(bbob(14, 4), 0.05), "noisy choices": noisy(choices_and_numbers(2, 3), 0.05)},
        "failing": {"failing f14, 5": failing(14, 5), "failing f7, 4": failing(7, 4)},
        "constrained": {"constrained f14, 4": constrained(14, 4)},
    },
}


def _with_cost(*names):
    return {f"{name} and cost": partial(tabular.problem, name, objectives=2) for name in names}


FRONTS = {
    "practice": _with_cost("cifar10", "car") | {"f1 and f1, 5": pair(1, 1, 5), "f8 and f15, 3": pair(8, 15, 3)},
    "held-out": _with_cost("cifar100", "segment", "protein_structure")
    | {"f1 and f14, 6": pair(1, 14, 6), "f13 and f17, 4": pair(13, 17, 4), "f2 and f21, 3": pair(2, 21, 3)},
}
BBOB_INSTANCES = {"practice": 1, "held-out": 71}
"""The first of each set."""


def find(name):
    """The function from a seed to the problem of this name."""
    tables = [*(table for families in NAMED.values() for table in families.values()), *FRONTS.values()]
    return next(table[name] for table in tables if name in table)
