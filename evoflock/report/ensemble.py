"""What the saved ensemble holds."""

from collections.abc import Callable, Mapping
from typing import Any

from evoflock.report.markup import counted

NOUNS = {"network": "network", "boosting": "boosted model", "linear": "linear model", "smoothing": "smoothed forecast"}


def members_in_words(ensemble: Mapping[str, Any]) -> str:
    """Such as "5 networks (70%) and 1 boosted model (30%)"."""
    parts = []
    for kind, noun in NOUNS.items():
        if weights := [each["weight"] for each in ensemble["members"] if each["kind"] == kind]:
            parts.append(f"{counted(len(weights), noun)} ({sum(weights):.0%})")
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def member_rows(ensemble: Mapping[str, Any], name: Callable[[int], str] = str) -> list[list[Any]]:
    """Each member's kind, trial, weight and validation score."""
    rows = []
    for each in ensemble["members"]:
        trial = name(each["trial"]) if each["trial"] is not None else "none: untuned" * (each["kind"] == "network")
        rows.append([NOUNS[each["kind"]], trial, f"{each['weight']:.0%}", each["validation"]])
    return rows
