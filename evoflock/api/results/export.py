"""A run as an Optuna study, in a file that optuna-dashboard opens."""

import json
import math
import tempfile
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend
from optuna.trial import FrozenTrial, TrialState

from evoflock.api.results.load import load
from evoflock.api.results.output import check_output
from evoflock.api.results.run import Run
from evoflock.search.errors import InputError
from evoflock.search.space.forms import as_json
from evoflock.search.space.nesting import flattened
from evoflock.search.space.parameters import Choice, Parameter, parse_parameter
from evoflock.search.store import tables
from evoflock.search.store.folder import write_or_refuse
from evoflock.strategies.samplers.optuna_space import distribution, quiet_optuna

SQLITE = (".db", ".sqlite", ".sqlite3")
"""A file with another ending is in Optuna's journal format."""

STATES = {
    "complete": TrialState.COMPLETE,
    "pruned": TrialState.PRUNED,
    "paused": TrialState.PRUNED,
    "failed": TrialState.FAIL,
    "infeasible": TrialState.COMPLETE,
}


def _scalar(option: Any) -> Any:
    """Optuna's choices cannot be lists or tables."""
    plain = as_json(option)
    return json.dumps(plain) if isinstance(plain, list | dict) else plain


def _distribution(parameter: Parameter) -> BaseDistribution:
    if isinstance(parameter, Choice):
        return CategoricalDistribution([_scalar(option) for option in parameter.forms])
    return distribution(parameter)


def _trials(run: Run) -> Iterator[FrozenTrial]:
    table, evaluations = flattened(run.spec.get("space", {})), tables.evaluations(run.folder.journal)
    # A model draws "width_2" from the range of "width".
    known = {
        name: _distribution(parse_parameter(name, table[name if name in table else name.rpartition("_")[0]]))
        for name in tables.parameter_names(run.header, evaluations)
        if name in table or name.rpartition("_")[0] in table
    }
    several = len(run.header.scores) > 1
    for found in evaluations:
        detail, params = found.detail, {k: _scalar(v) for k, v in found.params.items() if k in known}
        trial = optuna.trial.create_trial(
            state=STATES[found.status],
            values=None if math.isnan(found.scores[0]) else found.scores,
            constraints={str(at): value for at, value in enumerate(detail.get("constraints", []))} or None,
            params=params,
            distributions={name: known[name] for name in params},
            user_attrs={"trial": found.trial, **detail.get("metrics", {})}
            | {key: detail.get(key) for key in ("error", "note") if key in detail},
            intermediate_values={}
            if several
            else {int(s): run.reported.from_loss(loss) for s, loss in detail.get("curve", [])},
        )
        trial.datetime_start = datetime.fromtimestamp(found.time - found.seconds)
        trial.datetime_complete = datetime.fromtimestamp(found.time)
        yield trial


def export_optuna(folder: str | Path, out: str | Path) -> str:
    """Write the run's trials to a new file, and give the study's name."""
    run, out = load(folder), Path(out)
    if run.header.comparison:
        raise InputError(f"{run.path} holds a comparison. Export one of its runs, under runs/.")
    if run.header.parameters is None:
        raise InputError("Only a search over named parameters can be exported. A vector run keeps generations.")
    check_output(out, "file")
    scores = run.header.scores
    with tempfile.TemporaryDirectory() as scratch, quiet_optuna():
        path = Path(scratch, "study.log")
        study = optuna.create_study(
            storage=f"sqlite:///{path}" if out.suffix in SQLITE else JournalStorage(JournalFileBackend(str(path))),
            study_name=run.path.name,
            directions=["maximize" if maximize else "minimize" for _, maximize in scores],
        )
        study.set_metric_names([name for name, _ in scores])
        study.add_trials(_trials(run))
        write_or_refuse(out, path.read_bytes())
    return run.path.name
