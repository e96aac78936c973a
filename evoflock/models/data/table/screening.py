"""Stops a run whose features would tell it the answer, until each is dropped or kept by name."""

from collections.abc import Collection

import pandas as pd

from evoflock.models.data.read.spelling import quoted
from evoflock.models.data.table import follow_up
from evoflock.models.data.table.columns import Features
from evoflock.models.data.table.leaks import giveaways
from evoflock.models.data.table.settings import TableSettings
from evoflock.models.task import Target
from evoflock.search.errors import Answer, Question
from evoflock.search.space.base import Array

_FOLLOW_UP = "looks like the time until the event or the last contact"
_CENSORING = "looks like the status that says whether this time ended in the event"


def screen(
    frame: pd.DataFrame,
    features: Features,
    target: Target,
    truth: Array,
    kept: Collection[str],
    settings: TableSettings,
) -> dict[str, str]:
    """Gives the giveaways that the user has `kept`, each with the rest of a sentence that says how it is one."""
    found = giveaways(frame, target, truth)
    found |= dict.fromkeys(follow_up.follow_up_times(frame, features, target, truth), _FOLLOW_UP)
    found |= dict.fromkeys(follow_up.censoring_flags(frame, target, truth), _CENSORING)
    if not (open_ones := {name: how for name, how in found.items() if name not in kept}):
        return found
    lines = [f"The outcome {quoted(target.name)} seems to be given away, which would make the test score too good."]
    lines += [f"  {quoted(name)} {how}." for name, how in open_ones.items()]
    if {_FOLLOW_UP, _CENSORING} & set(open_ones.values()):
        lines.append(follow_up.ADVICE)
    raise Question(
        "\n".join([*lines, "Each such column must be dropped or kept by name."]),
        Answer("it is not known at the time of prediction", {"drop": [*settings.drop, *open_ones]}),
        Answer("it is known by then", {"keep": [*(settings.keep or ()), *open_ones]}),
    )
