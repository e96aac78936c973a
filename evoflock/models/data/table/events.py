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
_NOT_THERE = "not|non|no|无|未|非"
_OPPOSITE = "un|不"
"""Either side of these may be the event, as are "unstable" beside "stable" and "vaccinated" beside "unvaccinated"."""


def _words(label: str) -> set[str]:
    return set(re.findall(r"[+]ve|^[+]$|[^\W\d_]+", label_key(words_of(label))))


def _sense(word: str) -> int:
    """1 if it names an event, -1 if it denies one, and 0 if we cannot tell."""
    return (word in _YES or word in _EVENTS) - (word in _NO or word in _NON_EVENTS)


def _polarity(words: set[str]) -> int:
    """The sense on which the known words agree. "Alive, no relapse" has none, as "no" may belong to any word."""
    senses = {_sense(word) for word in words} - {0}
    return senses.pop() if len(senses) == 1 and not (words & _NO and words & _NON_EVENTS) else 0


def _prefixed(label: str, other: str, prefixes: str) -> bool:
    """Whether the label is the other with one of these joined on, as in "notckd"."""
    label, other = (re.sub(r"[\W\d_]", "", label_key(each)) for each in (label, other))
    return bool(other and re.fullmatch(f"(?:{prefixes}){re.escape(other)}", label))


def _by_negation(label: str, other: str) -> str | None:
    """The event, if the other is this label with a negation added."""
    words, added = _words(label), _words(other) - _words(label)
    denied = _prefixed(other, label, _NOT_THERE) or (words and words < _words(other) and added <= _NO)
    if denied or (_prefixed(other, label, _OPPOSITE) and _polarity(words)):
        return other if _polarity(words) < 0 else label
    return None


def _by_words(first: str, second: str) -> str | None:
    """One known word among others, as in "no change", says too little unless the other label has its opposite."""
    own = _words(first) - _words(second), _words(second) - _words(first)
    senses = [_polarity(words) for words in own]
    if senses[0] * senses[1] >= 0:
        senses = [sense if all(map(_sense, words)) else 0 for sense, words in zip(senses, own, strict=True)]
    if senses[0] == senses[1]:
        return None
    event, other = (first, second) if senses[0] > senses[1] else (second, first)
    # Of "survived: yes" and "survived: no", the second is the event.
    shared = _words(first) & _words(second)
    return other if shared and shared <= _NON_EVENTS and own[0] | own[1] <= _YES | _NO else event


def _by_letter(first: str, second: str) -> str | None:
    """Beside one other letter, N is no, negative or normal in most languages: S and N, J and N, O and N."""
    others = [label for label in (first, second) if _words(label) != {"n"}]
    return others[0] if len(others) == 1 and len("".join(_words(others[0]))) == 1 else None


def _rank(label: str) -> float | None:
    if number := re.match(r"\d+(?![\d-])", label):
        return float(number[0])
    return {"<": 0.0, "≤": 0.0, ">": 1.0, "≥": 1.0}.get(label[:1])


def _by_amount(first: str, second: str) -> str | None:
    """The larger of "30 days" and "90 days", or of "<=50" and ">50". In "1 - Sim" the number is only a code."""
    low, high = _rank(first), _rank(second)
    if low is None or high is None or low == high or _words(first) != _words(second):
        return None
    return second if high > low else first


def event_of(labels: Sequence[str], column: str) -> str | None:
    """None unless the two labels say so themselves."""
    first, second = labels
    named = next((label for label in labels if words_of(label) == words_of(column).removeprefix("is ")), None)
    negated = _by_negation(first, second) or _by_negation(second, first)
    return negated or _by_words(first, second) or named or _by_letter(first, second) or _by_amount(first, second)


def are_bare_codes(labels: Sequence[str]) -> bool:
    """Such as "PS" and "WS", or "Class1" and "Class2", which say nothing that could be got wrong.

    Initials, such as "A" and "D" for alive and dead, do say something.
    """
    shared = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(*labels, strict=False))))
    endings = [label[shared:] for label in labels]
    return all(
        re.fullmatch(r"[A-Z]{2}|[A-Z]?\d{0,2}" if shared else r"[A-Z][A-Z\d]|\d\d?|[ABab]", end) for end in endings
    )
