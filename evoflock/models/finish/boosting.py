"""LightGBM on every fold. Like a network's folds, they stop together, on their joint validation loss."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from evoflock.models.data.dataset import Split
from evoflock.models.data.table.encoder import Coded, TableEncoder
from evoflock.models.finish.candidates import Fitted
from evoflock.models.members.forest import MAX_DEPTH, Forest
from evoflock.models.members.from_lightgbm import forest_from
from evoflock.models.members.trees import BoostedTrees
from evoflock.models.problem import Problem
from evoflock.models.task import Target
from evoflock.search.space.base import Array

MOST_ROUNDS, CHECK_EVERY, PATIENCE = 1500, 10, 60
MOST_TREES, FEWEST_ROUNDS, FASTEST_RATE = 6000, 60, 0.15
"""A round has a tree for each class, so many classes get fewer rounds, at a higher rate."""
TOLERANCE = 1e-4
"""The relative fall in the loss that counts as progress."""
REPEATABLE = {"num_threads": 1, "deterministic": True, "force_col_wise": True, "verbosity": -1}
OBJECTIVES = {"regression": "l2", "binary": "binary", "multiclass": "multiclass"}


class TreeFold(NamedTuple):
    inputs: Array
    truth: Array
    valid_inputs: Array
    valid_truth: Array


def boost(
    target: Target, folds: Sequence[TreeFold], categorical: list[int], settings: Mapping[str, Any], seed: int
) -> tuple[list[Forest], list[Array]]:
    """Each fold's trees, and their sums on its validation rows."""
    import lightgbm

    classes = {"objective": OBJECTIVES[target.kind], "num_class": target.outputs}
    common = {"max_depth": MAX_DEPTH, "bagging_freq": 1, "min_data_in_bin": 1} | dict(settings) | classes | REPEATABLE
    most_rounds = min(MOST_ROUNDS, max(FEWEST_ROUNDS, MOST_TREES // target.outputs))
    common["learning_rate"] = min(FASTEST_RATE, settings["learning_rate"] * (MOST_ROUNDS / most_rounds) ** 0.5)
    boosters = []
    for number, fold in enumerate(folds):
        params = common | {"seed": (seed + number) % 2**31}
        rows = lightgbm.Dataset(fold.inputs, fold.truth, categorical_feature=categorical, params=params)
        boosters.append(
            lightgbm.Booster(params, rows).add_valid(
                rows.create_valid(fold.valid_inputs, fold.valid_truth, params=params), "valid"
            )
        )
    lowest, best = np.inf, 0
    for rounds in range(CHECK_EVERY, most_rounds + 1, CHECK_EVERY):
        for booster in boosters:
            for _ in range(CHECK_EVERY):
                booster.update()
        loss = sum(booster.eval_valid()[0][2] for booster in boosters)
        if not best or loss < lowest * (1 - TOLERANCE):
            lowest, best = loss, rounds
        if rounds - best >= PATIENCE:
            break
    sums = [
        np.reshape(
            booster.predict(fold.valid_inputs, num_iteration=best, raw_score=True, num_threads=1), (-1, target.outputs)
        )
        for booster, fold in zip(boosters, folds, strict=True)
    ]
    return [forest_from(booster.model_to_string(best)) for booster in boosters], sums


def candidate(problem: Problem, settings: Mapping[str, Any], splits: list[Split]) -> Fitted:
    data, task = problem.data, problem.task
    # The encoder only numbers the categories and scales the targets, and neither changes what trees can learn.
    encoder = cast(TableEncoder, data.encoder(data.development, Coded("standard")))
    known, scaled = encoder.plain(data.raw(np.arange(len(data.truth)))), encoder.scale(data.truth)
    categorical = list(range(len(encoder.numeric), known.shape[1]))
    forests, sums = [], []
    for target, truth in zip(task.targets, scaled.T, strict=True):
        folds = (TreeFold(known[train], truth[train], known[valid], truth[valid]) for train, valid in splits)
        own_forests, own_sums = boost(target, list(folds), categorical, settings, problem.seed)
        forests.append(own_forests)
        sums.append(np.concatenate(own_sums))
    trees = BoostedTrees(problem.model, [encoder], list(zip(*forests, strict=True)))
    return Fitted(trees, task.from_sums(encoder.unscale(np.hstack(sums))), settings)
