"""Removes the folders of finished trials, but for those of the best few."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from evoflock.search.results import Results, Score, ranked
from evoflock.search.space.base import Array
from evoflock.search.store.folder import TRIAL_FOLDERS, RunFolder
from evoflock.search.store.products import Products
from evoflock.search.store.records import Arrived, Scored


def reports_file(folders: Path, trial: int) -> Path:
    """Holds the reports of a trial that has not ended."""
    return folders.with_name(".reports") / str(trial)


class TrialFolders:
    """With several scores, it keeps the best by each."""

    def __init__(self, folder: RunFolder, scores: Sequence[Score], keep: int) -> None:
        self.path, self._keep = folder.path / TRIAL_FOLDERS, keep
        self.products = Products(folder, scores)
        self._kept = np.empty((0, 2 + len(scores)))
        """Rows of a trial, its status and its losses."""
        for record in folder.journal.read(Scored, Arrived) if self.path.exists() else ():
            self.finished(*record.restore(scores))

    def finished(self, trials: Array, results: Results) -> None:
        """Call once these results are journalled."""
        if not self.path.exists():
            return
        for trial in trials.tolist():
            reports_file(self.path, trial).unlink(missing_ok=True)
        candidates = np.vstack([self._kept, np.c_[trials, results.statuses, results.losses]])
        numbers, statuses, *each_loss = candidates.T
        kept = np.zeros(len(candidates), bool)
        for losses in each_loss:
            order = ranked(losses, numbers, statuses)
            kept[order[np.isfinite(losses[order])][: self._keep]] = True
        self._kept = candidates[kept]
        for trial in set(numbers) - set(numbers[kept]):
            shutil.rmtree(self.path / str(int(trial)), ignore_errors=True)
