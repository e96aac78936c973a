"""What the differences from the baselines allow us to say, in words."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

NAMES = {
    "best_network": "the best single network",
    "untuned": "the untuned network",
    "random_weights": "starts from random weights",
    "linear": "the linear model",
    "boosting": "gradient boosting",
    "svm": "the SVM",
    "smoothing": "its own smoothing without networks",
    "exponential_smoothing": "exponential smoothing",
    "last_visit": "the same codes as last time",
}
TRIVIAL = 0.005
"""A gain below this share of the baseline's score is not called clear, however sure it is."""


def _listed(parts: Sequence[str], word: str) -> str:
    return f" {word} ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _size(gain: float) -> str:
    return f"{abs(gain):,.0f}" if 10 <= abs(gain) < 1e9 else f"{abs(gain):.2g}"


def verdict(metric: str, details: Mapping[str, Mapping[str, Any]], scores: Mapping[str, float], sure: bool) -> str:
    """`details` and `scores` are those of each baseline. Unless `sure`, the test is too small to trust an interval."""
    unbeaten, unclear, trivial, clear = openings = (
        "did not beat",
        "is ahead, but within chance, of" if sure else "is ahead, in a test too small to be sure, of",
        "is ahead, surely but by very little, of",
        "is clearly ahead of",
    )
    undefined = "could not be compared with"
    found: dict[str, list[str]] = {opening: [] for opening in (*openings, undefined)}
    for name, each in details.items():
        gain, rival = each["gain"], NAMES.get(name, f"the {name.replace('_', '-')} baseline")
        if not math.isfinite(gain):
            found[undefined].append(f"{rival} ({metric} is undefined)")
        elif gain <= 0:
            found[unbeaten].append(f"{rival} ({metric} worse by {_size(gain)})" if gain else f"{rival} (a tie)")
        else:
            certain = sure and each["gain_interval"][0] > 0
            kind = unclear if not certain else trivial if gain < TRIVIAL * abs(scores[name]) else clear
            found[kind].append(f"{rival} ({metric} better by {_size(gain)})")
    said = [
        f"{kind} {_listed(rivals, 'or' if kind == unbeaten else 'and')}." for kind, rivals in found.items() if rivals
    ]
    return " ".join(f"{'It' if at else 'The search'} {sentence}" for at, sentence in enumerate(said))
