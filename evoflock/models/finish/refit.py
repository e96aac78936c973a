"""Trains a saved model's members again on all rows, the test rows too."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np

from evoflock.models.finish import boosting, linear
from evoflock.models.finish.candidates import Candidate, Contender, trained_networks
from evoflock.models.finish.conclusion import blended
from evoflock.models.finish.ensemble import Ensemble
from evoflock.models.members.linear import LinearModel
from evoflock.models.members.trees import BoostedTrees
from evoflock.models.problem import Problem
from evoflock.search.errors import RunError


def refitted(searched: Problem, members: Sequence[Mapping[str, Any]]) -> Ensemble:
    """`members` are as result.json lists them. Their weights, calibration and thresholds come from the new folds."""
    data = copy(searched.data)
    data.development = np.arange(len(data.truth))
    data.task = data.task.within_bounds_of(data.truth)
    model = copy(searched.model)
    model.task = data.task
    problem = Problem(model, data, searched.training, searched.seed, searched.device)
    splits = problem.splits("search")
    candidates: list[Candidate] = []
    with data.one_thread():
        for at, member in enumerate(members):
            if member["kind"] == BoostedTrees.kind:
                candidates.append(boosting.candidate(problem, member["params"], splits))
            elif member["kind"] == LinearModel.kind:
                candidates.append(linear.candidate(problem, splits))
            else:
                networks = trained_networks(problem, "search", [Contender(("refit", at), member["params"])])
                candidates += [each for each in networks if each.trained.status != "diverged"]
        if not candidates:
            raise RunError("Every network diverged when it was trained on all rows.")
        return Ensemble(**vars(blended(problem, problem.valid_truth("search"), candidates).for_saving(data)))
