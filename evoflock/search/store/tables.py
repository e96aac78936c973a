"""The tables of a run, derived from its journal alone, so that they exist for a live or killed run too."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evoflock.search.results import Detail, Score, from_losses, ranked
from evoflock.search.space.forms import form_of, value_of
from evoflock.search.space.parameters import Parameter, actual
from evoflock.search.store.journal import Journal
from evoflock.search.store.records import Asked, Generations, Header, Limit, Rescored, Scored

UNUSED = np.nan


class Evaluation(NamedTuple):
    trial: int
    status: str
    scores: list[float]
    passes: float
    seconds: float
    worker: str
    time: float
    params: Any
    """For a vector a list, or None if the run has one objective and keeps its rounds in order."""
    detail: Detail


def evaluations(journal: Journal) -> list[Evaluation]:
    """Each journalled candidate within the budget, in trial order."""
    scores, limit = next(journal.read(Header)).scores, np.inf
    asked: dict[int, Any] = {}
    found: dict[int, Evaluation] = {}
    for record in journal.read(Asked, Scored, Limit):
        if isinstance(record, Limit):
            limit = record.trials
        elif isinstance(record, Asked):
            points = record.params.tolist() if isinstance(record.params, np.ndarray) else record.params
            asked.update(enumerate(points or [], record.first))
        elif isinstance(record, Scored):
            found |= {each.trial: each for each in _evaluations(record, scores, asked)}
    found = {trial: each for trial, each in found.items() if trial < limit}
    found |= _rescorings(journal, scores, found)
    return [found[trial] for trial in sorted(found)]


def _evaluations(record: Scored, scores: Sequence[Score], points: Mapping[int, Any]) -> Iterator[Evaluation]:
    _, results = record.restore(scores)
    table, details = from_losses(results.losses, scores).tolist(), results.each_detail()
    task = record.seconds / len(results), record.worker, record.time
    for row, trial in enumerate(record.trials):
        point = results.improved[row] if isinstance(results.improved, list) else points.get(trial)
        status, passes = results.status_name(row), float(results.passes[row])
        yield Evaluation(trial, status, table[row], passes, *task, point, details[row])


def _rescorings(journal: Journal, scores: Sequence[Score], searched: Mapping[int, Evaluation]) -> dict[int, Evaluation]:
    """Those of the latest rescoring, unless the search has gone on since."""
    records, found = list(journal.read(Rescored)), {}
    for record in records:
        if record.span == records[-1].span and record.span[0] > max(searched, default=np.inf):
            originals = dict(zip(record.trials, record.originals, strict=True))
            points = {trial: searched[original].params for trial, original in originals.items() if original in searched}
            for each in _evaluations(record, scores, points):
                metrics = each.detail.get("metrics", {}) | {"rescores": originals[each.trial]}
                found[each.trial] = each._replace(detail=each.detail | {"metrics": metrics})
    return found


def parameter_names(header: Header, found: Iterable[Evaluation]) -> list[str]:
    """A study's header has none, since its trials draw them as they run."""
    if header.parameters == []:
        return list(dict.fromkeys(name for each in found for name in each.params))
    return header.parameters or []


def ancestry(found: Iterable[Evaluation], trial: int | None) -> list[Evaluation]:
    """The stints that led to this one, and itself, from the first. Empty for any other trial."""
    stints, line = {each.trial: each for each in found if "stint" in each.detail}, []
    while trial in stints:
        line.append(stints[trial])
        trial = stints[trial].detail["stint"]["parent"]
    return line[::-1]


def best_first(trials: pd.DataFrame, column: str, score: Score) -> pd.DataFrame:
    """The rows that have a score in this column."""
    scored = trials[trials[column].notna()]
    return scored.iloc[ranked(score.as_loss(scored[column].to_numpy(float)), scored["trial"].to_numpy())]


def generations(journal: Journal) -> pd.DataFrame:
    """A row for each generation of each island. A generation that was run again keeps its last row."""
    blocks: dict[tuple[str, ...], list[Any]] = {}
    for order, record in enumerate(journal.read(Generations)):
        if count := len(record.rows):
            figures = np.hstack([record.rows, np.tile([order, record.seconds / count], (count, 1))])
            blocks.setdefault(tuple(record.columns), []).append((figures, [record.worker] * count))
    if not blocks:
        return pd.DataFrame(columns=["island", "generation", "evaluations", "failed", "passes", "score"])
    frames = []
    for columns in sorted(blocks, key=len, reverse=True):
        parts, workers = zip(*blocks[columns], strict=True)
        frame = pd.DataFrame(np.vstack(parts), columns=[*columns, "order", "seconds"])
        frames.append(frame.assign(worker=[worker for each in workers for worker in each]))
    table = pd.concat(frames).sort_values(["generation", "island", "order"])
    table = table.drop_duplicates(["generation", "island"], keep="last").drop(columns="order")
    counts = dict.fromkeys(["island", "generation", "evaluations", "failed"], "int64")
    return table.astype(counts).reset_index(drop=True)


def _as_given(values: list[Any]) -> pd.Series:
    """A parameter's column, in which no value changes its type. It is NaN or <NA> where the parameter was unused."""
    kinds = {type(value) for value in values if value is not UNUSED}
    if kinds == {int} and any(value is UNUSED for value in values):
        return pd.Series(values, dtype="Int64")
    return pd.Series(values, dtype=None if len(kinds) == 1 and kinds <= {int, float, str, bool} else object)


def for_file(table: pd.DataFrame) -> pd.DataFrame:
    """With None told from an unused parameter, and objects by their names."""
    written = table.copy(deep=False)
    for name in table.columns[table.dtypes == np.dtype(object)]:
        cells = [each if isinstance(each, str | int | float) else repr(value_of(form_of(each))) for each in table[name]]
        written[name] = pd.Series(cells, table.index, object)
    return written


def _by_generation(journal: Journal) -> pd.DataFrame:
    table = generations(journal)
    table.insert(0, "trial", table["evaluations"].cumsum() - table["evaluations"])
    table.insert(1, "status", np.where(table["score"].isna() & (table["failed"] > 0), "failed", "complete"))
    table.insert(2, "score", table.pop("score"))
    return table


def trials(journal: Journal, parameters: Mapping[str, Parameter] = {}) -> pd.DataFrame:
    """A row a candidate, or for a vector space a row per island and generation. `parameters` supply objects."""
    header = next(journal.read(Header))
    if header.parameters is None:
        return _by_generation(journal)
    own_columns = [score.name for score in header.scores] if header.scores[1:] else []
    names = parameter_names(header, found := evaluations(journal))
    of_stints = ["parent", "since", "until"] if found and "stint" in found[0].detail else []
    fixed = ["trial", "status", "score", *own_columns, "seconds", "worker", "passes", *of_stints]
    columns = {name: f"param_{name}" if name in (*fixed, "error", "note") else name for name in names}
    taken = {*fixed, "error", "note", *columns.values()}
    rows, points = [], []
    for each in found:
        scores = each.scores if own_columns else []
        figures = [each.trial, each.status, each.scores[0], *scores, each.seconds, each.worker, each.passes]
        row: dict[str, Any] = dict(zip(fixed, figures, strict=False)) | dict(each.detail.get("stint", {}))
        for name, value in each.detail.get("metrics", {}).items():
            row[f"metric_{name}" if name in taken else name] = value
        for name in ("error", "note"):
            if name in each.detail:
                row[f"trial_{name}" if name in fixed else name] = each.detail.get(name)
        rows.append(row)
        points.append(actual(each.params, parameters))
    given = {column: _as_given([point.get(name, UNUSED) for point in points]) for name, column in columns.items()}
    table = pd.concat([pd.DataFrame(rows), pd.DataFrame(given)], axis=1)
    if of_stints:
        table["parent"] = table["parent"].astype("Int64")
    if header.identity.get("noisy") and "rescores" in table and "rescores" not in taken:
        table["rescores"] = table["rescores"].convert_dtypes()
    return table.reindex(columns=list(dict.fromkeys([*fixed, *columns.values(), *table.columns])))
