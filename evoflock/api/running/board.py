"""The table of leading and running trials that a terminal shows under the progress bar."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from rich.table import Table
from rich.text import Text

from evoflock.search.loop.tally import Tally
from evoflock.search.space.forms import as_json

LEADING, RUNNING, SHOWN_NUMBERS = 5, 8, 6


def _figure(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _point(point: Any) -> Text:
    """As text, since rich would read a choice such as "[red]" as a style."""
    if isinstance(point, dict):
        words = "  ".join(f"{name}={_figure(as_json(form))}" for name, form in point.items())
    else:
        words = " ".join(map(_figure, point[:SHOWN_NUMBERS].tolist())) + " ..." * (len(point) > SHOWN_NUMBERS)
    return Text("".join(filter(str.isprintable, words)), no_wrap=True, overflow="ellipsis")


class Board(NamedTuple):
    """It is taken on the driver's thread, and drawn on another."""

    score: str
    leading: Sequence[tuple[int, float, Any]]
    running: Sequence[tuple[int, Any]]

    @classmethod
    def of(cls, tally: Tally, workers: int) -> Self:
        leaders = tally.leaders
        leading = list(zip(leaders.trials[:LEADING], leaders.scores, leaders.values, strict=False))
        # Tasks start in order, so the first that have not ended are those on the workers.
        return cls(leaders.score.name, leading, tally.unscored(min(workers, RUNNING)) if tally.unscored else [])

    def table(self) -> Table:
        table = Table("", "trial", box=None, expand=True)
        table.add_column(Text(self.score))
        table.add_column("parameters", ratio=1)
        for place, (trial, score, point) in enumerate(self.leading, 1):
            table.add_row(f"#{place}", str(trial), f"{score:.6g}", _point(point), style="bold" if place == 1 else None)
        for trial, point in self.running:
            table.add_row("running", str(trial), "", _point(point), style="dim")
        return table
