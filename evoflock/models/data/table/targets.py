"""Turns a target column into classes or numbers."""

from typing import Any

import numpy as np
import pandas as pd

from evoflock.models.data.read.sheet import Sheet
from evoflock.models.data.read.spelling import label_key, quoted
from evoflock.models.task import Target
from evoflock.search.errors import InputError, suggest
from evoflock.search.space import Array

MAX_CLASSES = 1000
MAX_NUMBERED_CLASSES = 10
MIN_CLASS_ROWS = 5
_EVENTS = {"true", "t", "yes", "y", "positive", "pos", "+", "+ve", "ja", "oui", "да", "是", "有", "阳性"}


def _class_counts(sheet: Sheet, name: str, numeric: bool) -> pd.Series:
    """The rows of each class, in order. A class that is spelled in several ways gets its commonest spelling."""
    if numeric:
        counts = sheet.numbers(name).value_counts().sort_index()
        whole = (counts.index % 1 == 0).all() and abs(counts.index).max() < 2**63
        return counts.set_axis(counts.index.astype(np.int64)) if whole else counts
    spellings = sheet.text(name).value_counts().sort_index().sort_values(ascending=False, kind="stable")
    classes: dict[str, tuple[Any, int]] = {}
    for spelling, count in spellings.items():
        label, before = classes.get(key := label_key(spelling, sheet.settings.match_case), (spelling, 0))
        classes[key] = label, before + count
    if set(classes) == {"false", "true"}:
        return pd.Series({False: classes["false"][1], True: classes["true"][1]})
    return pd.Series(dict(classes[key] for key in sorted(classes)))


def _numbered_classes(labels: pd.Index) -> bool:
    """Two values, or a few whole numbers with no gap between them, such as 0, 1, 2."""
    few = labels.dtype.kind == "i" and len(labels) <= MAX_NUMBERED_CLASSES
    return len(labels) == 2 or bool(few and labels[-1] - labels[0] < len(labels))


def _positive(name: str, counts: pd.Series, wanted: Any) -> Any:
    """The label asked for; or else the larger number, a word such as "yes", or the rarer label."""
    labels = counts.index.tolist()
    if wanted is None:
        if not isinstance(labels[0], str):
            return labels[1]
        return next((label for label in labels if label_key(label) in _EVENTS), counts.iloc[::-1].idxmin())
    alike = [label for label in labels if label_key(str(label)) == label_key(str(wanted))]
    for label in (*(label for label in labels if label == wanted), *alike):
        return label
    raise InputError(f"{quoted(name)} has no class {quoted(wanted)} to be positive. {suggest(str(wanted), labels)}")


def infer_target(sheet: Sheet, name: str, task: str, positive: Any, labelled: bool = False) -> Target:
    """The column has no missing values. If `labelled`, the user has said that it holds labels."""
    kind, title = sheet.kind(name), f"The target {quoted(name)}"
    if kind == "date" and not labelled:
        raise InputError(f"{title} holds dates, but must hold classes or numbers.")
    numeric = task == "regression" or (kind == "number" and not labelled)
    counts = _class_counts(sheet, name, numeric)
    if len(counts) < 2:
        raise InputError(f"{title} has one class only: every row is {quoted(counts.index[0])}.")
    if task == "regression" or (task == "auto" and numeric and not _numbered_classes(counts.index)):
        target = Target(name)
    elif len(counts) > (limit := 2 if task == "binary" else MAX_CLASSES):
        rarest = f"The rarest is {quoted(counts.idxmin())}."
        raise InputError(f"{title} has {len(counts):,} classes, but at most {limit:,} are allowed. {rarest}")
    elif counts.nlargest(2).iloc[1] < MIN_CLASS_ROWS:
        raise InputError(f"Too few rows: {quoted(name)} needs two classes with {MIN_CLASS_ROWS} rows or more each.")
    elif len(counts) == 2:
        event = _positive(name, counts, positive)
        return Target(name, sorted(counts.index.tolist(), key=lambda label: label == event))
    else:
        if task == "auto" and not numeric and len(counts) == 3 and counts.min() == 1:
            odd = sheet.text(name) == counts.idxmin()
            fix = 'Correct it, name it in data.missing, or set data.task = "multiclass".'
            sheet.refuse(name, odd, f"which no other row is, and which would make a third class. {fix}")
        target = Target(name, counts.index.tolist())
    if positive is not None:
        raise InputError(f"--positive needs two classes, but {quoted(name)} is a {target.kind} target.")
    return target


def encode_target(sheet: Sheet, target: Target) -> Array:
    """Each row's number, or the position of its class."""
    if not target.classes:
        # A workbook keeps 16 digits, and scores must not depend on the format in which the table came.
        return np.array([float(f"{value:.16g}") for value in sheet.numbers(target.name).tolist()])
    if isinstance(target.classes[0], str | bool):
        keys = [label_key(str(label), sheet.settings.match_case) for label in target.classes]
        positions = pd.Index(keys).get_indexer(sheet.labels(target.name))
    else:
        positions = pd.Index(target.classes, np.float64).get_indexer(sheet.numbers(target.name))
    if (positions < 0).any():
        sheet.refuse(target.name, positions < 0, "which is not a class of the training data.")
    return np.asarray(positions, np.float64)
