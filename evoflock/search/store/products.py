"""What trials made, kept for the finish: that of the first trials, and of those that lead or may come to."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from evoflock.search.leaders import KEPT, Leaders
from evoflock.search.results import COMPLETE, Results, Score
from evoflock.search.space.base import Array
from evoflock.search.store.folder import PRODUCTS, RunFolder, write_whole
from evoflock.search.store.records import Scored

FIRST = 32
"""The first trials differ most from each other, which an ensemble needs."""


class Products:
    def __init__(self, folder: RunFolder, scores: Sequence[Score]) -> None:
        self.folder, self.path, self.scores = folder, folder.path / PRODUCTS, scores
        self._losses: dict[int, float] | None = None

    def _file(self, trial: int) -> Path:
        return self.path / f"{trial}.safetensors"

    def _journalled(self) -> dict[int, float]:
        """The loss of each complete trial whose product is here. One that a kill left without its record is removed."""
        held = {int(file.stem) for file in self.path.glob("*.safetensors") if file.stem.isdecimal()}
        losses: dict[int, float] = {}
        for record in self.folder.journal.read(Scored) if held else ():
            trials, results = record.restore(self.scores)
            losses |= {int(trial): float(loss) for trial, loss in zip(trials, results.losses[:, 0], strict=True)}
        self._remove(held - losses.keys())
        return {trial: losses[trial] for trial in held & losses.keys()}

    def _remove(self, trials: set[int]) -> None:
        for trial in trials:
            self._file(trial).unlink(missing_ok=True)

    def keep(self, trials: Array, results: Results) -> None:
        """Call before these results are journalled."""
        rows = [row for row, detail in enumerate(results.details or ()) if "product" in detail]
        made = {int(trials[row]): row for row in rows if results.statuses[row] == COMPLETE}
        if not made:
            return
        before = self._journalled() if self._losses is None else self._losses
        losses = before | {trial: float(results.losses[row, 0]) for trial, row in made.items()}
        # Only earlier trials can displace one, since any budget that counts it counts them too.
        numbers, values = np.array(list(losses)), np.array(list(losses.values()))
        beaten_by = ((numbers < numbers[:, None]) & (values <= values[:, None])).sum(axis=1)
        displaced = set(numbers[(beaten_by >= KEPT) & (numbers >= FIRST)].tolist())
        self.path.mkdir(exist_ok=True)
        for trial in made.keys() - displaced:
            write_whole(self._file(trial), results.each_detail()[made[trial]]["product"])
        self._remove(displaced)
        self._losses = {trial: loss for trial, loss in losses.items() if trial not in displaced}

    def for_the_finish(self, leaders: Leaders, last_trial: int) -> dict[int, bytes]:
        """Of the counted trials. Those that no higher budget can need again are removed."""
        counted = {trial for trial in self._journalled() if trial <= last_trial}
        needed = {trial for trial in counted if trial < FIRST or trial in leaders.trials}
        self._remove(counted - needed)
        return {trial: self._file(trial).read_bytes() for trial in sorted(needed)}
