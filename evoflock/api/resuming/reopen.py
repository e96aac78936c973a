"""Prepares a run that exists, and refuses if anything that decides its trials has changed."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

from evoflock.api import migration as released
from evoflock.api.assembly.assembled import Assembled
from evoflock.api.assembly.prepare import FREE_TO_CHANGE, Prepared, prepare, user_code
from evoflock.api.results.run import Run
from evoflock.api.resuming.behaviour import (
    behaviour_of,
    changed_files,
    changed_objects,
    gives_the_same_scores,
    recorded_behaviour,
)
from evoflock.api.resuming.files import file_digests
from evoflock.api.spec import IN_MEMORY, Spec, collect, read_spec
from evoflock.objectives.reference import Reference
from evoflock.search.errors import InputError
from evoflock.search.loop.tally import MISTAKE
from evoflock.search.store import tables
from evoflock.search.store.folder import SPEC, RunFolder
from evoflock.search.store.records import Behaviour, Header

ANSWERS = (
    "keep",
    "known",
    "drop",
    "numeric",
    "categorical",
    "group",
    "positive",
    "task",
    "missing",
    "not_missing",
    "absent",
    "visit_span",
    "match_case",
)
"""Keys of `[data]` that count only through the data that they lead to."""
START_FROM = (
    "To start a new run from this one's trials, use `evoflock run --from FOLDER`, or from_run=folder in Python."
)


def changed_settings(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """Between two identities."""
    before = {f"training.{key}": value for key, value in released.unwritten(before).items()} | dict(before)
    now = json.loads(json.dumps(now))
    keys = [key for key in {**before, **now} if key not in {f"data.{answer}" for answer in ANSWERS}]
    # User code may come back as an object instead of a file, or the other way round. Format 1 lists scripts here.
    keys = [
        key for key in keys if IN_MEMORY not in (before.get(key), now.get(key)) and not key.startswith("the script")
    ]
    return [key for key in keys if before.get(key) != now.get(key)]


def _check_given_again(spec: Spec) -> None:
    needed = {
        "objective": spec.objective,
        "model": spec.model,
        "strategy": spec.strategy.get("name"),
        "data": spec.data.get("path"),
        "test_data": spec.data.get("test_path"),
    }
    missing = [f"{name}=..." for name, value in needed.items() if isinstance(value, str) and value == IN_MEMORY]
    if missing:
        raise InputError(
            f"This run was given Python objects, which a run folder does not hold. "
            f"Pass them again: ef.resume(folder, {', '.join(missing)})."
        )


def _refuse_changed(names: list[str]) -> NoReturn:
    raise InputError(
        f"Cannot resume: {', '.join(names[:8])} {'have' if names[1:] else 'has'} changed since the run began, so old "
        "and new scores may not compare. If the change alters no score, say so with --same-code, or same_code=True in "
        f"Python. {START_FROM}"
    )


def _check_before_importing(spec: Spec, header: Header, recorded: Behaviour | None) -> None:
    """A changed file is refused without being run."""
    if recorded is None:
        changed = released.changed_bytes(header, user_code(spec), []) if header.format == 1 else []
    else:
        now = [file_digests([reference.path], True, Path.cwd()) for reference in user_code(spec).values()]
        changed = [name for each in now for name in each if recorded.files.get(name, each[name]) != each[name]]
    if changed:
        _refuse_changed(changed)


def _check_behaviour(prepared: Prepared, folder: RunFolder, recorded: Behaviour | None) -> None:
    if recorded is None:
        scripts = [Reference(path, "") for path in prepared.assembled.scripts]
        if folder.header().format == 1 and (changed := released.changed_bytes(folder.header(), {}, scripts)):
            _refuse_changed(changed)
        return
    now = behaviour_of(prepared)
    if changed := changed_files(recorded, now):
        _refuse_changed(changed)
    if (changed := changed_objects(recorded, now)) and not gives_the_same_scores(prepared, folder.journal):
        _refuse_changed([f"{name} in {now.homes[name]}" if now.homes[name] else name for name in changed])


def _prepare_released(settings: Mapping[str, Any], folder: RunFolder) -> Prepared:
    def make(settings: Mapping[str, Any]) -> tuple[Prepared, Assembled]:
        return (prepared := prepare(settings)), prepared.assembled

    identity, settings = folder.header().identity, released.as_it_was_asked(settings, folder.header())
    prepared, keys = released.as_it_was_read(settings, identity["the data"], make)
    now = prepared.identity()
    changed = changed_settings(identity, now)
    if changed and all(released.with_lists(now.get(key)) == identity.get(key) for key in changed):
        # Its tuples were saved as lists, and its trials have those.
        saved = read_spec(folder.path / SPEC)
        prepared = prepare({**settings, "space": saved["space"], "start": saved.get("start")})
    taken = " and ".join(f"data.{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in keys.items())
    notes = [*prepared.assembled.notes, released.NOTE, *([released.OTHER_READING.format(taken)] if keys else [])]
    return replace(prepared, assembled=replace(prepared.assembled, notes=notes))


def _all_failed(run: Run) -> bool:
    return bool(re.match(r"All \d+ trials failed", run.result.get("error") or ""))


def try_failures_again(prepared: Prepared, folder: RunFolder) -> None:
    """A run whose trials all failed starts afresh, since the cause may be mended; unless it is to look further."""
    if folder.holds_run() and _all_failed(run := Run(folder)):
        errors = [each.detail.get("error", "") for each in tables.evaluations(folder.journal)[:1]]
        if prepared.plan.budget <= run.result["evaluations"] or MISTAKE.search("".join([*errors, run.result["error"]])):
            folder.set_journal_aside()


def reopen(folder: RunFolder, changes: Mapping[str, Any]) -> Prepared:
    """`changes` are keywords of `ef.run`, and `same_code`, by which the user vouches for changed code."""
    changes = dict(changes)
    vouched = changes.pop("same_code", False)
    # It was settled when the run began.
    if changes.get("device") in ("auto", "mps"):
        del changes["device"]
    starts_again = folder.never_began() and (folder.path / SPEC).exists()
    if not starts_again:
        header = folder.header()
        if header.identity.get("study"):
            raise InputError(
                f"{folder.path} holds an Optuna study. Run its script again, with "
                "ef.create_study(out=folder, load_if_exists=True)."
            )
    settings = collect(folder.path / SPEC, changes)
    spec = Spec.parse(settings)
    _check_given_again(spec)
    if starts_again:
        return prepare(settings)
    run, recorded = Run(folder), recorded_behaviour(folder.journal)
    done = run.result["evaluations"]
    # With no score so far, there is none to mix up.
    if checks_code := done and not vouched and not _all_failed(run):
        _check_before_importing(spec, header, recorded)
    prepared = _prepare_released(settings, folder) if header.format == 1 else prepare(settings)
    if changed := changed_settings(header.identity, prepared.identity()):
        raise InputError(
            f"Cannot resume: {', '.join(changed)} changed since the run began. "
            f"A resume may change only {', '.join(FREE_TO_CHANGE)}. {START_FROM}"
        )
    if prepared.plan.budget < done:
        raise InputError(
            f"The budget counts all evaluations of a run. It is {prepared.plan.budget}, but {done} are done."
        )
    if checks_code:
        _check_behaviour(prepared, folder, recorded)
    return prepared
