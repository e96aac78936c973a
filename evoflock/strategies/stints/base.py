"""What the strategies of stints share."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from evoflock.search.errors import InputError
from evoflock.search.results import PRUNED, Results
from evoflock.search.space.base import Params, Values
from evoflock.search.space.named import Named
from evoflock.search.stints import Stint
from evoflock.search.strategy import Context, Strategy


class Paused(NamedTuple):
    """A stint that can be gone on from. They sort from best to worst."""

    loss: float
    trial: int
    params: Params


class InStints(Strategy):
    trains_in_stints = waits = True
    space: Named

    def __init__(self, context: Context, settings: Any) -> None:
        super().__init__(context, settings)
        self._asked: dict[int, tuple[int, list[Stint]]] = {}
        self._count = self._begun = 0
        self._spent: list[int] = []

    @classmethod
    def defaults(cls, space: Any, given: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(space, Named):
            raise InputError(f"{given['name']} searches named parameters.")
        return {}

    @abstractmethod
    def next_stints(self, round: int) -> list[tuple[Params, Stint]]: ...

    @abstractmethod
    def learn(self, stints: Sequence[Stint], values: Values, results: Results, paused: Sequence[Paused | None]) -> None:
        """A stint that failed, or whose training has ended, has None in `paused`."""

    def with_starts(self, drawn: Values) -> Values:
        """For trainings that begin now. The user's starting points go to the first of them."""
        starts = self.context.start[self._begun : self._begun + len(drawn)]
        self._begun += len(drawn)
        return self.space.with_starts(drawn, starts)

    def release(self, trials: Collection[int]) -> None:
        self._spent += trials

    def ask(self, round: int) -> Values:
        chosen = self.next_stints(round)
        self._asked[round] = self._count, [stint for _, stint in chosen]
        self._count += len(chosen)
        return [params for params, _ in chosen]

    def stints(self, round: int) -> list[Stint]:
        return self._asked[round][1]

    def tell(self, round: int, values: Values, results: Results) -> None:
        first, stints = self._asked.pop(round)
        can_go_on = (results.statuses == PRUNED) & results.eligible
        paused = [
            Paused(float(results.losses[row, 0]), first + row, params) if can_go_on[row] else None
            for row, params in enumerate(values)
        ]
        self.release([first + row for row, each in enumerate(paused) if each is None])
        self.learn(stints, values, results, paused)

    def spent(self) -> list[int]:
        spent, self._spent = self._spent, []
        return spent
