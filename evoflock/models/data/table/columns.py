"""What each column of a table is for: target, feature, group or nothing."""

from dataclasses import dataclass, field

import pandas as pd

from evoflock.models.data.read.sheet import Sheet
from evoflock.models.data.read.spelling import TEXT, quoted
from evoflock.models.data.table.identifiers import identifier, named_like_one
from evoflock.models.data.table.settings import TableSettings
from evoflock.search.errors import InputError

EPOCH = pd.Timestamp("1970-01-01")


@dataclass
class Features:
    """The columns to predict from. The fields are saved with a model."""

    numeric: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    dates: list[str] = field(default_factory=list)
    """Those of `numeric` that hold dates, which count as days."""
    text: list[str] = field(default_factory=list)
    """Those of `categorical` whose cells count as written, so that "01" is not 1."""

    def of(self, sheet: Sheet) -> pd.DataFrame:
        """The features as floats and as categories."""
        names: dict[str, str] = {}
        for name in (*self.numeric, *self.categorical):
            if (other := names.setdefault(sheet.column(name), name)) != name:
                raise InputError(f"{sheet.name} needs both of the columns {quoted(other)} and {quoted(name)}.")
        columns = {name: sheet.numbers(name).array for name in self.numeric if name not in self.dates}
        columns |= {name: ((sheet.dates(name) - EPOCH) / pd.Timedelta(days=1)).array for name in self.dates}
        columns |= {name: sheet.labels(name).array for name in self.categorical}
        return pd.DataFrame({name: columns[name] for name in names.values()}).set_axis(sheet.frame.index)


def resolve(sheet: Sheet, names: list[str]) -> list[str]:
    """As the table spells them. The command line cuts a name such as "weight, kg" in two, so halves are joined."""
    found, left = [], list(names)
    while left:
        name = left.pop(0)
        if left and (joined := sheet.find(f"{name}, {left[0]}") or sheet.find(f"{name},{left[0]}")):
            name, _ = joined, left.pop(0)
        found.append(sheet.column(name))
    return list(dict.fromkeys(found))


@dataclass
class Roles:
    features: Features
    left_out: dict[str, str]
    """The reason for each column that the user did not leave out."""
    group: str | None


def choose(sheet: Sheet, targets: list[str], settings: TableSettings) -> Roles:
    """Goes by what the columns look like, never by the target's values."""
    wanted, dropped, labels = (
        resolve(sheet, names) for names in (settings.features, settings.drop, settings.categorical)
    )
    group = sheet.column(settings.group) if settings.group else None
    for name in targets:
        if name in (*wanted, *dropped, group):
            role = "the group" if name == group else "dropped" if name in dropped else "one of the features"
            raise InputError(f"{quoted(name)} is the target, so it cannot be {role}.")
    kinds = {name: sheet.kind(name) for name in sheet.frame.columns.difference(targets, sort=False)}
    insisted = {*wanted, *labels}
    found = [each for name, kind in kinds.items() if name not in insisted and (each := identifier(sheet, name, kind))]
    reasons, features, left_out = {each.name: each.reason for each in found}, Features(), {}
    for name in wanted or kinds:
        column = sheet.frame[name]
        if name in dropped or name == group:
            continue
        if name in reasons or column.isna().all():
            left_out[name] = reasons.get(name, "it is empty")
        elif name in labels or kinds[name] == "text" or (name not in wanted and _holds_codes(name, column)):
            features.categorical.append(name)
            features.text += [name] * (column.dtype == TEXT)
        else:
            features.numeric.append(name)
            features.dates += [name] * (kinds[name] == "date")
    repeating = [(each.rank, sheet.frame[each.name].nunique(), each.name) for each in found if each.rank is not None]
    if settings.group is None and repeating:
        group = min(repeating)[2]
    return Roles(features, left_out, group)


def _holds_codes(name: str, column: pd.Series) -> bool:
    return named_like_one(name) and column.dtype.kind in "fi" and not (column % 1 > 0).any()
