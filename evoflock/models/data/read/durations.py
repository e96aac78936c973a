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


def in_seconds(cell: str) -> float:
    """NaN if it is no duration. 1:30 is an hour and a half."""
    text = cell.lower()
    iso = re.fullmatch(r"p((?:[\d.]+[wd])*)(?:t((?:[\d.]+[hms])+))?", text)
    text = f"{iso[1]} {iso[2] or ''}" if iso else text
    amounts, rest = _AMOUNT.findall(text), _AMOUNT.sub("", text).strip()
    colon_form = _COLON_FORM.fullmatch(rest)
    # A lone "5 m" may be metres, or months.
    if (
        (rest and not colon_form)
        or not (colon_form or amounts)
        or (not iso and not colon_form and re.fullmatch(r"[\d. ]+m", text))
    ):
        return np.nan
    total = sum(float(amount) * _SECONDS[unit] for amount, unit in amounts)
    if colon_form:
        sign, hours, minutes, seconds = colon_form.groups("0")
        total += (-1 if sign == "-" else 1) * (3600 * int(hours) + 60 * int(minutes) + float(seconds))
    return float(total)


def parse(cells: pd.Series) -> pd.Series:
    return pd.Series([in_seconds(cell) for cell in cells.tolist()], cells.index, np.float64)
