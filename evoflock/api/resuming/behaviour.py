"""Whether the user's code still does what it did, so that old and new scores can be ranked together."""

import math
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from evoflock.api.resuming.files import file_digests, named_files
from evoflock.api.resuming.objects import Reached
from evoflock.objectives.command import Command
from evoflock.objectives.function import Function
from evoflock.search import tables
from evoflock.search.forms import has_object
from evoflock.search.journal import Journal
from evoflock.search.objective import Batch
from evoflock.search.space import Choice, Named
from evoflock.search.usercode import Reference

if TYPE_CHECKING:
    from evoflock.api.prepare import Prepared

LONGEST_CHECK_S = 10.0


def _code(prepared: "Prepared") -> Iterator[tuple[str, Any]]:
    """What the user gave as an object, or as FILE.py:NAME."""
    spec = prepared.spec
    for role, given in (("objective", spec.objective), ("model", spec.model), ("strategy", spec.strategy.get("name"))):
        if given is not None and (Reference.parse(given) or not isinstance(given, str)):
            yield f"the {role}", Reference.parse(given) or given
    for name, parameter in prepared.plan.objective.user_space().items():
        if isinstance(parameter, Choice) and has_object(parameter.forms):
            yield f"space.{name}", parameter.options


@dataclass(frozen=True)
class Behaviour:
    """Digests, by the name of a file or of an object."""

    files: dict[str, str]
    objects: dict[str, str]
    in_memory: bool
    """Whether some code has no file, and so counts by its objects."""
    homes: dict[str, str]

    @classmethod
    def of(cls, prepared: "Prepared") -> Self:
        objective, code, reached = prepared.plan.objective, dict(_code(prepared)), Reached()
        files: dict[str, str] = {}
        if isinstance(objective, Command):
            named = named_files(objective.template.words, [objective.folder])
            files |= file_digests(named, imported=False, folder=objective.folder)
        for role, given in code.items():
            if isinstance(given, Reference):
                files |= file_digests([given.path], imported=True, folder=Path.cwd())
            # An object that cannot be looked into must not keep a run from starting.
            with suppress(Exception):
                reached.add(role, given.load() if isinstance(given, Reference) else given)
        in_memory = any(not isinstance(given, Reference) for role, given in code.items() if role.startswith("the "))
        if in_memory:
            files |= file_digests(reached.files, imported=True, folder=Path.cwd())
        return cls(files, reached.digests, in_memory, reached.homes)

    @classmethod
    def recorded(cls, journal: Journal) -> Self | None:
        """As at the last start, without what the run itself changes, such as a log or a counter."""
        found, changing = None, set()
        for record in journal.read("behaviour", "changing"):
            if record.pop("kind") == "behaviour":
                found = cls(**record)
            else:
                changing |= set(record["names"])
        for digests in (found.files, found.objects) if found else ():
            for name in changing & digests.keys():
                del digests[name]
        return found

    def changed_files(self, now: "Behaviour") -> list[str]:
        return [name for name, digest in self.files.items() if now.files.get(name, digest) != digest]

    def changed_objects(self, now: "Behaviour") -> list[str]:
        if not (self.in_memory or now.in_memory):
            return []
        return [name for name, digest in self.objects.items() if now.objects.get(name, digest) != digest]

    def changed_by_trials(self, now: "Behaviour") -> list[str]:
        """What has changed, but for code, which only a person edits."""
        outputs = [name for name in self.changed_files(now) if not name.endswith((".py", ".sh"))]
        return outputs + self.changed_objects(now)


class SelfChanges:
    """Journals the behaviour at a start, and then what the trials change of it."""

    def __init__(self, prepared: "Prepared", journal: Journal) -> None:
        self._prepared, self._journal = prepared, journal
        self._at_start = Behaviour.of(prepared)
        self._finished_before = math.inf
        self._looked = not (self._at_start.files or self._at_start.objects)
        if not self._looked:
            journal.append("behaviour", **vars(self._at_start))

    def notice(self, finished: int) -> None:
        """Call with the count of finished trials, from the start on."""
        self._finished_before = min(self._finished_before, finished)
        if finished > self._finished_before:
            self._after_first_trial()

    def _after_first_trial(self) -> None:
        """A file that changes this soon is an output."""
        if not self._looked:
            self._looked = True
            self._record(self._at_start.changed_by_trials(Behaviour.of(self._prepared)))

    def at_the_end(self) -> None:
        """Nothing but the run can have changed a value in memory."""
        self._after_first_trial()
        if self._at_start.in_memory:
            self._record(self._at_start.changed_objects(Behaviour.of(self._prepared)))

    def _record(self, names: list[str]) -> None:
        if names:
            self._journal.append("changing", names=names)


def gives_the_same_scores(prepared: "Prepared", journal: Journal) -> bool:
    """Whether a function gives every finished trial its score again. False if finding out would take long."""
    objective = copy(prepared.plan.objective)
    scored = [each for each in tables.evaluations(journal) if each["status"] != "failed"]
    repeatable = isinstance(objective, Function) and isinstance(objective.space, Named)
    if (
        not repeatable
        or prepared.plan.recipe.kind.descends
        or sum(each["seconds"] for each in scored) > LONGEST_CHECK_S
    ):
        return False
    with TemporaryDirectory() as scratch:
        objective.folders = Path(scratch, "trials")
        for each in scored:
            again = objective.evaluate(Batch(np.array([each["trial"]]), [each["params"]]))
            curve = each["detail"].get("curve", [])
            if each["status"] == "pruned":
                same = (again.details or [{}])[0].get("curve", [])[: len(curve)] == curve
            else:
                same = np.allclose(again.scores[0], each["scores"], rtol=1e-9, atol=0)
            if not same:
                return False
    return True
