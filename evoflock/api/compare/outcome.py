"""One run of a comparison as a workflow, and the few figures that the comparison keeps of it."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from evoflock.api.assembly.prepare import Prepared
from evoflock.api.results.run import Run
from evoflock.api.running.conduct import conduct
from evoflock.api.running.progress import Display
from evoflock.search.errors import RunError
from evoflock.search.executor import Workflow
from evoflock.search.objective import Finishing
from evoflock.search.results import Score
from evoflock.search.space.base import Array
from evoflock.search.store import tables
from evoflock.search.store.folder import RunFolder

SETTLED = 1.05
"""A learning curve has settled when it first comes this close to its lowest loss."""


class Stopwatch(Display):
    """Adds up the driver's own time in a search, which is mostly the strategy's."""

    seconds = 0.0
    searching = True

    def finishing(self) -> None:
        self.searching = False

    def timing(self, workflow: Workflow[None]) -> Workflow[None]:
        done: Any = None
        with closing(workflow):
            while True:
                began = time.perf_counter()
                try:
                    tasks = workflow.send(done)
                except StopIteration:
                    return
                finally:
                    self.seconds += (time.perf_counter() - began) * self.searching
                done = yield tasks


def _curve(steps: Array, score: Score, most_passes: float | None) -> Array:
    """From rows of (evaluations, passes, score) to the totals and the best so far, where that changes and at the end.

    The descent that overruns a budget of passes is left out, unless there is no score without it.
    """
    curve = np.c_[steps[:, :2].cumsum(axis=0), score.best_so_far(steps[:, 2])]
    curve = curve[np.isfinite(curve[:, 2])]
    if most_passes:
        curve = curve[: max(1, np.searchsorted(curve[:, 1], most_passes, side="right"))]
    kept = np.diff(curve[:, 2], prepend=np.inf) != 0
    kept[-1:] = True
    return np.asarray(curve[kept])


def _settled_epoch(trials: Sequence[tables.Evaluation], trial: int) -> float | None:
    curve = next((each.detail.get("curve") for each in trials if each.trial == trial), None)
    if not curve or (lowest := min(loss for _, loss in curve)) < 0:
        return None
    return float(next(epoch for epoch, loss in curve if loss <= lowest * SETTLED))


def _figures(prepared: Prepared, run: Run, driver_s: float) -> dict[str, Any]:
    result, generations, score = run.result, run.generations, prepared.plan.objective.scores[0]
    if trials := tables.evaluations(run.folder.journal):
        steps = [[1, each.passes, each.scores[0] if each.status == "complete" else np.nan] for each in trials]
        curve = _curve(np.array(steps), score, prepared.plan.budget_passes)
    else:
        curve = _curve(generations[["evaluations", "passes", "score"]].to_numpy(float), score, None)
    metric = result.get("metric")
    if prepared.plan.noisy:
        # Until the leaders were scored again, the best so far was only the luckiest.
        curve = np.array([[result["evaluations"], result["passes"], result["best"]["score"]]])
    return {key: result[key] for key in ("status", "evaluations", "passes", "stopped")} | {
        "score": float(curve[-1, 2]) if len(curve) else result["best"]["score"],
        "test": result["test"].get(metric),
        "seconds": driver_s + float(generations["seconds"].sum()),
        "settled_epoch": _settled_epoch(trials, result["best"]["trial"]) if metric else None,
        "tests": result["test"],
        "baselines": {name: scores[metric] for name, scores in result["baselines"].items()},
        "curve": curve,
    }


def conduct_and_keep(
    prepared: Prepared, folder: RunFolder, finishing: Finishing, keep: Callable[..., None]
) -> Workflow[None]:
    """Start or resume the run, and call `keep` with its figures. A run that fails does not stop the others."""
    with folder.owned():
        stopwatch = Stopwatch()
        try:
            yield from stopwatch.timing(conduct(prepared, folder, stopwatch, finishing))
        except RunError as error:
            keep(status="failed", error=str(error))
            return
    keep(**_figures(prepared, Run(folder), stopwatch.seconds))
