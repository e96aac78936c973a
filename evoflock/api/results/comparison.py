"""A comparison's folder, opened for reading."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from evoflock.api.results.view import FolderView
from evoflock.search.errors import InputError, suggest
from evoflock.search.store.folder import REPORT, RESULT
from evoflock.search.store.records import Planned, RunOutcome

if TYPE_CHECKING:
    import pandas as pd

RUNS_TABLE, CURVES = "runs.csv", "curves.csv"
EXPORTS = {"markdown": "tables.md", "latex": "tables.tex"}


class Comparison(FolderView):
    def __repr__(self) -> str:
        return f"Comparison({str(self.path)!r}, {self.status})"

    def _so_far(self) -> dict[str, Any]:
        planned = done = evaluations = 0
        for record in self.folder.journal.read(Planned, RunOutcome):
            if isinstance(record, Planned):
                planned, done, evaluations = record.runs, record.reused, record.evaluations
            elif isinstance(record, RunOutcome):
                done, evaluations = done + 1, evaluations + (record.evaluations or 0)
        return {"runs_done": done, "runs_planned": planned, "evaluations": evaluations}

    def _finished(self, name: str) -> Path:
        if self.status != "complete":
            raise InputError(f"{self.path} has no results yet: it is {self.status}. Go on with `evoflock resume`.")
        return self.path / name

    def _table(self, name: str) -> "pd.DataFrame":
        import pandas as pd

        names = {"problem": str, "strategy": str}
        return pd.read_csv(self._finished(name), dtype=names, keep_default_na=False, na_values=[""])

    @property
    def verdict(self) -> str:
        self._finished(RESULT)
        return str(self.result["verdict"])

    @cached_property
    def runs(self) -> "pd.DataFrame":
        """A row a run. Its `folder`, under this one, opens with `ef.load`."""
        return self._table(RUNS_TABLE)

    @cached_property
    def curves(self) -> "pd.DataFrame":
        """Each run's best score so far against its work, with a row wherever that improved."""
        return self._table(CURVES)

    @property
    def model(self) -> NoReturn:
        raise InputError(f"{self.path} holds a comparison. Each of its runs, under runs/, has a model of its own.")

    def held_out(self, **given: Any) -> NoReturn:
        self.refuse_held_out()

    def tables(self, form: str = "markdown") -> str:
        """All its tables, as "markdown" or "latex"."""
        if form not in EXPORTS:
            raise InputError(f'There is no format "{form}". {suggest(form, EXPORTS)}')
        return self._finished(EXPORTS[form]).read_text(encoding="utf-8")

    def report(self) -> Path:
        """Write report.html anew."""
        from evoflock.report.comparison.page import render

        tables = (self.runs, self.curves) if self.status == "complete" else (None, None)
        self.write_report(render(f"evoflock comparison: {self.path.name}", self.result, *tables))
        return self.path / REPORT
