"""The report's table of all trials. Its first page is in the HTML, and trials.js sorts, filters and turns the pages."""

import json
import math
from typing import Any

from markupsafe import Markup

from evoflock.report.axis import shortened
from evoflock.report.facts import UNUSED, RunFacts
from evoflock.report.markup import tag
from evoflock.report.page import section, table
from evoflock.report.parameters import setting

PAGE, MOST_COLUMNS, MOST_CELLS, LONGEST_TEXT = 15, 40, 1_000_000, 60
WINNER = "winner"


def _cell(value: Any) -> float | str | None:
    if value is UNUSED or (isinstance(value, float) and not math.isfinite(value)):
        return None
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(f"{value:.6g}") if isinstance(value, float) else value
    return shortened(setting(value), LONGEST_TEXT)


def _order(run: RunFacts) -> list[int]:
    """The winner, the complete trials from the best, and then the others."""
    return list(dict.fromkeys([*run.winner.tolist(), *run.ranking.tolist(), *range(len(run.trials))]))


def all_trials(run: RunFacts) -> Markup | None:
    if not run.named or not run.trials:
        return None
    names, winner = list(run.varied)[:MOST_COLUMNS], run.winner.tolist()
    columns = ["trial", "status", *(score.name for score in run.scores), *names]
    kept = _order(run)[: MOST_CELLS // len(columns)]
    rows = [
        [
            run.trials[row].trial,
            WINNER if row in winner else run.trials[row].status,
            *map(_cell, run.values[row].tolist()),
            *(_cell(run.varied[name][row]) for name in names),
        ]
        for row in kept
    ]
    shown = [["" if cell is None else cell for cell in (str(row[0]), *row[1:])] for row in rows[:PAGE]]
    controls = tag(
        "div",
        tag("input", type="search", aria_label="Filter the trials", placeholder=f"12, failed, or {columns[-1]} < 1"),
        tag("output"),
        tag("button", "Previous", type="button", value=-1),
        tag("button", "Next", type="button", value=1),
        class_="controls",
    )
    data = json.dumps({"rows": rows, "page": PAGE}, separators=(",", ":"), ensure_ascii=False)
    hint = "Click a heading to sort. Filter by a trial's number, a word or a comparison; join several with commas."
    hint += f" These are the best {len(rows):,}, and trials.csv has all." * (len(rows) < len(run.trials))
    whole = tag("div", controls, table(columns, shown, bold=0 if winner else None), class_="trials", data_trials=data)
    return section("Trials", tag("p", hint, class_="hint"), whole)
