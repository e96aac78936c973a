"""Turns a target column into classes or numbers."""

from typing import Any

import numpy as np
import pandas as pd

from evoflock.models.task import Target
from evoflock.search.errors import InputError, suggest
from evoflock.search.space import Array

MAX_CLASSES = 1000
MAX_NUMBERED_CLASSES = 10
MIN_CLASS_ROWS = 5
_EVENTS = {"true", "yes", "y", "positive", "pos"}


def _labels(column: pd.Series) -> pd.Series:
    if pd.api.types.is_bool_dtype(column):
        return column
    if not pd.api.types.is_numeric_dtype(column):
        return column.astype(str)
    return column.astype("int64") if (column % 1 == 0).all() else column


def _looks_like_classes(labels: pd.Series, distinct: int) -> bool:
    """Text, two values, or a few whole numbers with no gap between them, such as 0, 1, 2."""
    if distinct <= 2 or not pd.api.types.is_numeric_dtype(labels):
        return True
    whole = pd.api.types.is_integer_dtype(labels)
    return bool(whole and distinct <= MAX_NUMBERED_CLASSES and labels.max() - labels.min() < distinct)


def _positive(counts: pd.Series, wanted: Any) -> Any:
    """The label asked for; or else the larger number, a word such as "yes", or the rarer label."""
    labels = counts.index.tolist()
    if wanted is None:
        if not isinstance(labels[0], str):
            return labels[1]
        return next((label for label in labels if label.casefold() in _EVENTS), counts.iloc[::-1].idxmin())
    for label in labels:
        if label == wanted or str(label).casefold() == str(wanted).casefold():
            return label
    raise InputError(f'"{counts.index.name}" has no class "{wanted}" to be positive. {suggest(str(wanted), labels)}')


def infer_target(column: pd.Series, task: str, positive: Any) -> Target:
    """`column` has no missing values. `task` is "auto", "regression" or a kind of classification."""
    name, labels = str(column.name), _labels(column)
    counts = labels.value_counts().sort_index()
    if len(counts) < 2:
        raise InputError(f'The target "{name}" has one class only: every row is {counts.index[0]}.')
    if task == "regression" or (task == "auto" and not _looks_like_classes(labels, len(counts))):
        if not pd.api.types.is_numeric_dtype(labels):
            raise InputError(f'Regression needs numbers, but "{name}" holds text such as "{labels.iloc[0]}".')
        target = Target(name)
    elif len(counts) > MAX_CLASSES or (task == "binary" and len(counts) > 2):
        limit = 2 if task == "binary" else MAX_CLASSES
        raise InputError(f'The target "{name}" has {len(counts):,} classes, but at most {limit} are allowed.')
    elif counts.nlargest(2).iloc[1] < MIN_CLASS_ROWS:
        raise InputError(f'Too few rows: "{name}" needs two classes with {MIN_CLASS_ROWS} rows or more each.')
    elif len(counts) == 2:
        event = _positive(counts, positive)
        return Target(name, sorted(counts.index.tolist(), key=lambda label: label == event))
    else:
        target = Target(name, counts.index.tolist())
    if positive is not None:
        raise InputError(f'--positive needs two classes, but "{name}" is a {target.kind} target.')
    return target


def encode_target(target: Target, column: pd.Series, where: str) -> Array:
    if target.classes:
        values = pd.Index(target.classes).get_indexer(_labels(column)).astype(np.float64)
        bad = values < 0
    else:
        values = pd.to_numeric(column, errors="coerce").to_numpy(np.float64)
        bad = ~np.isfinite(values)
    if bad.any():
        expected = "a class of the training data" if target.classes else "a finite number"
        raise InputError(f'{where}: "{target.name}" is "{column[bad].iloc[0]}", which is not {expected}.')
    return np.asarray(values)
