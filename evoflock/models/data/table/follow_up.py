"""Recognises a time-to-event table: a time until the event or the last contact, and a status that says which.

Such a time starts near zero for those who had the event, and ends where the study did for the rest. A measurement
can look the same by chance, so a column's name lowers the bar for its values, but never decides alone.
"""

import re
from collections.abc import Iterator
from itertools import permutations

import numpy as np
import pandas as pd

from evoflock.models.data.table.columns import Features
from evoflock.models.data.table.identifiers import words_of
from evoflock.models.task import Target
from evoflock.search.space.base import Array

FEWEST_ROWS, FEWEST_TIMES, MOST_DATES, MOST_STATUSES = 10, 15, 12, 6
FEWEST_ROWS_IF_NAMED = 3
_ELAPSED = re.compile(r"time|follow|surv|\b(fu|os|pfs|dfs|rfs|efs)\b")
_UNIT = re.compile(r"\b(days?|weeks?|months?|years|stop|duration)\b")
_UNTIL_EVENT = re.compile(r"^(time|fu|os|pfs|dfs|rfs|efs) ?(time|days|months|years)?$|follow|surv|\b(time|days) to\b")
_STATUS = re.compile(r"stat(us)?\b|event|dea(d|th)|died|cens|relaps|recur|fail")

ADVICE = """\
A model that is given this time has been told the outcome. Ask about a fixed horizon H instead, in a new column:
  1 where the event happened by H, 0 where follow-up reached H without it, and empty where it ended sooner.
Make that column the target, and drop the time and the status. Rows with an empty target are left out, so choose an H
that most people were followed to."""


def _is_uniform(values: Array) -> bool:
    places = (np.sort(values) - values.min()) / np.ptp(values)
    return bool(np.abs(places - np.linspace(0, 1, len(values))).max() < 1.7 / np.sqrt(len(values)))


def _ends_at_events(times: Array, events: Array, said_to_be_time: bool, said_to_be_both: bool) -> bool:
    """`events` marks the rows whose time would have ended in the event."""
    known = np.isfinite(times)
    times, events = times[known], events[known]
    early, late = times[events], times[~events]
    fewest_censored = FEWEST_ROWS_IF_NAMED if said_to_be_both else FEWEST_ROWS
    if (
        len(early) < FEWEST_ROWS
        or len(late) < fewest_censored
        or known.mean() < 0.8
        or len(np.unique(times)) < FEWEST_TIMES
    ):
        return False
    typical, long, longest = np.quantile(late, [0.5, 0.9, 0.99])
    if times.min() < 0 or (times == 0).mean() > 0.1 or typical == 0:
        return False
    start = np.quantile(early, 0.1) / typical
    if said_to_be_both:
        return bool(start < 0.6)
    # The chance that an event's time is the shorter of two, and its distance from a half in standard errors.
    shorter = (pd.Series(times).rank()[~events].mean() - (len(late) + 1) / 2) / len(early)
    sureness = (shorter - 0.5) / np.sqrt((len(times) + 1) / (12 * len(early) * len(late)))
    if said_to_be_time:
        return bool(start < 0.45 and shorter > 0.56 and sureness > 3.5 and longest < 5 * typical)
    # A waiting time can be next to nothing, unlike the level of something in the blood.
    from_zero = start < 0.25 and times.min() < 0.05 * typical and np.quantile(early, 0.02) < 0.15 * typical
    reach = np.quantile(early, 0.95) / longest
    # Events that all come early, as relapses do, say less, so the other times must end abruptly.
    ends_abruptly = shorter > 0.85 and longest - long < 0.8 * (long - typical)
    spread_over_the_study = from_zero and reach <= 1 and (reach > 0.25 or ends_abruptly)
    cut_off = longest < (3.5 if shorter > 0.8 else 2.6) * typical and longest > 2 and not _is_uniform(times)
    return bool(shorter > 0.7 and sureness > 5 and spread_over_the_study and cut_off and (times == 0).mean() < 0.02)


def _statuses(target: Target, truth: Array) -> Iterator[tuple[Array, Array]]:
    """Rows to compare, and which of them would be events. A few classes may be censored, and kinds of event."""
    if target.kind == "binary":
        yield np.ones(len(truth), bool), truth == 1
    elif 0 < len(target.classes) <= MOST_STATUSES:
        for censored, event in permutations(range(len(target.classes)), 2):
            if censored == 0 or isinstance(target.classes[0], str):
                rows = np.isin(truth, [censored, event])
                yield rows, truth[rows] == event


def _times(frame: pd.DataFrame, features: Features, named_status: bool) -> Iterator[tuple[str, Array, bool]]:
    """Columns that may give the time, its values, and whether it surely is some time."""
    for name in features.numeric:
        values = frame[name].to_numpy()
        if name in features.dates:
            yield name, values - np.nanmin(values, initial=np.inf), False
        else:
            in_time_units = name in features.durations or _UNIT.search(words_of(name))
            yield name, values, bool(_ELAPSED.search(words_of(name)) or (named_status and in_time_units))
    for first, last in permutations(features.dates[:MOST_DATES], 2):
        yield last, (frame[last] - frame[first]).to_numpy(), True


def follow_up_times(frame: pd.DataFrame, features: Features, target: Target, truth: Array) -> list[str]:
    """The features that are, or with another date give, the time to which this target is the status."""
    named_status, found = bool(_STATUS.search(words_of(target.name))), []
    statuses = list(_statuses(target, truth))
    for name, times, is_time in _times(frame, features, named_status) if statuses else ():
        both = named_status and bool(_UNTIL_EVENT.search(words_of(name)))
        if target.kind == "binary" or (is_time and (named_status or len(target.classes) == 3)):
            # A status may also be 1 for those who were censored, or who survived.
            ways = statuses + [(rows, ~events) for rows, events in statuses if is_time and target.kind == "binary"]
            found += [name] * any(_ends_at_events(times[rows], events, is_time, both) for rows, events in ways)
    return list(dict.fromkeys(found))


def censoring_flags(frame: pd.DataFrame, target: Target, truth: Array) -> list[str]:
    """Where the target is a time until an event: the columns that say whether the event was seen."""
    if target.classes or not _UNTIL_EVENT.search(words_of(target.name)):
        return []
    found = []
    for name, column in frame.items():
        codes, values = column.factorize()
        named = bool(_STATUS.search(words_of(name)))
        if 2 <= len(values) <= 2 + named:
            ways = (codes == code for code in range(len(values)))
            found += [name] * any(_ends_at_events(truth, events, False, named) for events in ways)
    return [name for name in found if _STATUS.search(words_of(name))] or found
