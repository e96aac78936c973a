"""Which of two labels is the event. Being the rarer does not make it so: most of a cancer cohort may have died."""

import re
from collections.abc import Sequence
from itertools import takewhile

from evoflock.models.data.read.spelling import label_key
from evoflock.models.data.table.identifiers import words_of

_YES = {"true", "t", "yes", "y", "positive", "pos", "+", "+ve", "ja", "oui", "да", "是", "有", "阳性"}
_EVENTS = {"dead", "death", "died", "deceased", "malignant", "abnormal", "sick", "present", "bad", "case", "event"}
_NON_EVENTS = {"alive", "living", "survived", "survivor", "benign", "normal", "healthy", "control", "censored", "good"}
_NO = {"no", "not", "non", "none", "without", "false", "negative", "neg", "absent", "free", "nein", "нет", "не", "否"}
_NEGATION = "(?:not|non|no|un|не|不|无|未|非)"


def _polarity(label: str) -> int:
    """1 if it names an event, -1 if it denies one, and 0 if we cannot tell."""
    words = set(re.findall(r"[^\W\d_]+", words_of(label)))
    if label_key(label) in _YES or words & {"yes", "true", "positive"}:
        return 1
    named = bool(words & _EVENTS) - bool(words & _NON_EVENTS)
    return (-named or -1) if words & _NO else named


def _negated(label: str, other: str) -> bool:
    """Whether the label is the other with "not" joined on, as in "notckd"."""
    label, other = (re.sub(r"[\W_]", "", label_key(each)) for each in (label, other))
    return bool(other and re.fullmatch(_NEGATION + re.escape(other), label))


def _rank(label: str) -> float | None:
    """The order that a label states, as do "1. low" and "2. high", or "<=50" and ">50"."""
    if number := re.match(r"\d+(?![\d-])", label):
        return float(number[0])
    return {"<": 0.0, "≤": 0.0, ">": 1.0, "≥": 1.0}.get(label[:1])


def event_of(labels: Sequence[str], column: str) -> str | None:
    """None unless the two labels say so themselves."""
    first, second = labels
    for label, other in ((first, second), (second, first)):
        if _negated(other, label):
            return other if _polarity(label) < 0 else label
    if _polarity(first) != _polarity(second):
        return max(labels, key=_polarity)
    if len(named := [label for label in labels if words_of(label) in words_of(column).split()]) == 1:
        return named[0]
    low, high = _rank(first), _rank(second)
    if low is None or high is None or low == high:
        return None
    return second if high > low else first


def are_bare_codes(labels: Sequence[str]) -> bool:
    """Such as "PS" and "WS", or "Class1" and "Class2", which say nothing that could be got wrong."""
    shared = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(*labels, strict=False))))
    return all(label.isascii() and len(label) - shared <= 2 for label in labels)
