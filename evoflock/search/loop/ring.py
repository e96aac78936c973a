"""The islands of a run, and the migrants on their way from each to the next."""

from dataclasses import replace
from typing import Any

from evoflock.search.loop.legs import Island
from evoflock.search.strategy import PopulationSettings

LONE_LEG = 200
"""Generations in one task of an island that has no other to wait for."""


class Ring:
    """An island waits only for the one before it, so a slow island does not hold up all the others at once."""

    def __init__(self, settings: PopulationSettings) -> None:
        self.migrates = settings.islands > 1 and settings.migrants > 0
        self.every = settings.migrate_every if self.migrates else LONE_LEG
        self.islands = [Island(number) for number in range(settings.islands)]
        self._sent: list[dict[str, Any]] = [{} for _ in self.islands]
        """For each island, by generation: its emigrants that the next island has yet to take."""

    def state(self) -> dict[str, Any]:
        return {"islands": [vars(island) for island in self.islands], "sent": self._sent}

    def restore(self, saved: dict[str, Any]) -> None:
        self.islands, self._sent = [Island(**island) for island in saved["islands"]], saved["sent"]

    def _expects(self, island: Island) -> bool:
        return self.migrates and island.generation == island.migrated + self.every

    def can_go_on(self, island: Island) -> bool:
        source = island.number - 1
        arrived = str(island.generation) in self._sent[source] or self.islands[source].finished
        return bool(arrived) or not self._expects(island)

    def next_stop(self, island: Island) -> int:
        return (island.generation // self.every + 1) * self.every

    def supplied(self, island: Island) -> Island:
        """A copy, with the immigrants that are due."""
        if not self._expects(island):
            return island
        source = island.number - 1
        immigrants = self._sent[source].get(str(island.generation), self.islands[source].emigrants)
        return replace(island, immigrants=immigrants, migrated=island.generation)

    def update(self, island: Island) -> None:
        self.islands[island.number] = island
        self._sent[island.number - 1].pop(str(island.migrated), None)
        if self._expects(island):
            self._sent[island.number][str(island.generation)] = island.emigrants
