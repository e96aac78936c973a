"""Starting and resuming runs."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, cast

from evoflock.api.assembly.prepare import Prepared, prepare
from evoflock.api.assembly.strategy import check_evolves
from evoflock.api.compare.spec import is_comparison
from evoflock.api.results.run import Run
from evoflock.api.resuming.inheriting import Origin, prepare_from
from evoflock.api.resuming.reopen import reopen, try_failures_again
from evoflock.api.running.callbacks import Callback, checked, steering_for
from evoflock.api.running.conduct import conduct
from evoflock.api.running.launch import interruptible, new_folder
from evoflock.api.running.progress import displaying
from evoflock.api.spec import collect, space_table
from evoflock.search.errors import InputError, RunError
from evoflock.search.loop.drive import drive
from evoflock.search.space.base import Space
from evoflock.search.store.folder import RunFolder


def _execute(prepared: Prepared, folder: RunFolder, quiet: bool, callbacks: Sequence[Callback]) -> None:
    with interruptible(), displaying(prepared, quiet) as display:
        if chosen := prepared.chosen:
            display.say(f"Strategy: {chosen.name}, which auto chose for {chosen.reason}.")
        for line in (
            *prepared.assembled.notes,
            *prepared.shortfall(prepared.spec.sized_for or 1),
            f"Run folder: {folder.path}",
        ):
            display.say(line)
        with closing(prepared.open_executor(display.say)) as executor:
            display.workers = lambda: executor.workers
            workflow = conduct(prepared, folder, display, steering=steering_for(prepared, folder, callbacks))
            try:
                drive(executor, [workflow], display.idle)
            except MemoryError:
                raise RunError("The memory ran out. Go on with `evoflock resume` where there is more.") from None


def _refuse_for_comparison(**given: Any) -> None:
    for name in filter(given.get, given):
        raise InputError(f"{name} applies to a single run, and this is a comparison.")


def run(
    spec: str | Path | Mapping[str, Any] | None = None,
    *,
    out: str | Path | None = None,
    quiet: bool = False,
    callbacks: Sequence[Callback] | None = None,
    from_run: str | Path | Run | None = None,
    same_code: bool = False,
    was: Mapping[str, Any] | None = None,
    retry_failed: bool = False,
    **settings: Any,
) -> Run:
    """Run a search, and keep it in the folder `out`, by default a new one under runs/.

    `spec` is a TOML file or a dict, and keywords override it. Each key or table of a spec is a keyword.
    `data` may be just a path or a DataFrame, and `strategy` just a name. `target`, `features`, `drop`, `group`,
    `positive`, `task`, `test_size`, `test_data`, `metric` and `class_weight` need no table.
    Each of the `callbacks` is called with the run and a finished trial.

    `from_run` is an earlier run to start from. Its scores are reused if the code is unchanged, or if `same_code` says
    that they hold. `was` gives the values that new parameters had then. `retry_failed` tries its failures again.
    """
    collected, listening = collect(spec, settings), checked(callbacks)
    if from_run is None and (same_code or was or retry_failed):
        raise InputError("same_code, was and retry_failed speak of an earlier run. Name it with --from, or from_run.")
    if is_comparison(collected):
        _refuse_for_comparison(callbacks=listening, from_run=from_run)
        from evoflock.api.compare.start import compare

        return cast(Run, compare(spec, out=out, quiet=quiet, **settings))
    if out is not None:
        RunFolder(out).check_free()
    if from_run is None:
        prepared = prepare(collected)
    else:
        earlier = from_run.path if isinstance(from_run, Run) else from_run
        prepared = prepare_from(collected, Origin(earlier, same_code, was or {}, retry_failed))
    check_evolves(prepared.plan, collected["strategy"])
    folder = RunFolder(new_folder() if out is None else out)
    with folder.owned():
        folder.check_free()
        _execute(prepared, folder, quiet, listening)
    return Run(folder, prepared.spec.model, prepared.assembled.parameters)


def resume(
    path: str | Path, *, quiet: bool = False, callbacks: Sequence[Callback] | None = None, **changes: Any
) -> Run:
    """Go on with a run, perhaps with a higher `budget` or other `workers`.

    Functions, classes and DataFrames are not kept in the folder: pass them again under the same keywords.
    Changed code is refused, unless `same_code=True` says that the change alters no score.
    """
    folder, listening = RunFolder(path), checked(callbacks)
    if not folder.never_began() and folder.header().comparison:
        _refuse_for_comparison(callbacks=listening)
        from evoflock.api.compare.start import resume as go_on

        return cast(Run, go_on(path, quiet=quiet, **changes))
    with folder.owned():
        prepared = reopen(folder, changes)
        try_failures_again(prepared, folder)
        _execute(prepared, folder, quiet, listening)
    return Run(folder, prepared.spec.model, prepared.assembled.parameters)


def minimize(objective: Callable[..., Any] | str, space: Mapping[str, Any] | Space, **settings: Any) -> Run:
    """Search for the lowest value of a function. `settings` are those of `run`.

    It is called with a dict of parameters, or with an array for a `Vector`, `Bits` or a `Permutation`.
    With `batch=True` it is called with many points at once, and returns one value for each.
    """
    return run(objective=objective, **space_table(space), **settings)


def maximize(objective: Callable[..., Any] | str, space: Mapping[str, Any] | Space, **settings: Any) -> Run:
    """As `minimize`, for the highest value."""
    return minimize(objective, space, direction="maximize", **settings)
