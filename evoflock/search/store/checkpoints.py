"""The checkpoints of stints. One is written whole before its trial is journalled, so none is ever half written."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from evoflock.search.results import Results
from evoflock.search.space.base import Array
from evoflock.search.stints import Checkpoint, Stint
from evoflock.search.store.folder import CHECKPOINTS, RunFolder, write_whole


class Checkpoints:
    def __init__(self, folder: RunFolder) -> None:
        self._journal, self._path = folder.journal, folder.path / CHECKPOINTS
        self._spent: set[int] = set()

    def file(self, trial: int) -> Path:
        return self._path / str(trial)

    def given_to(self, stints: Sequence[Stint]) -> list[Stint]:
        return [
            each if each.parent is None else replace(each, checkpoint=Checkpoint(self.file(each.parent)))
            for each in stints
        ]

    def keep(self, trials: Array, results: Results) -> None:
        """It takes them out of the results, which the loop holds for longer."""
        for trial, detail in zip(trials.tolist(), results.details or (), strict=False):
            if "checkpoint" in detail:
                self._path.mkdir(exist_ok=True)
                write_whole(self.file(trial), detail.pop("checkpoint"))

    def remove(self, spent: Collection[int], leaders: Collection[int]) -> None:
        """No stint will start from those that are `spent`. A leader's stays for as long as it leads."""
        self._spent.update(spent)
        if files := [file for trial in self._spent - set(leaders) if (file := self.file(trial)).exists()]:
            # The stints that started from them must outlast a lost machine first.
            self._journal.sync()
            for file in files:
                file.unlink()
        self._spent &= set(leaders)
