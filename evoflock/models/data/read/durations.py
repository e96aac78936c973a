"""Durations written as text: 1:30:00, 3 days 04:00:00, 2h 30m and PT1H30M."""

import re

import numpy as np
import pandas as pd

_SECONDS = {
    spelling: seconds
    for seconds, spellings in {
        604_800: "w wk wks week weeks",
        86_400: "d day days",
        3600: "h hr hrs hour hours",
        60: "m min mins minute minutes",
        1: "s sec secs second seconds",
    }.items()
    for spelling in spellings.split()
}
_AMOUNT = re.compile(rf"([-+]?\d+(?:\.\d+)?) ?({'|'.join(sorted(_SECONDS, key=len, reverse=True))})(?![a-su-z])[ ,t]*")
_COLON_FORM = re.compile(r"([-+]?)(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
_RANGE = re.compile(r"[a-z] ?-\d")
_DOUBTFUL = re.compile(r"(?i)\d+ ?[a-z]|\d+:\d\d")
"""As wards (4d), age bands (20s) and titres (1:40) are written too."""
FEW_LABELS, MOST_LABELS, SAMPLE = 12, 50, 50


def in_seconds(cell: str) -> float:
    """NaN if it is no duration. 1:30 is an hour and a half."""
    text = cell.lower()
    iso = re.fullmatch(r"p((?:[\d.]+[wd])*)(?:t((?:[\d.]+[hms])+))?", text)
    text = f"{iso[1]} {iso[2] or ''}" if iso else text
    amounts, rest = _AMOUNT.findall(text), _AMOUNT.sub("", text).strip()
    colon_form = _COLON_FORM.fullmatch(rest)
    if (rest and not colon_form) or not (colon_form or amounts) or _RANGE.search(text):
        return np.nan
    if not iso and re.fullmatch(r"[\d. ]+m", text):
        # A lone "5 m" may be metres, or months.
        return np.nan
    total = sum(float(amount) * _SECONDS[unit] for amount, unit in amounts)
    if colon_form:
        sign, hours, minutes, seconds = colon_form.groups("0")
        total += (-1 if sign == "-" else 1) * (3600 * int(hours) + 60 * int(minutes) + float(seconds))
    return float(total)


def parse(cells: pd.Series) -> pd.Series:
    return pd.Series([in_seconds(cell) for cell in cells.tolist()], cells.index, np.float64)


def mostly_parse(distinct: pd.Series) -> bool:
    return bool(parse(distinct.iloc[:SAMPLE]).notna().mean() >= 0.8)


def are_durations(distinct: pd.Series) -> bool:
    """Whether these values are durations and not labels. The fewer they are, the clearer they must be."""
    if len(distinct) > MOST_LABELS:
        return mostly_parse(distinct)
    doubtful = len(distinct) <= FEW_LABELS and all(map(_DOUBTFUL.fullmatch, distinct))
    return bool(parse(distinct).notna().all()) and not doubtful
