"""The loop of `schedule = "async"`: it asks whenever a worker is free, and prunes on live reports.

Rounds are told as they end, so the trials depend on timing. The journal keeps the order for a resume.
"""

from dataclasses import replace

import numpy as np

from evoflock.search.executor import Done, Job, Vacancy
from evoflock.search.objective import Batch, Results
from evoflock.search.plan import Tally
from evoflock.search.pruning import Cutoffs
from evoflock.search.rounds import Round, Rounds
from evoflock.search.space import Array


class Refill(Rounds):
    def run(self) -> Job[Tally]:
        self.keeps_values = True
        self.scorer.listener = self.pruner.report if self.prunes else None
        self._replay()
        with self.router:
            for round in list(self.open.values()):
                self._score(round)
            self.router.start(self._fill())
            while True:
                self.watch(self.tally)
                if not self.router:
                    return self._end()
                yield from self.router.step()

    def _replay(self) -> None:
        for record in self.journal.read("round", "scored"):
            if record["kind"] == "round":
                self._settle(self._ask(record))
            elif round := self.open.get(record["round"]):
                results = Results(**record["results"])
                round.add(np.array(record["trials"]), results, record["seconds"])
                self._learn_curves(results)
                self._settle(round)

    def _fill(self) -> Job[None]:
        while not self._reason_to_stop():
            yield [Vacancy(self.objective)]
            if not self._reason_to_stop():
                round = self._ask(None)
                self._score(round)
                self._settle(round)

    def _cutoffs(self) -> Cutoffs:
        return replace(self.pruner.cutoffs(), known=None)

    def _arrived(self, round: Round, batch: Batch, results: Results, done: Done) -> None:
        super()._arrived(round, batch, results, done)
        self._settle(round)

    def _settle(self, round: Round) -> None:
        self._count(round, np.flatnonzero(self._due(round)))
        if round.counted.all():
            self._tell(round)

    def _passes_spent(self, round: Round, rows: Array, count: int) -> int:
        """Nothing more is asked, and what has been asked still counts."""
        return len(rows)

    def _reason_to_stop(self) -> str | None:
        spent = self.tally.passes >= (self.plan.budget_passes or np.inf)
        return super()._reason_to_stop() or ("budget" if spent else None)
