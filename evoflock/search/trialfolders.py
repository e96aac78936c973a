"""Removes the folders of finished trials, but for those of the best few."""

import shutil
from bisect import insort
from pathlib import Path

import numpy as np

from evoflock.search.journal import Journal
from evoflock.search.objective import Results
from evoflock.search.plan import Plan
from evoflock.search.space import Array

TRIAL_FOLDERS = "trials"


def reports_file(folders: Path, trial: int) -> Path:
    """Holds the reports of a trial that has not ended."""
    return folders.with_name(".reports") / str(trial)


class TrialFolders:
    """With several scores, it keeps the best by each."""

    def __init__(self, plan: Plan, journal: Journal) -> None:
        self.path: Path = journal.path.with_name(TRIAL_FOLDERS)
        self.objective, self.keep = plan.objective, plan.keep_trials
        self.best: list[list[tuple[int, float, int]]] = [[] for _ in plan.objective.scores]
        if self.objective.has_folders:
            self.objective.folders = self.path
            for record in journal.read("scored", "arrived"):
                self.finished(np.array(record["trials"]), Results(**record["results"]))

    def _kept(self) -> set[int]:
        return {trial for best in self.best for *_, trial in best}

    def finished(self, trials: Array, results: Results) -> None:
        """Call once these results are journalled."""
        if not self.objective.has_folders:
            return
        candidates = self._kept() | set(trials.tolist())
        statuses = results.statuses().tolist()
        for row, losses in enumerate(results.losses(self.objective.scores).tolist()):
            reports_file(self.path, int(trials[row])).unlink(missing_ok=True)
            for best, loss in zip(self.best, losses, strict=True):
                if np.isfinite(loss):
                    insort(best, (statuses[row], loss, int(trials[row])))
                    del best[self.keep :]
        for trial in candidates - self._kept():
            shutil.rmtree(self.path / str(trial), ignore_errors=True)
