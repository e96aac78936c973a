"""Text as people type it: what is tidied away, and when two names or labels are the same."""

import re
import unicodedata

import pandas as pd

TEXT = pd.StringDtype("pyarrow")

# These patterns mean the same to Python and to Arrow. Between them they match every control character.
_INVISIBLE = "\x1b\\[[0-9;]*m|[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]"
_SPACES = "[\\x00-\x20\x7f-\xa0\u2000-\u200a\u2028\u2029\u202f\u3000]+"
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014\u2212", "''\"\"---")
_JOINS = re.compile(r"(?<=[^\W\d_])[ _.-]+(?=[^\W_])|(?<=\d)[ _.-]+(?=[^\W\d_])| (?=\()")
_ENDING = re.compile(r"(?<=\w)\.$|(?<=\d)\.0$")


def tidy(text: str) -> str:
    """Without stray spaces or control characters, and so safe to print."""
    if text.isascii() and text.isprintable() and " " not in text:
        return text
    return re.sub(_SPACES, " ", re.sub(_INVISIBLE, "", text)).strip(" ")


def tidy_all(cells: pd.Series) -> pd.Series:
    """`tidy` for a whole column."""
    return cells.str.replace(_INVISIBLE, "", regex=True).str.replace(_SPACES, " ", regex=True).str.strip(" ")


def quoted(value: object) -> str:
    """A cell or a name, for a message."""
    text = tidy(str(value))
    return f'"{text}"' if len(text) <= 60 else f'"{text[:57]}..."'


def label_key(label: str, match_case: bool = False) -> str:
    """Equal for spellings of one label: "Yes", "yes." and the same in full-width letters; "2" and "2.0"."""
    plain = label.isascii() and label.isalnum()
    key = label if plain else _ENDING.sub("", unicodedata.normalize("NFKC", tidy(label)).translate(_TYPOGRAPHY))
    return key if match_case else key.casefold()


def name_key(name: str) -> str:
    """Equal for spellings of one column's name: "blood_pressure", "Blood Pressure" and "BloodPressure"."""
    return _JOINS.sub("", label_key(name))
