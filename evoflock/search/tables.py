"""The tables of a run, derived from its journal alone, so that they exist for a live or killed run too."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from evoflock.search.forms import form_of, value_of
from evoflock.search.journal import Journal
from evoflock.search.objective import STATUSES, Results
from evoflock.search.space import Parameter, actual

UNUSED = np.nan


def evaluations(journal: Journal) -> list[dict[str, Any]]:
    """Each journalled candidate within the budget, in trial order.

    Keys: trial, round, status, scores, passes, seconds, worker, time, detail, and params
    (for a vector a list, or None if the run has one objective and keeps its rounds in order).
    """
    asked: dict[int, Any] = {}
    found: dict[int, dict[str, Any]] = {}
    limit = np.inf
    for record in journal.read("round", "scored", "limit"):
        if record["kind"] == "limit":
            limit = record["trials"]
        elif record["kind"] == "round":
            params = record["params"]
            asked.update(
                enumerate(params.tolist() if isinstance(params, np.ndarray) else params or [], record["first"])
            )
        else:
            results = Results(**record["results"])
            moved = results.improved if isinstance(results.improved, list) else None
            statuses = results.statuses()
            for row, (trial, scores) in enumerate(zip(record["trials"], results.scores.tolist(), strict=True)):
                detail = results.details[row] if results.details else {}
                failed = not np.isfinite(scores).all()
                found[trial] = {
                    "trial": trial,
                    "round": record["round"],
                    "status": STATUSES[statuses[row]],
                    "scores": [np.nan] * len(scores) if failed else scores,
                    "passes": float(results.passes[row]),
                    "seconds": record["seconds"] / len(results),
                    "worker": record["worker"],
                    "time": record["time"],
                    "params": moved[row] if moved else asked.get(trial),
                    "detail": detail,
                }
    return [found[trial] for trial in sorted(found) if trial < limit]


def generations(journal: Journal) -> pd.DataFrame:
    """A row for each generation of each island. A generation that was run again keeps its last row."""
    blocks: dict[tuple[str, ...], list[Any]] = {}
    for order, record in enumerate(journal.read("generations")):
        if len(rows := record["rows"]):
            extra = np.tile([order, record["seconds"] / len(rows)], (len(rows), 1))
            block = np.hstack([rows, extra]), [record["worker"]] * len(rows)
            blocks.setdefault(tuple(record["columns"]), []).append(block)
    if not blocks:
        return pd.DataFrame(columns=["island", "generation", "evaluations", "failed", "passes", "score"])
    frames = [
        pd.DataFrame(np.vstack([rows for rows, _ in parts]), columns=[*columns, "order", "seconds"]).assign(
            worker=[worker for _, workers in parts for worker in workers]
        )
        for columns, parts in sorted(blocks.items(), key=lambda item: -len(item[0]))
    ]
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

    def cell(value: Any) -> Any:
        return value if isinstance(value, str | int | float) else repr(value_of(form_of(value)))

    return table.apply(
        lambda column: pd.Series(map(cell, column), column.index, object) if column.dtype == object else column
    )


def trials(journal: Journal, parameters: Mapping[str, Parameter] = {}) -> pd.DataFrame:
    """A row a candidate, or for a vector space a row per island and generation. `parameters` supply objects."""
    header = next(journal.read("run"))
    if header["parameters"] is None:
        table = generations(journal)
        table.insert(0, "trial", table["evaluations"].cumsum() - table["evaluations"])
        table.insert(1, "status", np.where(table["score"].isna() & (table["failed"] > 0), "failed", "complete"))
        table.insert(2, "score", table.pop("score"))
        return table
    names = [name for name, _ in header["scores"]]
    fixed = ["trial", "status", "score", *(names if len(names) > 1 else []), "seconds", "worker", "passes"]
    taken = {*fixed, "error", "note"}
    columns = {name: f"param_{name}" if name in taken else name for name in header["parameters"]}
    taken |= set(columns.values())
    rows, points = [], []
    for found in evaluations(journal):
        detail = found["detail"]
        row = {key: found[key] for key in ("trial", "status", "seconds", "worker", "passes")}
        row |= {"score": found["scores"][0]} | dict(zip(names, found["scores"], strict=True) if names[1:] else ())
        points.append(actual(found["params"], parameters))
        row |= {f"metric_{k}" if k in taken else k: value for k, value in detail.get("metrics", {}).items()}
        rows.append(row | {f"trial_{k}" if k in fixed else k: detail[k] for k in ("error", "note") if k in detail})
    table = pd.DataFrame(rows)
    given = {column: _as_given([point.get(name, UNUSED) for point in points]) for name, column in columns.items()}
    table = pd.concat([table, pd.DataFrame(given)], axis=1)
    return table.reindex(columns=list(dict.fromkeys([*fixed, *columns.values(), *table.columns])))
