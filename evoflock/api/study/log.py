"""What a study says as it runs. Its lines go to Optuna's logger, so `optuna.logging.set_verbosity` rules them."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import optuna
from optuna.trial import FrozenTrial, TrialState

from evoflock.search.results import Detail

logger = logging.getLogger("optuna.evoflock")


def _best(study: optuna.Study) -> str:
    with suppress(ValueError, RuntimeError):
        best = study.best_trial
        return f"Best is trial {best.number} with value: {best.value}."
    return ""


def log_trial(study: optuna.Study, trial: FrozenTrial, failure: Detail) -> None:
    if failure:
        cause = failure["traceback"].rstrip() or failure["error"]
        logger.warning("Trial %d failed with parameters: %s\n%s", trial.number, trial.params, cause)
    elif trial.state == TrialState.PRUNED:
        logger.info("Trial %d pruned.", trial.number)
    elif logger.isEnabledFor(logging.INFO):
        values = f"values: {trial.values}" if len(trial.values) > 1 else f"value: {trial.value}"
        logger.info(
            "Trial %d finished with %s and parameters: %s. %s", trial.number, values, trial.params, _best(study)
        )


@contextmanager
def progress_bar(total: int | None) -> Iterator[Callable[[optuna.Study, FrozenTrial], None]]:
    """Gives the callback that moves it."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True)) as progress:
        task = progress.add_task("", total=total)
        yield lambda study, _: progress.update(task, advance=1, description=_best(study))
