"""Names that stand for classes, imported only when they are used."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, NamedTuple

from evoflock.search.errors import InputError, suggest


class Listing(NamedTuple):
    path: str
    summary: str


@dataclass(frozen=True)
class Registry:
    kind: str
    entries: dict[str, Listing]
    also: tuple[str, ...] = ()
    """Names that stand for no class, to be offered with the others."""

    def load(self, name: str) -> Any:
        if name not in self.entries:
            raise InputError(f'There is no {self.kind} "{name}". {suggest(name, [*self.also, *self.entries])}')
        return resolve_name(self.entries[name].path)
