"""Whether the user's code still does what it did, so that old and new scores can be ranked together."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np

from evoflock.api.resuming.files import configurations, file_digests, named_files, named_folders
from evoflock.api.resuming.objects import Reached
from evoflock.models.tensors.given import Tensors
from evoflock.objectives.command import Command
from evoflock.objectives.function import Function
from evoflock.objectives.reference import Reference
from evoflock.search.results import Batch, from_losses
from evoflock.search.space.forms import has_object
from evoflock.search.space.parameters import Choice
from evoflock.search.store import tables
from evoflock.search.store.journal import Journal
from evoflock.search.store.records import Behaviour, Changing

if TYPE_CHECKING:
    from evoflock.api.assembly.prepare import Prepared

LONGEST_CHECK_S = 10.0


def _code(prepared: "Prepared") -> Iterator[tuple[str, Any]]:
    """What the user gave as an object, or as FILE.py:NAME."""
    spec = prepared.spec
    for role, given in (("objective", spec.objective), ("model", spec.model), ("strategy", spec.strategy.get("name"))):
        if given is not None and (Reference.parse(given) or not isinstance(given, str)):
            yield f"the {role}", Reference.parse(given) or given
    if isinstance(tensors := prepared.assembled.source, Tensors):
        yield from ((f"the {name}", getattr(tensors, name)) for name in ("loss", "metric", "schedule"))
    for name, parameter in prepared.assembled.parameters.items():
        if isinstance(parameter, Choice) and has_object(parameter.forms):
            yield f"space.{name}", parameter.options


def behaviour_of(prepared: "Prepared") -> Behaviour:
    objective, code, reached = prepared.plan.objective, dict(_code(prepared)), Reached()
    files: dict[str, str] = {}
    if isinstance(objective, Command):
        choices = [each.options for each in objective.space.parameters.values() if isinstance(each, Choice)]
        options = [option for each in choices for option in each if isinstance(option, str)]
        argv, folders = objective.template.argv, [objective.folder]
        named = [*named_files([*argv, *options], folders), *configurations(named_folders(argv, folders))]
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
    return Behaviour(files, reached.digests, in_memory, reached.homes)


def recorded_behaviour(journal: Journal) -> Behaviour | None:
    """As at the last start, without what its trials changed."""
    found, changing = None, set[str]()
    for record in journal.read(Behaviour, Changing):
        if isinstance(record, Behaviour):
            found, changing = record, set()
        elif isinstance(record, Changing):
            changing.update(record.names)
    for digests in (found.files, found.objects) if found else ():
        for name in changing & digests.keys():
            del digests[name]
    return found


def changed_files(before: Behaviour, now: Behaviour) -> list[str]:
    return [name for name, digest in before.files.items() if now.files.get(name, digest) != digest]


def changed_objects(before: Behaviour, now: Behaviour) -> list[str]:
    if not (before.in_memory or now.in_memory):
        return []
    return [name for name, digest in before.objects.items() if now.objects.get(name, digest) != digest]


def changed_by_trials(before: Behaviour, now: Behaviour) -> list[str]:
    """What has changed, but for code, which only a person edits."""
    outputs = [name for name in changed_files(before, now) if not name.endswith((".py", ".sh"))]
    return outputs + changed_objects(before, now)


class SelfChanges:
    """Journals the behaviour at a start, and then what the trials change of it."""

    def __init__(self, prepared: "Prepared", journal: Journal) -> None:
        self._prepared, self._journal = prepared, journal
        self._at_start = behaviour_of(prepared)
        self._finished_before = math.inf
        self._looked = not (self._at_start.files or self._at_start.objects)
        if not self._looked:
            journal.append(self._at_start)

    def notice(self, finished: int) -> None:
        """Call with the count of finished trials, from the start on."""
        self._finished_before = min(self._finished_before, finished)
        if finished > self._finished_before:
            self._after_first_trial()

    def _after_first_trial(self) -> None:
        """A file that changes this soon is an output."""
        if not self._looked:
            self._looked = True
            self._record(changed_by_trials(self._at_start, behaviour_of(self._prepared)))

    def at_the_end(self) -> None:
        """Nothing but the run can have changed a value in memory."""
        self._after_first_trial()
        if self._at_start.in_memory:
            self._record(changed_objects(self._at_start, behaviour_of(self._prepared)))

    def _record(self, names: list[str]) -> None:
        if names:
            self._journal.append(Changing(names))


def gives_the_same_scores(prepared: "Prepared", journal: Journal) -> bool:
    """Whether a function gives every finished trial its score again. False if finding out would take long."""
    objective, kind = prepared.plan.objective, prepared.plan.recipe.kind
    scored = tables.evaluations(journal)
    repeatable = isinstance(objective, Function) and objective.space.names
    if (
        not repeatable
        or kind.descends
        or kind.trains_in_stints
        or sum(each.seconds for each in scored) > LONGEST_CHECK_S
    ):
        return False
    with TemporaryDirectory() as scratch:
        for each in scored:
            again = objective.evaluate(Batch(np.array([each.trial]), [each.params], folders=Path(scratch, "trials")))
            curve = each.detail.get("curve", [])
            if each.status == "pruned":
                same = again.each_detail()[0].get("curve", [])[: len(curve)] == curve
            else:
                same = np.allclose(from_losses(again.losses, objective.scores)[0], each.scores, 1e-9, 0, equal_nan=True)
            if not same:
                return False
    return True
