"""The tables of a run, derived from its journal alone, so that they exist for a live or killed run too."""

from typing import Any

import numpy as np
import pandas as pd

from evoflock.search.journal import Journal
from evoflock.search.objective import Results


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
            for row, (trial, scores) in enumerate(zip(record["trials"], results.scores.tolist(), strict=True)):
                detail = results.details[row] if results.details else {}
                failed = not np.isfinite(scores).all()
                found[trial] = {
                    "trial": trial,
                    "round": record["round"],
                    "status": "failed" if failed else "pruned" if detail.get("pruned") else "complete",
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


def trials(journal: Journal) -> pd.DataFrame:
    """What trials.csv holds: a row a candidate, or for a vector space a row per island and generation."""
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
    rows = []
    for found in evaluations(journal):
        detail = found["detail"]
        row = {key: found[key] for key in ("trial", "status", "seconds", "worker", "passes")}
        row |= {"score": found["scores"][0]} | dict(zip(names, found["scores"], strict=True) if names[1:] else ())
        row |= {columns[name]: value for name, value in found["params"].items()}
        row |= {f"metric_{k}" if k in taken else k: value for k, value in detail.get("metrics", {}).items()}
        rows.append(row | {f"trial_{k}" if k in fixed else k: detail[k] for k in ("error", "note") if k in detail})
    table = pd.DataFrame(rows)
    return table.reindex(columns=list(dict.fromkeys([*fixed, *columns.values(), *table.columns])))
