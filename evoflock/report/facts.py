"""What a run's report is drawn from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from evoflock.search.results import Score, as_losses, ranked
from evoflock.search.space.base import Array
from evoflock.search.space.forms import as_json
from evoflock.search.store import tables
from evoflock.search.store.folder import RunFolder
from evoflock.search.store.records import Header

FEW_VECTORS = 1000


@dataclass(frozen=True)
class RunFacts:
    folder: RunFolder
    header: Header
    spec: Mapping[str, Any]
    result: Mapping[str, Any]
    """What result.json holds, or as much as is known of a run that has not ended."""

    @property
    def scores(self) -> Sequence[Score]:
        return self.header.scores

    @property
    def named(self) -> bool:
        return self.header.parameters is not None

    @cached_property
    def trials(self) -> list[tables.Evaluation]:
        """Empty for a long search of vectors, of which `generations` tells enough."""
        wanted = self.named or self.scores[1:] or self.result["evaluations"] <= FEW_VECTORS
        found = tables.evaluations(self.folder.journal) if wanted else []
        if not self.named:
            return found
        return [each._replace(params={name: as_json(form) for name, form in each.params.items()}) for each in found]

    @cached_property
    def values(self) -> Array:
        """The scores, a row a trial."""
        return np.array([trial.scores for trial in self.trials], np.float64).reshape(-1, len(self.scores))

    @cached_property
    def losses(self) -> Array:
        """The scores where lower is better."""
        return as_losses(self.values, self.scores)

    @cached_property
    def complete(self) -> Array:
        """For each trial, whether it was neither pruned nor failed."""
        return np.array([trial.status == "complete" for trial in self.trials], bool)

    @cached_property
    def ranking(self) -> Array:
        """The rows of the complete trials, best first."""
        rows = np.flatnonzero(self.complete)
        return rows[ranked(self.losses[rows, 0], rows)]

    @cached_property
    def winner(self) -> Array:
        """The row of the trial that the run names as its best, which a second look may have put ahead; or no row."""
        trial = None if self.scores[1:] and not self.model else (self.result["best"] or {}).get("trial")
        return np.flatnonzero([each.trial == trial for each in self.trials])

    def trial_name(self, trial: int) -> str:
        """Islands number their trials in turn, so where no table lists them the number would only puzzle."""
        islands = self.spec["strategy"].get("islands", 1)
        return str(trial) if self.named or islands == 1 else f"island {trial % islands}, no. {trial // islands + 1:,}"

    @cached_property
    def generations(self) -> pd.DataFrame:
        return tables.generations(self.folder.journal)

    @cached_property
    def varied(self) -> dict[str, list[Any]]:
        """Each parameter that took more than one value, by trial. `UNUSED` marks a trial that lacks it."""
        names = tables.parameter_names(self.header, self.trials)
        columns = {name: [trial.params.get(name, UNUSED) for trial in self.trials] for name in names}
        return {name: column for name, column in columns.items() if _varies(column)}

    @property
    def strategy(self) -> str:
        return own_name(self.header.identity["strategy.name"], "a custom strategy")

    @property
    def model(self) -> str | None:
        name = self.header.identity.get("model")
        return name and own_name(name, "custom")


class _Unused:
    def __str__(self) -> str:
        return ""


UNUSED = _Unused()


def _varies(column: list[Any]) -> bool:
    used = (value for value in column if value is not UNUSED)
    first = next(used, None)
    return any(value != first for value in used)


def own_name(name: str, otherwise: str) -> str:
    """Code that was passed as a Python object has no name in the run folder."""
    return otherwise if name.startswith("<") else name
