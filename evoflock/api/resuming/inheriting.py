"""`--from RUN`: a new run that starts from an earlier one's trials.

They become its starting points. Those whose scores still hold come with them, and are not evaluated again.
"""

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from evoflock.api.assembly.prepare import Prepared, prepare
from evoflock.api.results.load import load
from evoflock.api.results.run import Run
from evoflock.api.resuming.behaviour import behaviour_of, changed_files, changed_objects, recorded_behaviour
from evoflock.api.resuming.reopen import changed_settings
from evoflock.search.errors import InputError
from evoflock.search.loop.plan import Evolution
from evoflock.search.results import PAUSED, PRUNED, STATUSES, Results, ranked
from evoflock.search.space.base import Params
from evoflock.search.space.named import Named
from evoflock.search.store import tables
from evoflock.search.store.records import Look, Scored, stored

SEARCH_ONLY = ("space", "strategy", "start", "schedule", "noisy")
"""Settings that decide which points are tried, but not what a point scores."""
FEWEST_LEADERS, MOST_LEADERS, LEADERS_SHARE = 1, 16, 0.2


class Origin(NamedTuple):
    path: str | Path
    same_code: bool = False
    """The user says that the scores hold, though the code has changed."""
    was: Mapping[str, Any] = {}
    """The values that new parameters had in the earlier code."""
    retry_failed: bool = False


def _changes(prepared: Prepared, earlier: Run) -> list[str]:
    """The settings that may have altered a score. A function's seed only picks another draw of its noise."""
    harmless = SEARCH_ONLY + ("seed",) * (prepared.spec.model is None)
    changed = changed_settings(earlier.header.identity, prepared.identity())
    return [key for key in changed if key.partition(".")[0] not in harmless]


def _changed_code(prepared: Prepared, earlier: Run) -> list[str]:
    recorded, now = recorded_behaviour(earlier.folder.journal), behaviour_of(prepared)
    if recorded is None:
        return ["the code, which that run did not record,"] if now.files or now.objects else []
    changed = [*changed_files(recorded, now), *changed_objects(recorded, now)]
    # A run of another function shares no name with this one, and so shows no change.
    shared = recorded.files.keys() & now.files.keys() or recorded.objects.keys() & now.objects.keys()
    return changed if shared or not (now.files or now.objects) else ["the code"]


def _doubt(prepared: Prepared, earlier: Run, origin: Origin) -> str | None:
    """Why the earlier scores cannot be reused, if they cannot."""
    if earlier.header.scores != prepared.plan.objective.scores:
        return "it had other scores or directions"
    if prepared.plan.evolution is not Evolution.ROUNDS or prepared.plan.recipe.kind.descends:
        return "islands and descents score every point themselves"
    if prepared.plan.recipe.kind.trains_in_stints or any(
        "stint" in each.detail for each in tables.evaluations(earlier.folder.journal)
    ):
        return "the score of a stint depends on its checkpoint"
    settings = _changes(prepared, earlier)
    if origin.same_code:
        settings = [key for key in settings if key not in ("objective", "command", "batch")]
    if earlier.header.identity.get("study"):
        settings = [] if origin.same_code else ["the code"]
    if settings:
        return f"{', '.join(settings[:4])} changed"
    if not origin.same_code and (code := _changed_code(prepared, earlier)):
        return f"{', '.join(code[:4])} changed (if that alters no score, say so with --same-code or same_code=True)"
    return None


def _check_test_rows(prepared: Prepared, earlier: Run) -> None:
    if prepared.spec.model is None:
        return
    before, now = earlier.header.identity, prepared.identity()
    changed = [key for key in changed_settings(before, now) if key in ("seed", "the data") or key.startswith("data.")]
    if changed:
        raise InputError(
            f"Cannot start from {earlier.path}: {', '.join(changed)} changed, so its leaders may have been chosen on "
            "rows that are test rows now. Keep those settings, or start afresh."
        )


def _within(space: Named, params: Params) -> Params:
    """Those of a trial's values that the space still has."""
    point: Params = {}
    for name, value in params.items():
        with suppress(InputError):
            point |= space.starting_points({name: value})[0]
    return point


def _best_first(trials: Sequence[tables.Evaluation], earlier: Run) -> list[tables.Evaluation]:
    scored = [trial for trial in trials if not math.isnan(trial.scores[0])]
    losses = earlier.header.scores[0].as_loss(np.array([trial.scores[0] for trial in scored]))
    statuses = np.array([PRUNED if trial.status == PAUSED else STATUSES.index(trial.status) for trial in scored])
    return [scored[row] for row in ranked(losses, np.arange(len(scored)), statuses)]


def _record(prepared: Prepared, earlier: Run, reused: Sequence[tuple[Params, tables.Evaluation]]) -> Scored:
    scores, points = prepared.plan.objective.scores, [point for point, _ in reused]
    details = [trial.detail | {"note": f"trial {trial.trial} of {earlier.path.name}"} for _, trial in reused]
    results = Results.of(
        scores, np.array([trial.scores for _, trial in reused]), np.zeros(len(reused)), details, points
    )
    return Scored(None, list(range(len(reused))), stored(results, scores), 0.0, "", time.time())


class _Sorted(NamedTuple):
    reused: list[tuple[Params, tables.Evaluation]]
    leaders: list[Any]
    retried: list[Any]


def _sort_out(prepared: Prepared, earlier: Run, origin: Origin, scores_hold: bool) -> _Sorted:
    space = prepared.plan.objective.space
    if not isinstance(space, Named) or earlier.header.parameters is None:
        if space.names or earlier.header.parameters is not None:
            raise InputError(f"Cannot start from {earlier.path}: it searched another kind of space.")
        return _Sorted([], [] if earlier.best_params is None else [earlier.best_params.tolist()], [])
    was = space.starting_points(dict(origin.was))[0]
    evaluations = tables.evaluations(earlier.folder.journal)
    trials = [each for each in evaluations if "rescores" not in each.detail.get("metrics", {})]
    reused: dict[str, tuple[Params, tables.Evaluation]] = {}
    others = []
    for trial in trials:
        kept = _within(space, trial.params)
        whole = space.with_starts([{}], [point := was | kept])[0]
        is_the_same_point = trial.params.keys() == kept.keys() <= whole.keys() <= point.keys()
        holds = scores_hold and is_the_same_point
        # A change of code is often the mending of what failed.
        if holds and not (trial.status == "failed" and (origin.retry_failed or origin.same_code)):
            reused.setdefault(repr(whole), (whole, trial))
        else:
            others.append(trial._replace(params=point))
    count = int(np.clip(LEADERS_SHARE * prepared.plan.budget, FEWEST_LEADERS, MOST_LEADERS))
    # Those that are reused need no second try, and keep their places among the leaders.
    unproven = {trial.trial: trial.params for trial in others if trial.params}
    leaders = [unproven[each.trial] for each in _best_first(trials, earlier)[:count] if each.trial in unproven]
    retried = [trial.params for trial in others if origin.retry_failed and trial.status == "failed" and trial.params]
    return _Sorted(list(reused.values()), leaders, retried)


def prepare_from(settings: Mapping[str, Any], origin: Origin) -> Prepared:
    earlier, fresh = load(origin.path), prepare(settings)
    if earlier.header.comparison:
        raise InputError(f"{earlier.path} holds a comparison. Start from one of its runs, under runs/.")
    _check_test_rows(fresh, earlier)
    doubt = _doubt(fresh, earlier, origin)
    reused, leaders, retried = _sort_out(fresh, earlier, origin, doubt is None)
    own = [] if settings.get("start") is None else fresh.plan.recipe.start
    start = [*(point for point, _ in reused), *own, *retried, *leaders]
    budget = fresh.spec.budget and fresh.spec.budget + len(reused)
    prepared = prepare({**settings, "start": start or settings.get("start"), "budget": budget})
    said = [f"{len(reused):,} scores are reused" if doubt is None else f"no score is reused, since {doubt}"]
    said += [f"{len(retried):,} failed trials are tried again"] * bool(retried)
    said += [f"its {len(leaders)} best other trials are tried first"] * bool(leaders)
    notes = [*prepared.assembled.notes, f"From {earlier.path.name}: {'; '.join(said)}."]
    inherited = _record(prepared, earlier, reused) if reused else None
    looks = earlier.header.earlier_looks + len({each.evaluations for each in earlier.folder.journal.read(Look)})
    return replace(
        prepared, assembled=replace(prepared.assembled, notes=notes), inherited=inherited, earlier_looks=looks
    )
