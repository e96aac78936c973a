"""Starting and resuming comparisons."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from evoflock.api.assembly.prepare import prepare
from evoflock.api.compare.conclude import conclude
from evoflock.api.compare.ledger import Ledger
from evoflock.api.compare.outcome import conduct_and_keep
from evoflock.api.compare.pairing import RUNS, Pairing, Repeat
from evoflock.api.compare.plan import ComparisonPlan, design
from evoflock.api.compare.spec import collect_comparison
from evoflock.api.migration import as_it_was_asked
from evoflock.api.results.comparison import CURVES, EXPORTS, RUNS_TABLE, Comparison
from evoflock.api.running.launch import interruptible, new_folder
from evoflock.api.running.progress import LINE_EVERY_S
from evoflock.api.spec import IN_MEMORY, merged
from evoflock.search.errors import InputError, RunError
from evoflock.search.executor import Executor, Workflow
from evoflock.search.loop.drive import drive
from evoflock.search.objective import Finishing
from evoflock.search.store.folder import SPEC, RunFolder
from evoflock.search.store.records import End

BLOCK = 20
"""So many repeats are run strategy by strategy, so that later strategies find the baselines computed."""
Say = Callable[[str], None]


class _Runs:
    """The runs that are still to do."""

    def __init__(self, planned: ComparisonPlan, ledger: Ledger, say: Say) -> None:
        self.design, self.ledger, self.say = planned, ledger, say
        self.total = len(planned.pairings) * len(planned.repeats)
        self.done = sum(
            bool(ledger.finished(pairing, repeat)) for pairing in planned.pairings for repeat in planned.repeats
        )
        self.shown = time.monotonic()

    def _workflow(self, executor: Executor, pairing: Pairing, repeat: Repeat, finishing: Finishing) -> Workflow[None]:
        settings = pairing.run_settings(repeat, self.ledger.first_strategy(pairing))
        settings = merged(settings, {"training": self.ledger.first_training(pairing)})
        folder = RunFolder(self.ledger.folder.path / pairing.path(repeat))
        prepared = prepare(as_it_was_asked(settings, folder.header()) if folder.holds_run() else settings)
        yield from conduct_and_keep(prepared, folder, finishing, partial(self.ledger.keep, pairing, repeat))
        executor.release(prepared.plan.objective)
        self.done += 1
        if time.monotonic() - self.shown > LINE_EVERY_S:
            self.shown = time.monotonic()
            self.say(f"{self.done}/{self.total} runs, now {pairing.strategy} on {pairing.problem}")

    def workflows(self, executor: Executor) -> Iterator[Workflow[None]]:
        for problem in self.design.problems:
            for start in range(0, len(self.design.repeats), BLOCK):
                finishing = Finishing(report=False)
                for pairing in problem.pairings:
                    for repeat in self.design.repeats[start : start + BLOCK]:
                        if not self.ledger.finished(pairing, repeat):
                            yield self._workflow(executor, pairing, repeat, finishing)


def _execute(planned: ComparisonPlan, ledger: Ledger, say: Say) -> None:
    folder, journal = ledger.folder, ledger.journal
    folder.begin(planned.spec.to_toml(), comparison=True, seed=planned.spec.seed)
    ledger.plan(planned)
    runs = _Runs(planned, ledger, say)
    for problem in planned.problems:
        for line in problem.pairings[0].sample.assembled.notes:
            say(line)
    say(f"{runs.total:,} runs{f', of which {runs.done:,} are done' if runs.done else ''}. Folder: {folder.path}")
    try:
        if runs.done < runs.total:
            with closing(planned.samples[0].open_executor(say, planned.samples[1:])) as executor:
                drive(executor, runs.workflows(executor))
        conclude(planned, ledger)
    except (InputError, RunError) as error:
        journal.append(End(str(error)))
        raise
    finally:
        ledger.note_changes(planned)
    journal.append(End(None))
    Comparison(folder).report()


def _check_out(folder: RunFolder) -> None:
    if folder.holds_run() and folder.header().comparison:
        return
    folder.check_free()
    for name in (RUNS, RUNS_TABLE, CURVES, *EXPORTS.values()):
        if (folder.path / name).exists():
            raise InputError(f"A comparison would overwrite {folder.path / name}. Choose another --out.")


def _start(settings: Mapping[str, Any], out: str | Path | None, quiet: bool, same_code: bool) -> Comparison:
    before = None
    if out is not None:
        _check_out(RunFolder(out))
        before = Ledger(RunFolder(out))
    planned = design(settings, before.terms, before.seed) if before else design(settings)
    folder = RunFolder(new_folder() if out is None else out)
    with folder.owned(), interruptible():
        _check_out(folder)
        ledger = Ledger(folder)
        ledger.check(planned, same_code)
        _execute(planned, ledger, (lambda line: None) if quiet else partial(print, file=sys.stderr, flush=True))
    return Comparison(folder)


def check(spec: str | Path | Mapping[str, Any] | None = None, **settings: Any) -> ComparisonPlan:
    """Check a comparison's settings and data. Nothing is run or written."""
    return design(collect_comparison(spec, settings))


def compare(
    spec: str | Path | Mapping[str, Any] | None = None,
    *,
    out: str | Path | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Comparison:
    """Run several strategies on the same problems with the same seeds and equal work, and say which is ahead.

    The keywords are those of `run`, but `strategy` is a list, and there are also `seeds`, `problems`, `bbob`,
    `outer_folds` and `target_score`. If `out` holds this comparison already, its finished runs are reused.
    """
    return _start(collect_comparison(spec, settings), out, quiet, same_code=False)


def _in_memory(value: Any) -> bool:
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return value == IN_MEMORY if isinstance(value, str) else any(map(_in_memory, parts))


def resume(path: str | Path, *, quiet: bool = False, same_code: bool = False, **changes: Any) -> Comparison:
    """Go on with a comparison, perhaps with more `seeds` or a higher `budget`."""
    settings = collect_comparison(RunFolder(path).path / SPEC, changes)
    if missing := [f"{key}=..." for key, value in settings.items() if _in_memory(value)]:
        raise InputError(
            "This comparison was given Python objects, which its folder does not hold. "
            f"Pass them again: ef.resume(folder, {', '.join(missing)})."
        )
    return _start(settings, path, quiet, same_code)
