"""A Python function that scores many points in one call."""

import numpy as np

from evoflock.objectives.function import Function
from evoflock.objectives.isolation import Generators, own_generators
from evoflock.objectives.reference import exit_as_error
from evoflock.objectives.scores import read_many
from evoflock.objectives.trial import Trial
from evoflock.search.objective import halves
from evoflock.search.results import Batch, Detail, Results
from evoflock.search.space.base import Array, Values


class BatchedFunction(Function):
    """It takes a list of dicts, or a 2-D array."""

    def cut(self, batch: Batch, wanted: Array, bundle: int) -> list[Array]:
        return super().cut(batch, wanted, bundle) if batch.descend else [np.flatnonzero(wanted)]

    def cut_after(self, fault: str, rows: Array) -> tuple[list[Array], str]:
        return halves(fault, rows)

    def _score_table(self, values: Values, trial: Trial | None) -> tuple[Array, list[Detail] | None]:
        return read_many(self.function(self.space.actual(values)), self.scores, len(values))

    def _together(self, generators: Generators, batch: Batch) -> Results:
        """A batch that raises is halved, until the points that cause it fail alone."""
        self._seed(generators, int(batch.trials[0]))
        try:
            answer = self.function(self.space.actual(batch.values))
        except (Exception, SystemExit) as error:
            if len(batch) == 1:
                return self._results(batch, [self._ended_by(error, batch.folders)])
        else:
            try:
                table, details = read_many(answer, self.scores, len(batch))
            except TypeError as error:
                return self._results(batch, [self._ended_by(error, batch.folders)] * len(batch))
            return Results.of(self.scores, table, np.ones(len(batch)), details)
        parts = [batch.take(rows) for rows in np.array_split(np.arange(len(batch)), 2)]
        return Results.join([self._together(generators, part) for part in parts], [part.values for part in parts])

    def evaluate(self, batch: Batch) -> Results:
        if batch.descend:
            return super().evaluate(batch)
        with own_generators(self.device) as generators, exit_as_error():
            return self._together(generators, batch)
