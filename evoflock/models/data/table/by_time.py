"""Sets the latest rows of a table aside, so that the test shows how a model does on the future."""

import numpy as np

from evoflock.models.data.dataset import Split
from evoflock.models.data.read.sheet import Sheet
from evoflock.models.data.read.spelling import quoted
from evoflock.models.data.table.notes import counted
from evoflock.search.errors import InputError
from evoflock.search.space.base import Array


def places_in_time(sheet: Sheet, name: str) -> Array:
    """For each row, how many distinct times lie before its own."""
    times = sheet.numbers(name) if sheet.kind(name) == "number" else sheet.dates(name)
    if times.hasnans:
        sheet.refuse(name, times.isna(), "but the split by time needs a time for every row.")
    return np.asarray(times.factorize(sort=True)[0])


def split_by_time(sheet: Sheet, name: str, places: Array, groups: Array | None, share: float) -> tuple[Split, str]:
    """As near to `share` as equal times allow, and a note that says where the cut is."""
    later_shares = 1 - np.bincount(places).cumsum()[:-1] / len(places)
    if not len(later_shares):
        raise InputError(f"{sheet.name} cannot be split by {quoted(name)}, which has one value.")
    first = 1 + int(np.abs(later_shares - share).argmin())
    late = places >= first
    test = late if groups is None else late & ~np.isin(groups, groups[~late])
    if not test.any():
        raise InputError(
            f"Each of the latest rows by {quoted(name)} is of a group that has earlier rows, so none is left to test "
            "on. If the model is meant for the same people later on, set data.group = false."
        )
    note = f"The test rows are those from {quoted(name)} {sheet.text(name).iloc[int((places == first).argmax())]} on."
    if repeats := int(late.sum() - test.sum()):
        note += f" Left out {counted(repeats, 'later row')} whose group or duplicate is among the earlier ones."
    return Split(np.flatnonzero(~late), np.flatnonzero(test)), note
