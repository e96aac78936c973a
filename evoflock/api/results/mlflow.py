"""Trials in MLflow: a run for the search, and under it one for each trial."""

import math
import os
import re
import time
from collections.abc import Iterator, Mapping
from numbers import Real
from pathlib import Path
from typing import Any

from evoflock.api.results.load import load
from evoflock.api.results.run import Run
from evoflock.api.results.trial import FinishedTrial
from evoflock.search.errors import InputError
from evoflock.search.space.nesting import by_dotted_name
from evoflock.search.store.records import Begin

LONGEST_KEY, LONGEST_VALUE = 250, 6000
DATABASE = "mlflow.db"


def _import_mlflow() -> Any:
    # MLflow reports its use to its makers unless it is told not to.
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    try:
        import mlflow
    except ImportError:
        raise InputError("Logging to MLflow needs an extra: pip install 'evoflock[mlflow]'.") from None
    return mlflow


def _key(name: str) -> str:
    """MLflow takes few signs in a name, and none that could be read as a path."""
    return re.sub(r"[^\w.\- ]|^\.|\.(?=\.)", "_", name)[:LONGEST_KEY] or "_"


def _numbers(values: Mapping[str, Any]) -> Iterator[tuple[str, float]]:
    return ((name, float(value)) for name, value in values.items() if isinstance(value, Real) and math.isfinite(value))


class MLflow:
    """A callback that logs each trial. `store` is a folder or a tracking URI, and by default MLflow's own setting."""

    def __init__(self, store: str | Path | None = None, experiment: str = "evoflock") -> None:
        self._mlflow, settings = _import_mlflow(), {}
        if store is None or re.match(r"\w+://|databricks$", str(store)):
            self.uri = str(store or self._mlflow.get_tracking_uri())
        else:
            folder = Path(store).expanduser().absolute()
            try:
                folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise InputError(f"Cannot make {folder}: {error.strerror}.") from None
            self.uri, settings = (
                f"sqlite:///{folder / DATABASE}",
                {"artifact_location": (folder / "artifacts").as_uri()},
            )
        self._client = client = self._mlflow.MlflowClient(self.uri)
        found = client.get_experiment_by_name(experiment)
        self._experiment = found.experiment_id if found else client.create_experiment(experiment, **settings)
        self._searches: dict[Path, tuple[str, set[int]]] = {}

    def _tagged(self, tag: str, value: str) -> Iterator[Any]:
        query, token = f"tags.`{tag}` = '{value}'", None
        while True:
            yield from (page := self._client.search_runs([self._experiment], query, page_token=token))
            if not (token := page.token):
                return

    def _search(self, run: Run) -> tuple[str, set[int]]:
        """Its MLflow run, which a resume or a second export finds again, and the trials that are under it."""
        if run.path not in self._searches:
            mark = repr(next(run.folder.journal.read(Begin)).time)
            parent = next(self._tagged("evoflock.began", mark), None) or self._client.create_run(
                self._experiment, tags={"evoflock.began": mark}, run_name=run.path.name
            )
            children = self._tagged("mlflow.parentRunId", parent.info.run_id)
            logged = {int(each.data.tags["evoflock.trial"]) for each in children if each.info.end_time}
            self._searches[run.path] = parent.info.run_id, logged
            self._client.set_terminated(parent.info.run_id)
        return self._searches[run.path]

    def _log(self, run_id: str, numbers: list[tuple[str, float, int]], params: Mapping[str, Any] = {}) -> None:
        entities, now = self._mlflow.entities, int(1000 * time.time())
        texts = {_key(name): str(value)[:LONGEST_VALUE] for name, value in params.items()}
        metrics = [entities.Metric(_key(name), value, now, step) for name, value, step in numbers]
        self._client.log_batch(run_id, metrics, [entities.Param(*each) for each in texts.items()])

    def __call__(self, run: Run, trial: FinishedTrial) -> None:
        parent, logged = self._search(run)
        if trial.number in logged:
            return
        tags = {"mlflow.parentRunId": parent, "evoflock.trial": str(trial.number), "evoflock.status": trial.status}
        tags |= {"evoflock.error": trial.error[:LONGEST_VALUE]} if trial.error else {}
        run_id = self._client.create_run(self._experiment, tags=tags, run_name=f"trial {trial.number}").info.run_id
        numbers = [(name, value, 0) for name, value in _numbers({**trial.metrics, **trial.scores})]
        numbers += [("reported", value, int(step)) for step, value in trial.reports if math.isfinite(value)]
        named = isinstance(trial.params, dict)
        self._log(run_id, numbers, by_dotted_name(trial.params, run.paths) if named else {"x": trial.params})
        self._client.set_terminated(run_id, {"failed": "FAILED", "pruned": "KILLED"}.get(trial.status, "FINISHED"))
        if trial.status == "complete":
            self._log(parent, [(f"trial {name}", value, trial.number) for name, value in _numbers(trial.scores)])
        logged.add(trial.number)

    def log_result(self, run: Run) -> None:
        """The best score and, for a model, the test scores."""
        tests = {f"test {name}": value for name, value in run.result["test"].items()}
        figures = _numbers({f"best {run.result['score_name']}": run.best_score} | tests)
        self._log(self._search(run)[0], [(name, value, run.result["evaluations"]) for name, value in figures])


def export_mlflow(folder: str | Path, store: str | Path, experiment: str = "evoflock") -> str:
    """Log the trials of a run that the store lacks, and give the store's tracking URI."""
    run = load(folder)
    if run.header.comparison or run.header.parameters is None:
        raise InputError("Only a single search over named parameters can be exported. A vector run keeps generations.")
    log = MLflow(store, experiment)
    for trial in run.finished_trials():
        log(run, trial)
    log.log_result(run)
    return log.uri
