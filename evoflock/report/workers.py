"""The report's section on the use of each worker."""

from bisect import bisect_left

import numpy as np
from markupsafe import Markup

from evoflock.report.axis import Axis
from evoflock.report.chart import WIDE, Chart
from evoflock.report.facts import RunFacts
from evoflock.report.page import figure, folded, section, table
from evoflock.search.space.base import Array
from evoflock.search.store.journal import Journal
from evoflock.search.store.records import Begin, Generations, Scored

SHOWN_WORKERS = 64


def tasks_by_worker(journal: Journal) -> dict[str, Array]:
    """For each worker, when its tasks began and ended, on a clock that stands still between two resumes."""
    begins: list[float] = []
    found: dict[tuple[str, float], float] = {}
    for record in journal.read(Begin, Scored, Generations):
        if isinstance(record, Begin):
            begins.append(record.time)
        elif isinstance(record, Scored | Generations) and record.time is not None and record.worker:
            # An island's task writes its trials and then its generations. The last record has the whole time.
            found[record.worker, record.time] = record.seconds
    ends = sorted(end for _, end in found)
    last = [ends[at - 1] if (at := bisect_left(ends, begin)) else begin for begin in begins[1:]]
    lengths = [max(0, end - begin) for begin, end in zip(begins, last, strict=False)]
    offsets = (np.r_[0, np.cumsum(lengths)] - begins).tolist()
    tasks: dict[str, list[tuple[float, float]]] = {}
    for (worker, end), seconds in found.items():
        until = end + offsets[max(0, bisect_left(begins, end) - 1)]
        tasks.setdefault(worker, []).append((until - seconds, until))
    return {worker: np.array(spans) for worker, spans in tasks.items()}


def workers(run: RunFacts) -> Markup | None:
    if run.spec.get("workers") == 1 and not run.spec.get("address"):
        return None
    tasks = tasks_by_worker(run.folder.journal)
    if len(tasks) < 2:
        return None
    names = sorted(tasks, key=lambda name: (len(name), name))
    length = max(float(spans.max()) for spans in tasks.values())
    busy = {name: float(np.ptp(tasks[name], axis=1).sum()) for name in names}
    labels = [f"{name[-22:]} ({min(1, busy[name] / length):.0%})" for name in names[:SHOWN_WORKERS]]
    chart = Chart(Axis("seconds", limits=(0, length)), Axis(categories=labels), WIDE)
    for row, name in enumerate(names[:SHOWN_WORKERS]):
        chart.segments((tasks[name][:, 0], tasks[name][:, 1]), (row, row), thickness=16)
    rows = [[name, len(tasks[name]), busy[name], tasks[name][0, 0].clip(0)] for name in names]
    return section(
        "Workers",
        figure(
            "When each worker computed",
            chart,
            "In brackets, its share of the search's time. In a gap it was starting or idle.",
        ),
        folded("As a table", table(["worker", "tasks", "busy seconds", "first task at"], rows)),
    )
