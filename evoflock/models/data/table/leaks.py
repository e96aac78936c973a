"""Finds features that give a target away, as one that was recorded after the outcome does."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import pandas as pd

from evoflock.models.task import Target
from evoflock.search.seeds import stream
from evoflock.search.space.base import Array

UNEXPLAINED = 0.05
MOST_ROWS, MOST_SUMMED = 20_000, 200
BY_CHANCE = 1e-7
"""A pattern counts if chance would give it less often than this."""
FEW_STATES, FEWEST_COMPARED = 12, 30
SLIPS = 0.06
"""The share of rows in which a copy of the target may differ from it."""


def _unexplained(column: pd.Series, truth: Array, classes: bool) -> float:
    """How much the targets of rows that are neighbours in this column differ, as a share of how much any two do."""
    labelled = isinstance(column.dtype, pd.CategoricalDtype)
    values = (column.cat.codes if labelled else column).to_numpy()
    order = np.argsort(values, kind="stable")
    steps, tied = np.diff(truth[order]), np.diff(values[order]) == 0
    if tied.mean() >= 0.8:
        steps = steps[tied]
    elif labelled:
        return 1.0
    if not classes:
        # Curves that rest on real measurements stay above this, and a change of scale or a rounding does not.
        return float(np.mean(steps**2) / (2 * truth.var())) * 5
    shares = np.unique(truth, return_counts=True)[1] / len(truth)
    # Sorted by a measurement, even classes that never overlap meet at their borders.
    borders = 0 if len(steps) < len(tied) else len(shares) - 1
    by_chance = len(steps) * (1 - shares @ shares)
    # One good measurement can tell a few species apart nearly without fault.
    strictness = 3 if len(shares) > 2 and len(np.unique(values)) > 2 * len(shares) and not labelled else 1
    return float(strictness * (np.count_nonzero(steps) - borders) / by_chance) if by_chance >= 8 else 1.0


def _class_marked_by(state: Array, truth: Array, covered: float, stray_share: float) -> int | None:
    """The class of all but a few rows in this state, if that is no chance and they are `covered` of its rows."""
    counts = np.bincount(truth[state], minlength=1)
    marked = int(counts.argmax())
    in_class, strays = np.count_nonzero(truth == marked), counts.sum() - counts[marked]
    if counts[marked] < covered * in_class or strays > stray_share * min(counts.sum(), len(truth) - in_class):
        return None
    return marked if (in_class / len(truth)) ** (counts[marked] - 3 * strays) < BY_CHANCE else None


def _blanks(column: pd.Series) -> list[tuple[Array, str]]:
    empty = column.isna().to_numpy()
    return [(~empty, "filled"), (empty, "empty")] if empty.any() else []


def _one_sided(column: pd.Series, target: Target, truth: Array) -> Iterator[str]:
    """Such as a cause of death, which some of the dead have and none of the living."""
    for state, verb in _blanks(column):
        if (marked := _class_marked_by(state, truth, covered=0.2, stray_share=0.05)) is not None:
            yield f"is {verb} only where the outcome is {target.classes[marked]}"
    if target.kind != "binary":
        return
    codes, values = column.factorize()
    sizes = np.bincount(codes[codes >= 0], minlength=1)
    is_scale = len(values) > 2 and not isinstance(column.dtype, pd.CategoricalDtype)
    commonest = np.argsort(-sizes, kind="stable")[:FEW_STATES]
    states = [] if is_scale and len(values) > FEW_STATES else [codes == code for code in commonest]
    if sizes.max() > 0.3 * len(codes):
        states.append((codes != sizes.argmax()) & (codes >= 0))
    for outcome in (1,) if is_scale else (1, 0):
        # The far end of a scale may well have one outcome only, and a small group the commoner one.
        covered = 0.65 if is_scale else 0.1 if outcome == 1 and truth.mean() < 0.5 else 0.3
        if any(_class_marked_by(state, truth, covered, stray_share=0.01) == outcome for state in states):
            yield f"has values that occur only where the outcome is {target.classes[outcome]}"


def _follows_any_outcome(column: pd.Series, target: Target, truth: Array) -> Iterator[str]:
    """Such as the date of a claim, beside a cost that is often 0."""
    for state, verb in _blanks(column) if target.kind != "binary" else ():
        values, sizes = np.unique(truth, return_counts=True)
        for none in dict.fromkeys((values[0], values[sizes.argmax()])):
            others = (truth != none).astype(int)
            if others.mean() < 0.9 and _class_marked_by(state, others, covered=0.5, stray_share=0.02) == 1:
                label = target.classes[int(none)] if target.classes else f"{none:g}"
                yield f"is {verb} only where the outcome is not {label}"


def _is_copy(column: pd.Series, target: Target, truth: Array) -> bool:
    """Whether it is the target again, but for a few slips."""
    codes, values = column.factorize()
    known = codes >= 0
    if known.sum() < max(FEWEST_COMPARED, len(truth) / 2):
        return False
    if not target.classes:
        telling = known & (truth != np.median(truth))
        equal = column.to_numpy()[telling] == truth[telling]
        return bool(column.dtype.kind == "f" and len(equal) >= FEWEST_COMPARED and equal.mean() > 1 - 2 * SLIPS)
    if len(values) != len(target.classes):
        return False
    table = pd.crosstab(truth[known], codes[known]).to_numpy()  # (classes, values)
    agreeing = table.max(axis=1)
    one_each = len(set(table.argmax(axis=1))) == len(values)
    in_every_class = np.mean(agreeing / table.sum(axis=1)) > 1 - 1.5 * SLIPS
    return bool(one_each and in_every_class and agreeing.sum() > (1 - SLIPS) * known.sum())


def _summands(features: pd.DataFrame, truth: Array) -> list[str]:
    """The numbers of which the target is the plain sum, difference or mean, such as the parts of a total."""
    numbers = features.select_dtypes("number")
    numbers = numbers[numbers.isna().sum().sort_values(kind="stable").index]
    # The fullest columns, for as long as enough rows have all of them.
    complete_rows = numbers.notna().cummin(axis="columns").sum().to_numpy()
    numbers = numbers.loc[:, complete_rows >= np.minimum(len(truth), 4 * np.arange(numbers.shape[1]) + FEWEST_COMPARED)]
    complete = numbers.notna().all(axis="columns").to_numpy()
    numbers, truth = numbers.loc[complete, numbers[complete].std() > 0], truth[complete]
    if not 1 < numbers.shape[1] <= min(MOST_SUMMED, len(truth) / 4) or np.ptp(truth) == 0:
        return []
    inputs, wanted = ((numbers - numbers.mean()) / numbers.std()).to_numpy(), (truth - truth.mean()) / truth.std()
    weights = np.linalg.lstsq(inputs, wanted, rcond=1e-6)[0]
    if np.mean((inputs @ weights - wanted) ** 2) > 1e-6:
        return []
    terms = np.abs(weights) > 1e-3
    factors = np.abs(weights / numbers.std().to_numpy())[terms]
    return list(numbers.columns[terms]) if np.allclose(factors, factors[0], rtol=0.02) else []


def giveaways(features: pd.DataFrame, target: Target, truth: Array) -> dict[str, str]:
    """For each such feature, the rest of a sentence that says how."""
    # Shuffled, as a file that is sorted by its target would make every tie look like agreement.
    rows = stream(0, "giveaways").permutation(len(truth))[:MOST_ROWS]
    sample, truth = features.iloc[rows], truth[rows]
    if np.ptp(truth) == 0:
        return {}
    compared = truth.astype(int) if target.classes else pd.Series(truth).rank().to_numpy()
    found = {}
    for name, column in sample.items():
        one_sided = _one_sided(column, target, compared) if target.classes else ()
        if how := next(chain(one_sided, _follows_any_outcome(column, target, truth)), None):
            found[name] = how
        elif _unexplained(column, compared, bool(target.classes)) < UNEXPLAINED or _is_copy(column, target, truth):
            found[name] = "all but determines the outcome"
    if found or target.classes:
        return found
    terms = _summands(sample, truth)
    return {name: "is one of the terms that add up to the outcome" for name in sample if name in terms}
