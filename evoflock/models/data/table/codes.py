"""Tells codes that look like numbers, such as 1.1 and 1.10 or 0389, from amounts."""

import numpy as np
import pandas as pd

from evoflock.models.data.read.sheet import Sheet
from evoflock.models.data.read.spelling import TEXT, label_key, quoted
from evoflock.models.data.table.settings import TableSettings
from evoflock.search.errors import Answer, Question
from evoflock.search.space.base import Array

MOST_CODES, FEW_CODES, FEW_CLASSES = 2000, 50, 10
DELIBERATE = 3
"""A spelling in fewer rows is a slip."""


def _spellings(written: pd.Series, numbers: pd.Series) -> pd.DataFrame:
    """Each spelling that is not a slip, with its number."""
    found = pd.DataFrame({"spelling": written.array, "number": numbers.array}).value_counts()
    return found[found >= DELIBERATE].index.to_frame(index=False)


def _is_padded_code(spellings: pd.DataFrame, numbers: pd.Series) -> bool:
    """Zeros in front also pad months and ages to one width, but those fill their range."""
    padded = spellings["spelling"].str.match(r"0\d").any()
    return bool(padded and numbers.nunique() < 0.2 * (numbers.max() - numbers.min()))


def _is_item_number(spelling: str, others: set[str]) -> bool:
    """Whether counting leads to it, as to 1.10 and, after 1.19, to 1.20. It does not lead to a dose of 2.50."""
    chapter, _, item = spelling.partition(".")
    return chapter != "0" and (item == "10" or f"{chapter}.{int(item) - 1}" in others)


def _holds_codes(name: str, written: pd.Series, numbers: pd.Series, settings: TableSettings) -> bool:
    spellings = _spellings(written, numbers)
    if _is_padded_code(spellings, numbers):
        return True
    spellings = spellings[~spellings["spelling"].map(label_key).duplicated().to_numpy(bool)]
    twins = spellings[spellings["number"].duplicated(keep=False)].sort_values("number")["spelling"]
    if twins.empty or twins.str.contains("[-+ ,'eE]").any():
        return False
    # Items are counted 1.9, 1.10, 1.11. Amounts also have 1.05 and 1.0, and are padded to 1.500.
    like_amounts = spellings["spelling"].str.contains(r"\.0|\.\d+00$").any()
    padded = twins[twins.str.contains(r"\.\d+0$")]
    others = set(spellings["spelling"])
    if not like_amounts and all(_is_item_number(spelling, others) for spelling in padded):
        return True
    if like_amounts and numbers.nunique() > FEW_CODES and not spellings["spelling"].str.match(r"0\d").any():
        return False
    raise Question(
        f"{quoted(name)} has both {quoted(twins.iloc[0])} and {quoted(twins.iloc[1])}.",
        Answer("these are two codes", {"categorical": [*settings.categorical, name]}),
        Answer("they are one amount", {"numeric": [*(settings.numeric or ()), name]}),
    )


def with_padded_classes(sheet: Sheet, targets: list[str], settings: TableSettings) -> tuple[Sheet, list[str]]:
    """Classes such as 01, 02 and 03 are predicted as they are written. Gives those targets too."""
    if settings.as_in_first_release:
        return sheet, []
    few = [name for name in targets if settings.task != "regression" and sheet.frame[name].nunique() <= FEW_CLASSES]
    written = sheet.as_written(few)
    padded = [name for name in few if sheet.frame[name].dtype != TEXT and written.text(name).str.match(r"0\d").any()]
    return sheet.as_written(padded), padded


def ask_about_case(sheet: Sheet, names: list[str], truth: Array, settings: TableSettings) -> None:
    """Spellings that differ only in case count as one label, which would be wrong for the genotypes AA, Aa and aa."""
    for name in () if "match_case" in settings.model_fields_set else names:
        rows = pd.DataFrame({"spelling": sheet.text(name).array, "label": sheet.labels(name).array, "truth": truth})
        if rows["spelling"].nunique() == rows["label"].nunique():
            continue
        exact = {each: label_key(each, match_case=True) for each in rows["spelling"].dropna().unique()}
        rows["spelling"], rows["truth"] = rows["spelling"].map(exact), rows["truth"].rank()
        groups = rows.groupby(["label", "spelling"], observed=True)["truth"].agg(["mean", "size"]).query("size >= 10")
        for _, twins in groups.groupby("label", observed=True):
            gap = np.ptp(twins["mean"]) / (rows["truth"].std() * np.sqrt(2 / twins["size"].min()))
            if len(twins) > 1 and (gap > 5 or (rows["label"].nunique() == 1 and len(twins) > 2)):
                spellings = " and ".join(map(quoted, twins.index.get_level_values("spelling")))
                raise Question(
                    f"{quoted(name)} has {spellings}, which differ only in case and may mean different things.",
                    Answer("they do", {"match_case": True}),
                    Answer("they are one label", {"match_case": False}),
                )


def code_columns(sheet: Sheet, names: list[str], settings: TableSettings) -> list[str]:
    """Those of these columns whose spellings say more than their numbers."""
    if settings.as_in_first_release:
        return []
    frame = sheet.frame
    few = [
        name
        for name in names
        if frame[name].dtype == np.float64 and frame[name].iloc[: 5 * MOST_CODES].nunique() <= MOST_CODES
    ]
    few = [name for name in few if DELIBERATE * frame[name].nunique() <= frame[name].count()]
    written = sheet.as_written(few).frame
    zeros = [name for name in few if written[name].dtype == TEXT and written[name].str.contains(r"^0\d|\.\d+0$").any()]
    return [name for name in zeros if _holds_codes(name, written[name], frame[name], settings)]
