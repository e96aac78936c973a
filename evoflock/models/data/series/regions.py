"""Several series in one file: a column names each row's region, or each region has a column of its own."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from evoflock.models.data.read.sheet import Sheet
from evoflock.models.data.series.rows import by_time
from evoflock.models.data.series.timeline import Timeline
from evoflock.search.errors import InputError

ONLY = ""
"""The name of the region in a file that has one series."""
WIDE = "series"
"""What names the region in the output, where each has its own column."""
MAX_REGIONS = 2000


def find_group(sheet: Sheet, timeline: Timeline, taken: Sequence[str]) -> str | None:
    """The one column that tells apart the rows of each time, if times repeat."""
    if not timeline.times.has_duplicates:
        return None
    found = []
    for name in sheet.frame.columns.difference([*taken, *timeline.columns], sort=False)[:30]:
        labels = sheet.frame[name]
        is_coarse = labels.notna().all() and 1 < labels.nunique() <= len(labels) // 10
        if is_coarse and not pd.MultiIndex.from_arrays([labels, timeline.times]).has_duplicates:
            found.append(name)
    # A name and a code for the same regions are one choice.
    return found[0] if found and len(sheet.frame[found].drop_duplicates()) == sheet.frame[found[0]].nunique() else None


def by_region(
    sheet: Sheet, timeline: Timeline, group: str | None, targets: Sequence[str], others: Sequence[str]
) -> dict[str, pd.DataFrame]:
    """As `by_time`, for each region in the order of their names."""
    if targets[1:]:
        return {target: by_time(sheet, timeline, [target, *others]) for target in targets}
    if group is None:
        return {ONLY: by_time(sheet, timeline, [*targets, *others])}
    if (nameless := sheet.text(group).isna()).any():
        sheet.refuse(group, nameless, "but every row needs its region.")
    spellings, codes = sheet.text(group).to_numpy(), sheet.labels(group).cat.codes.to_numpy()
    if codes.max() >= MAX_REGIONS:
        raise InputError(f'A file may hold {MAX_REGIONS:,} regions, but "{group}" has {codes.max() + 1:,}.')
    frames = {}
    for code in np.unique(codes):
        rows = codes == code
        name = str(pd.Series(spellings[rows]).mode().iloc[0])
        own = replace(sheet.rows(rows), name=f"{sheet.name}, {name}")
        frames[name] = by_time(own, replace(timeline, times=timeline.times[rows]), [*targets, *others])
    return frames
