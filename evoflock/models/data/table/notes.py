"""How a table was read, in sentences for the user. They go into the report, so they quote no row."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from evoflock.models.data.read.sheet import Sheet
from evoflock.models.data.read.spelling import quoted
from evoflock.models.data.table.columns import Features
from evoflock.models.data.table.encoder import MAX_LEVELS
from evoflock.models.data.table.targets import MAX_NUMBERED_CLASSES, MIN_CLASS_ROWS
from evoflock.models.task import Target
from evoflock.search.space.base import Array

SHOWN, SHOWN_FEATURES = 8, 1000


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[object], most: int = SHOWN) -> str:
    return ", ".join(map(quoted, names[:most])) + (f" and {len(names) - most:,} more" if names[most:] else "")


def about_target(target: Target, truth: Array, inferred: bool) -> str:
    start = f"Target {quoted(target.name)}: {target.kind}"
    if not target.classes:
        values = len(np.unique(truth))
        doubtful = inferred and values <= 2 * MAX_NUMBERED_CLASSES
        return start + (f' on {values} values. For classes, set data.task = "classification".' if doubtful else ".")
    counts = np.bincount(truth.astype(int), minlength=len(target.classes))
    if target.kind == "binary":
        return f"{start}, with {target.classes[1]} as the positive class ({counts[1] / len(truth):.0%} of rows)."
    rare = np.count_nonzero(counts < MIN_CLASS_ROWS)
    start += f", {len(counts):,} classes" + (f", {rare:,} of them with under {MIN_CLASS_ROWS} rows." if rare else ".")
    doubtful = inferred and not isinstance(target.classes[0], str)
    return start + ' For a number, set data.task = "regression".' * doubtful


def about_features(sheet: Sheet, features: Features, frame: pd.DataFrame) -> Iterator[str]:
    numbers = [name for name in features.numeric if name not in {*features.dates, *features.durations}]
    kinds = {"numeric": numbers, "categorical": features.categorical, "date": features.dates}
    kinds["duration, in seconds"] = features.durations
    each = [f"{len(names):,} {kind} ({listed(names, SHOWN_FEATURES)})" for kind, names in kinds.items() if names]
    yield f"Features: {'; '.join(each)}."
    missing = frame.isna().sum().sort_values(ascending=False, kind="stable")
    where = f", in {listed(list(missing.index[missing > 0]))}" if missing.any() else ""
    yield f"Missing cells: {missing.sum():,}{where}."
    levels = {name: frame[name].nunique() for name in features.categorical}
    if many := [name for name, count in levels.items() if count > MAX_LEVELS]:
        yield f"Only the {MAX_LEVELS} commonest categories are told apart in {listed(many)}."
    if merged := [name for name in features.text if sheet.frame[name].nunique() > sheet.labels(name).nunique()]:
        yield f"Spellings that differ in case or the like count as one in {listed(merged)} (see data.match_case)."


def about_left_out(reasons: Mapping[str, str]) -> Iterator[str]:
    names = defaultdict(list)
    for name, reason in reasons.items():
        names[reason].append(name)
    for reason, each in names.items():
        yield f"Left out {listed(each, SHOWN_FEATURES)}: {reason}."
