"""Reads the text of a LightGBM model into a `Forest`."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from evoflock.models.members.forest import Forest
from evoflock.search.space.base import Array

CATEGORICAL, UNKNOWN_GOES_LEFT, MET_NAN = 1, 2, 8
"""Bits of a split's `decision_type`."""

Fields = Mapping[str, str]


def _fields(block: str) -> Fields:
    return {name: value for name, _, value in (line.partition("=") for line in block.splitlines())}


def _joined(trees: Sequence[Fields], name: str, kind: type = np.int64) -> Array:
    return np.array(" ".join(tree[name] for tree in trees).split(), kind)


def _category_sets(trees: Sequence[Fields]) -> list[bytes]:
    """Of each categorical split in turn: a bit for each level that goes left."""
    sets = []
    for tree in trees:
        if "cat_threshold" in tree:
            words = _joined([tree], "cat_threshold").astype("<u4")
            sets += [words[start:stop].tobytes() for start, stop in pairwise(_joined([tree], "cat_boundaries"))]
    return sets


def forest_from(text: str) -> Forest:
    """From `Booster.model_to_string()`."""
    header, *trees = map(_fields, text.partition("\nend of trees")[0].split("\nTree="))
    width, leaves = int(header["max_feature_idx"]) + 1, _joined(trees, "num_leaves")
    column, threshold = _joined(trees, "split_feature"), _joined(trees, "threshold", np.float64)
    # A split of known values from unknown ones is at infinity, which is what an unknown value becomes.
    threshold = np.minimum(threshold, np.finfo(np.float64).max)
    decision = _joined(trees, "decision_type")
    # Where training met no NaN, LightGBM takes one for zero.
    unknown_left = np.where(decision & MET_NAN, decision & UNKNOWN_GOES_LEFT, threshold >= 0)
    feature, categorical = np.where(unknown_left, column, width + column), np.flatnonzero(decision & CATEGORICAL)
    sets: dict[tuple[int, bytes], int] = {}
    for split, bits in zip(categorical, _category_sets(trees), strict=True):
        feature[split], threshold[split] = 2 * width + sets.setdefault((column[split], bits), len(sets)), 0.5
    longest = max((len(bits) for _, bits in sets), default=0) + 1
    padded = np.frombuffer(b"".join(bits.ljust(longest, b"\0") for _, bits in sets), np.uint8).reshape(-1, longest)

    # The nodes are the roots, and then the two children of each split. LightGBM names a node by the number of its
    # split within its tree, or by the bitwise inverse of its leaf's.
    children = np.c_[_joined(trees, "left_child"), _joined(trees, "right_child")].ravel()
    names = np.r_[np.where(leaves > 1, 0, ~0), children]
    tree = np.r_[np.arange(len(trees)), np.repeat(np.arange(len(trees)), 2 * (leaves - 1))]
    first_leaf, inner = (leaves.cumsum() - leaves)[tree], names >= 0
    splits = (first_leaf - tree + names)[inner]
    features, lefts = np.zeros(len(names), np.int32), np.arange(len(names), dtype=np.int32)
    thresholds, values = np.full(len(names), np.inf), np.zeros(len(names))
    features[inner], thresholds[inner], lefts[inner] = feature[splits], threshold[splits], len(trees) + 2 * splits
    values[~inner] = _joined(trees, "leaf_value", np.float64)[(first_leaf + ~names)[~inner]]
    roots = np.arange(len(trees), dtype=np.int32).reshape(-1, int(header["num_tree_per_iteration"]))
    set_columns, inside = np.array([own for own, _ in sets], np.int32), np.unpackbits(padded, axis=1, bitorder="little")
    return Forest(roots, features, thresholds, lefts, values, set_columns, inside.astype(bool))
