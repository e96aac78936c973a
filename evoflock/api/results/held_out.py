"""A run's predictions for its test rows."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from evoflock.api.assembly.assembled import Assembled
from evoflock.api.assembly.model import assemble_model
from evoflock.api.migration import as_it_was_asked, as_it_was_read
from evoflock.api.results.view import FolderView
from evoflock.api.spec import IN_MEMORY, PATHS, Spec, collect
from evoflock.cluster.capacity import Capacity
from evoflock.cluster.settings import ClusterSettings
from evoflock.search.errors import InputError
from evoflock.search.store.folder import SPEC

if TYPE_CHECKING:
    from evoflock.models.finish.ensemble import Ensemble
    from evoflock.models.problem import Problem
    from evoflock.models.searches.objective import ModelObjective


def problem_again(run: FolderView, given: Mapping[str, Any]) -> "Problem":
    """With the data split as it was. What decides that comes from the journal, since spec.toml can be edited."""
    identity, settings = run.header.identity, collect(run.path / SPEC, given)
    paths = {key: settings["data"][key] for key in PATHS if key in settings["data"]}
    if any(isinstance(path, str) and path == IN_MEMORY for path in paths.values()):
        raise InputError("This run was given a DataFrame, which its folder does not hold. Pass it again, as data=...")
    table = {key.removeprefix("data."): value for key, value in identity.items() if key.startswith("data.")}
    settings |= {"data": table | paths, "seed": identity["seed"], "device": "cpu"}
    settings = dict(as_it_was_asked(settings, run.header))

    def make(settings: Mapping[str, Any]) -> tuple[Assembled, Assembled]:
        return (assembled := assemble_model(Spec.parse(settings), Capacity(None, ClusterSettings()))), assembled

    assembled = as_it_was_read(settings, identity["the data"], make)[0] if run.header.format == 1 else make(settings)[0]
    if assembled.data_fingerprint != identity["the data"]:
        raise InputError("The data has changed since the run, so its test rows cannot be found again.")
    return cast("ModelObjective", assembled.objective).problem


def held_out_rows(run: FolderView, model: "Ensemble", given: Mapping[str, Any]) -> pd.DataFrame:
    data = problem_again(run, given).data
    raw, labels, truths = data.listed(model.reader, data.test)
    actual = {}
    for target, truth in zip(data.task.targets, truths.T, strict=False):
        name = f"actual_{target.name}" if truths.shape[1] > 1 else "actual"
        actual[name] = np.array(target.classes)[truth.astype(int)] if target.classes else truth
    return pd.concat([labels, model.tabulate(raw).reset_index(drop=True), pd.DataFrame(actual)], axis=1)
