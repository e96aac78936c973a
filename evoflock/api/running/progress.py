"""Shows a run's progress on standard error: a live bar on a terminal, plain lines elsewhere."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from html import escape
from typing import Any

from rich.console import Console, RenderableType
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from evoflock.api.assembly.evolution import remedy
from evoflock.api.assembly.prepare import Prepared
from evoflock.api.running.board import Board
from evoflock.search.loop.plan import NO_BUDGET
from evoflock.search.loop.tally import Tally

LINE_EVERY_S, CELL_EVERY_S, DRAWS_A_SECOND = 5.0, 0.3, 4
SHOWN_LINES = 8


def last_lines(failure: Mapping[str, Any]) -> str:
    """Of a failed trial's traceback or output, safe to print."""
    lines = (failure.get("traceback") or failure.get("error") or "").rstrip().splitlines()[-SHOWN_LINES:]
    return "\n".join("  | " + "".join(filter(str.isprintable, line)) for line in lines)


class Display:
    """Shows nothing."""

    workers: Callable[[], int] = staticmethod(lambda: 1)

    def say(self, line: str) -> None:
        pass

    def update(self, tally: Tally) -> None:
        pass

    def finishing(self) -> None:
        pass

    def idle(self, workers: int, share: float) -> None:
        pass


class Lines(Display):
    every_s = LINE_EVERY_S

    def __init__(self, prepared: Prepared, console: Console) -> None:
        self.prepared, self.plan, self.console = prepared, prepared.plan, console
        self.began = self.shown = time.monotonic()
        self.first: float | None = None
        self.tally: Tally | None = None
        self.showed_failure = False

    def say(self, line: str) -> None:
        self.console.print(line, markup=False, highlight=False, emoji=False, soft_wrap=True)

    def idle(self, workers: int, share: float) -> None:
        advice = remedy(self.prepared.spec, self.prepared.assembled, self.plan)
        self.say(f"This spec keeps only about {share * workers:.1f} of {workers} workers busy. {advice}.")

    def _share(self, tally: Tally) -> float:
        if self.plan.budget == NO_BUDGET and self.plan.timeout_s:
            return (time.monotonic() - self.began) / self.plan.timeout_s
        return max(tally.finished / self.plan.budget, tally.passes / (self.plan.budget_passes or float("inf")))

    def _state(self, tally: Tally) -> str:
        parts = [f"best {tally.leaders.score.name} {tally.leaders.scores[0]:.5g}"] if len(tally.leaders) else []
        share, spent = self._share(tally), time.monotonic() - self.began
        # At first the time is mostly that of starting workers.
        if self.first is not None and self.first + (0.02 if spent < 30 else 0) < share < 1:
            left = min(spent * (1 - share) / (share - self.first), (self.plan.timeout_s or float("inf")) - spent)
            parts.append(f"{timedelta(seconds=round(min(max(0, left), 1e9)))} left")
        return ", ".join([*parts, *([f"{tally.failures} failed"] if tally.failures else [])])

    def _text(self, tally: Tally) -> str:
        budget = "" if self.plan.budget == NO_BUDGET else f"/{self.plan.budget}"
        return f"{tally.finished}{budget} evaluations, {self._state(tally)}".rstrip(", ")

    def _show(self, tally: Tally) -> None:
        self.say(self._text(tally))

    def update(self, tally: Tally) -> None:
        self.tally = tally
        if tally.first_failure and not self.showed_failure:
            self.showed_failure = True
            self.say(f"A trial failed, and the search goes on:\n{last_lines(tally.first_failure)}")
        if self.first is None:
            self.first = self._share(tally)
        if time.monotonic() - self.shown > self.every_s:
            self.shown = time.monotonic()
            self._show(tally)

    def finishing(self) -> None:
        if self.tally:
            self._show(self.tally)


class _WithBoard(Progress):
    board: Board | None = None

    def get_renderables(self) -> Iterable[RenderableType]:
        yield from super().get_renderables()
        if (board := self.board) and (board.leading or board.running):
            yield board.table()


class Bar(Lines):
    def __init__(self, prepared: Prepared, console: Console) -> None:
        super().__init__(prepared, console)
        text = TextColumn("{task.description}", markup=False)
        self.progress = _WithBoard(
            BarColumn(), MofNCompleteColumn(), text, console=console, refresh_per_second=DRAWS_A_SECOND
        )
        self.task = self.progress.add_task(
            "starting", total=None if self.plan.budget == NO_BUDGET else self.plan.budget
        )

    def update(self, tally: Tally) -> None:
        """The next call may be an hour away, so each leaves what the bar's own thread is to draw."""
        super().update(tally)
        self.progress.board = Board.of(tally, self.workers())
        self.progress.update(self.task, completed=tally.finished, description=self._state(tally))

    def _show(self, tally: Tally) -> None:
        pass


class NotebookOutput(Lines):
    """One output of a notebook, updated in place. Rich's own bar would need ipywidgets there."""

    every_s = CELL_EVERY_S

    def __init__(self, prepared: Prepared, console: Console) -> None:
        super().__init__(prepared, console)
        self.output: Any = None

    def say(self, line: str) -> None:
        print(line)

    def _show(self, tally: Tally) -> None:
        from IPython.display import display

        text = self._text(tally)
        forms = {
            "text/plain": text,
            "text/html": f'<progress value="{self._share(tally):.4f}"></progress> {escape(text)}',
        }
        if self.output:
            self.output.update(forms, raw=True)
        else:
            self.output = display(forms, raw=True, display_id=True)


@contextmanager
def displaying(prepared: Prepared, quiet: bool) -> Iterator[Display]:
    console = Console(stderr=True)
    if quiet:
        yield Display()
    elif console.is_jupyter:
        yield NotebookOutput(prepared, console)
    elif console.is_terminal:
        bar = Bar(prepared, console)
        with bar.progress:
            yield bar
    else:
        yield Lines(prepared, console)
