"""Prepares a run that exists, and refuses if anything that decides its trials has changed."""

import json
from collections.abc import Mapping
from typing import Any

from evoflock.api.prepare import FREE_TO_CHANGE, Prepared, prepare, user_code
from evoflock.api.result import Run
from evoflock.api.spec import IN_MEMORY, Spec, collect
from evoflock.search.errors import InputError
from evoflock.search.folder import SPEC, RunFolder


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


def reopen(folder: RunFolder, changes: Mapping[str, Any]) -> Prepared:
    """`changes` are keywords of `ef.run`."""
    header = folder.header()
    settings = collect(folder.path / SPEC, changes)
    spec = Spec.parse(settings)
    _check_given_again(spec)
    for role, reference in user_code(spec).items():
        if header["code"].get(role, reference.digest()) != reference.digest():
            raise InputError(f"Cannot resume: the {role} file {reference.path} has changed since the run began.")
    prepared = prepare(settings)
    before, now = header["identity"], json.loads(json.dumps(prepared.identity()))
    # User code may come back as an object instead of a file, or the other way round.
    changed = [k for k in before | now if before.get(k) != now.get(k) and IN_MEMORY not in (before.get(k), now.get(k))]
    if changed:
        raise InputError(
            f"Cannot resume: {', '.join(changed)} changed since the run began. "
            f"A resume may change only {', '.join(FREE_TO_CHANGE)}."
        )
    done = Run(folder).result["evaluations"]
    if prepared.plan.budget < done:
        raise InputError(
            f"The budget counts all evaluations of a run. It is {prepared.plan.budget}, but {done} are done."
        )
    return prepared
