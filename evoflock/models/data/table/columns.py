"""What each column of a table is for: target, feature, group or nothing."""

import math
from dataclasses import dataclass, field

import pandas as pd

from evoflock.models.data.read.sheet import Sheet
from evoflock.models.data.read.spelling import TEXT, quoted
from evoflock.models.data.table.identifiers import BY_VALUES, Identifier, identifier, named_like_one
from evoflock.models.data.table.people import Suspect, suspects
from evoflock.models.data.table.settings import TableSettings
from evoflock.search.errors import Answer, InputError, Question

EPOCH = pd.Timestamp("1970-01-01")
MOST_SUSPECTS = 100


@dataclass
class Features:
    """The columns to predict from. The fields are saved with a model."""

    numeric: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    dates: list[str] = field(default_factory=list)
    """Those of `numeric` that hold dates, which count as days."""
    text: list[str] = field(default_factory=list)
    """Those of `categorical` whose cells count as written, so that "01" is not 1."""
    durations: list[str] = field(default_factory=list)
    """Those of `numeric` that hold durations, which count as seconds."""

    def of(self, sheet: Sheet) -> pd.DataFrame:
        """The features as floats and as categories."""
        names: dict[str, str] = {}
        for name in (*self.numeric, *self.categorical):
            if (other := names.setdefault(sheet.column(name), name)) != name:
                raise InputError(f"{sheet.name} needs both of the columns {quoted(other)} and {quoted(name)}.")
        timed = {*self.dates, *self.durations}
        columns = {name: sheet.numbers(name).array for name in self.numeric if name not in timed}
        columns |= {name: sheet.seconds(name).array for name in self.durations}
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
    identifiers: list[str]
    """The columns that say who or which a row is, dropped or not."""


def _people(frame: pd.DataFrame, kinds: dict[str, str], targets: list[str]) -> list[Suspect]:
    """Among the columns of `kinds`."""
    kinds = {name: kind for name, kind in kinds.items() if name in frame}
    numbers = [name for name, kind in kinds.items() if kind == "number" and frame[name].dtype != TEXT]
    # In a table of thousands of measurements, a person's number stands near one end.
    outer = numbers[:MOST_SUSPECTS] + numbers[MOST_SUSPECTS:][-MOST_SUSPECTS:]
    return suspects(frame, [name for name, kind in kinds.items() if kind == "text"] + outer, targets)


def _group(
    sheet: Sheet, kinds: dict[str, str], named: list[Identifier], targets: list[str], settings: TableSettings
) -> tuple[str | None, list[str]]:
    """The column to split by, and the identifiers that only their values gave away."""
    repeating = [(each.rank, sheet.frame[each.name].nunique(), each.name) for each in named if each.rank is not None]
    rank, values, by_name = min(repeating, default=(None, math.inf, None))
    serials = [each.name for each in named if each.rank is None]
    settled = rank == 0 or settings.as_in_first_release
    found = [] if settled else _people(sheet.frame.drop(columns=serials), kinds, targets)
    if not found:
        return by_name, []
    people = found[0]
    if people.is_certain and len(people.column.sizes) < values:
        alike = [each for each in found[1:] if each.is_alias_of(people)]
        return people.name, [each.name for each in (people, *alike)]
    if by_name:
        return by_name, []
    raise Question(
        f"{sheet.name}: {quoted(people.name)} has {len(people.column.sizes):,} values, and rows that share one are "
        "alike, as those of one person are. A person on both sides of a split makes the test score too good.",
        Answer("new rows will be of other people or things", {"group": people.name}),
        Answer("it is an ordinary feature", {"keep": [*(settings.keep or ()), people.name]}),
    )


def choose(sheet: Sheet, targets: list[str], codes: list[str], settings: TableSettings) -> Roles:
    """`codes` are columns that hold labels, though they look like numbers."""
    wanted, dropped = resolve(sheet, settings.features), resolve(sheet, settings.drop)
    labels, amounts = resolve(sheet, settings.categorical), resolve(sheet, settings.numeric or [])
    group = sheet.column(settings.group) if settings.group else None
    for name in targets:
        if name in (*wanted, *dropped, group):
            role = "the group" if name == group else "dropped" if name in dropped else "one of the features"
            raise InputError(f"{quoted(name)} is the target, so it cannot be {role}.")
    others = sheet.frame.columns.difference(targets, sort=False)
    kinds: dict[str, str] = {name: "text" if name in codes else sheet.kind(name) for name in others}
    kinds |= {name: "duration" for name in amounts if name in kinds and sheet.may_be_durations(name)}
    kept = resolve(sheet, settings.keep or [])
    insisted = {*wanted, *labels, *amounts, *kept}
    time = sheet.column(settings.time) if settings.time else None
    open_kinds = {name: kind for name, kind in kinds.items() if name not in insisted and name != time}
    found = [each for name, kind in open_kinds.items() if (each := identifier(sheet, name, kind))]
    if settings.as_in_first_release:
        found = [each for each in found if each.reason != BY_VALUES]
    reasons, features, left_out = {each.name: each.reason for each in found}, Features(), {}
    if settings.group is None:
        group, unnamed = _group(sheet, open_kinds, found, targets, settings)
        reasons = dict.fromkeys(unnamed, BY_VALUES) | reasons
    if time and time not in insisted:
        reasons[time] = "it splits the rows, and all its later values are new"
    for name in wanted or kinds:
        column = sheet.frame[name]
        if name in dropped or (name == group and name not in kept):
            continue
        if name in reasons or column.isna().all():
            left_out[name] = reasons.get(name, "it is empty")
        elif (
            name in labels or kinds[name] == "text" or (name not in (*wanted, *amounts) and _holds_codes(name, column))
        ):
            features.categorical.append(name)
            features.text += [name] * (column.dtype == TEXT)
        else:
            features.numeric.append(name)
            features.dates += [name] * (kinds[name] == "date")
            features.durations += [name] * (kinds[name] == "duration")
    return Roles(features, left_out, group, [name for name in kinds if name in reasons or name == group])


def _holds_codes(name: str, column: pd.Series) -> bool:
    return named_like_one(name) and column.dtype.kind in "fi" and not (column % 1 > 0).any()
