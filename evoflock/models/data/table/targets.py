"""Turns a target column into classes or numbers."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from evoflock.models.data.read.sheet import Sheet
from evoflock.models.data.read.spelling import label_key, quoted
from evoflock.models.data.table.events import are_bare_codes, event_of
from evoflock.models.data.table.settings import TableSettings
from evoflock.models.task import PredictionTask, Target
from evoflock.search.errors import Answer, InputError, Question, suggest
from evoflock.search.space.base import Array

MAX_CLASSES = 1000
FIRST_RELEASE_EVENTS = {"true", "t", "yes", "y", "positive", "pos", "+", "+ve", "ja", "oui", "да", "是", "有", "阳性"}
"""The words that named the event in runs of format 1, whose scores are of that event."""
MAX_NUMBERED_CLASSES = 10
MIN_CLASS_ROWS = 5
_MISSING_CODE = re.compile(r"-?9+(\.9+)?|9*[78]|-[1-8]|-?(7{2,}|8{2,})|255|-?3276[78]|65535")
"""As surveys and registries write "unknown", "refused" and "does not apply", and devices their largest number."""
FAR = 3
"""In ranges of all the other values."""


def _class_counts(sheet: Sheet, name: str, numeric: bool) -> pd.Series:
    """The rows of each class, in order. A class that is spelled in several ways gets its commonest spelling."""
    if numeric:
        counts = sheet.amounts(name).value_counts().sort_index()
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


def _numbered_classes(counts: pd.Series) -> bool:
    """Two values, or a few whole numbers: without a gap, such as 0, 1, 2; or codes that are all in real use."""
    labels = counts.index
    if labels.dtype.kind != "i" or len(labels) > MAX_NUMBERED_CLASSES:
        return len(labels) == 2
    return bool(len(labels) == 2 or labels[-1] - labels[0] < len(labels) or counts.min() >= MIN_CLASS_ROWS)


def _written(value: float) -> str:
    return f"{value:.15g}"


def _far_ends(counts: pd.Series) -> list[float]:
    """The lowest and highest value, if it recurs far from all others, however it is written."""
    values, far = counts.index, []
    for end, rest in ((values[0], values[1:]), (values[-1], values[:-1])):
        gap = np.abs(rest - end).min()
        recurs = counts[end] > 2 or _MISSING_CODE.fullmatch(_written(end))
        if len(rest) > 1 and recurs and counts[end] < counts.sum() / 2 and gap > FAR * (rest[-1] - rest[0]) and end:
            far.append(end)
    return far


def _likely_missing_codes(counts: pd.Series) -> list[float]:
    """Values such as 9 beside 0 and 1, or -999 among weights: written as such codes are, and apart from the rest."""
    outermost = counts.index[:3].union(counts.index[-3:])
    ends = [value for value in outermost if _MISSING_CODE.fullmatch(_written(value))]
    if len(counts) == 3 and list(counts.index) == [-1, 0, 1]:
        return [-1] if 2 * counts[-1] < counts[[0, 1]].min() else []
    rest = counts.index.drop(ends)
    if len(rest) < 2:
        return []
    low, high = rest[0], rest[-1]
    if len(rest) <= MAX_NUMBERED_CLASSES and high - low < len(rest):
        # In 0, 1, ... 9 the last three look like codes, but follow on.
        unbroken = counts.index[-1] - counts.index[0] < len(counts)
        return [] if unbroken or ends == [high + 2] else [code for code in ends if not low <= code <= high]
    return [
        code
        for code in ends
        if counts[code] > 1 and (code > high + (high - low) / 2 or code < low - (high - low) or code < 0 <= low)
    ]


def _ask_about_codes(sheet: Sheet, name: str, settings: TableSettings) -> None:
    """The column holds numbers, which may be written as 01, 02 and 09."""
    numbers = sheet.numbers(name)
    counts = numbers.value_counts().sort_index()
    if len(counts) < 3 or settings.task == "multiclass":
        return
    likely = sorted({*_likely_missing_codes(counts), *_far_ends(counts)})
    spellings = {sheet.text(name)[numbers == value].iloc[0]: value for value in likely}
    codes = [code for code, value in spellings.items() if not {code, _written(value)} & set(settings.not_missing)]
    if codes:
        rows = sum(counts[spellings[code]] for code in codes)
        raise Question(
            f"The target {quoted(name)} is {' or '.join(codes)} in {rows:,} rows, apart from its other values.",
            Answer(
                "that means unknown", {"missing": settings.missing | {name: [*settings.missing.get(name, ()), *codes]}}
            ),
            Answer("it is a real value", {"not_missing": [*settings.not_missing, *codes]}),
        )


def which_event(name: str, labels: Sequence[Any], settings: TableSettings) -> Question:
    def setting(label: Any) -> Any:
        earlier = settings.positive if isinstance(settings.positive, list) else []
        return [*earlier, label] if settings.target[1:] else label

    return Question(
        f"The labels of {quoted(name)} do not say which is the event, on which sensitivity and specificity depend.",
        *(Answer(f"it is {quoted(label)}", {"positive": setting(label)}) for label in labels),
    )


def _positive(name: str, counts: pd.Series, settings: TableSettings) -> Any:
    labels, wanted = counts.index.tolist(), _wanted_event(settings, counts)
    if wanted is not None:
        alike = [label for label in labels if label_key(str(label)) == label_key(str(wanted))]
        for label in (*(label for label in labels if label == wanted), *alike):
            return label
        raise InputError(f"{quoted(name)} has no class {quoted(wanted)} to be positive. {suggest(str(wanted), labels)}")
    if not isinstance(labels[0], str):
        return labels[1]
    if settings.as_in_first_release:
        return next((label for label in labels if label_key(label) in FIRST_RELEASE_EVENTS), counts.iloc[::-1].idxmin())
    if (event := event_of(labels, name)) is not None:
        return event
    if not are_bare_codes(labels):
        raise which_event(name, labels, settings)
    return counts.iloc[::-1].idxmin()


def _wanted_event(settings: TableSettings, counts: pd.Series) -> Any:
    """Of a list, for several targets: the one label that this target has."""
    if not isinstance(settings.positive, list):
        return settings.positive
    own = {label_key(str(label)) for label in counts.index}
    return next((label for label in settings.positive if label_key(str(label)) in own), None)


def infer_target(sheet: Sheet, name: str, settings: TableSettings, labelled: bool = False) -> Target:
    """The column has no missing values. If `labelled`, it is known to hold labels."""
    kind, task, title = sheet.kind(name), settings.task, f"The target {quoted(name)}"
    if kind == "date" and not labelled:
        raise InputError(f"{title} holds dates, but must hold classes or numbers.")
    # A few durations, such as "30 days" and "90 days", are classes.
    if kind == "duration" and task == "auto" and not labelled and sheet.frame[name].nunique() > MAX_NUMBERED_CLASSES:
        task = "regression"
    numeric = task == "regression" or (kind == "number" and not labelled)
    counts = _class_counts(sheet, name, numeric)
    if len(counts) < 2:
        raise InputError(f"{title} has one class only: every row is {quoted(counts.index[0])}.")
    padded = len(counts) <= MAX_NUMBERED_CLASSES and all(str(label).isdecimal() for label in counts.index)
    if kind == "number" and (numeric or (padded and name not in map(sheet.find, settings.categorical))):
        _ask_about_codes(sheet, name, settings)
    if task == "regression" or (task == "auto" and numeric and not _numbered_classes(counts)):
        target = Target(name)
    elif len(counts) > (limit := 2 if task == "binary" else MAX_CLASSES):
        rarest = f"The rarest is {quoted(counts.idxmin())}."
        raise InputError(f"{title} has {len(counts):,} classes, but at most {limit:,} are allowed. {rarest}")
    elif counts.nlargest(2).iloc[1] < MIN_CLASS_ROWS:
        raise InputError(f"Too few rows: {quoted(name)} needs two classes with {MIN_CLASS_ROWS} rows or more each.")
    elif len(counts) == 2:
        event = _positive(name, counts, settings)
        return Target(name, sorted(counts.index.tolist(), key=lambda label: label == event))
    else:
        if task == "auto" and not numeric and len(counts) == 3 and counts.min() == 1:
            odd = sheet.text(name) == counts.idxmin()
            fix = 'Correct it, name it in data.missing, or set data.task = "multiclass".'
            sheet.refuse(name, odd, f"which no other row is, and which would make a third class. {fix}")
        target = Target(name, counts.index.tolist())
    if settings.positive is not None and not isinstance(settings.positive, list):
        raise InputError(f"--positive needs two classes, but {quoted(name)} is a {target.kind} target.")
    return target


def encode_target(sheet: Sheet, target: Target) -> Array:
    """Each row's number, or the position of its class."""
    if not target.classes:
        # A workbook keeps 16 digits, and scores must not depend on the format in which the table came.
        return np.array([float(f"{value:.16g}") for value in sheet.amounts(target.name).tolist()])
    if isinstance(target.classes[0], str | bool):
        keys = [label_key(str(label), sheet.settings.match_case) for label in target.classes]
        positions = pd.Index(keys).get_indexer(sheet.labels(target.name))
    else:
        positions = pd.Index(target.classes, np.float64).get_indexer(sheet.numbers(target.name))
    if (positions < 0).any():
        sheet.refuse(target.name, positions < 0, "which is not a class of the training data.")
    return np.asarray(positions, np.float64)


def worded(task: PredictionTask) -> list[str]:
    """The targets whose classes are text, and must be read as such."""
    return [target.name for target in task.targets if target.classes and isinstance(target.classes[0], str)]
