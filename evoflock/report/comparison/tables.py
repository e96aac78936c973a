"""A comparison's result.json as tables of text, for the terminal, the page, Markdown and LaTeX."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from evoflock.report.markup import number

Entry = Mapping[str, Any]

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}


def _latex(text: str) -> str:
    return re.sub(r"[\\~^<>|\[\]*&%$#_{}]", lambda found: _LATEX.get(found[0], "\\" + found[0]), " ".join(text.split()))


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(text.split()))


class ResultTable(NamedTuple):
    title: str
    columns: list[str]
    rows: list[list[str]]

    def markdown(self) -> str:
        lines = [f"| {' | '.join(map(_markdown, row))} |" for row in (self.columns, *self.rows)]
        return "\n".join(
            [f"### {_markdown(self.title)}", "", lines[0], "|---" * len(self.columns) + "|", *lines[1:], ""]
        )

    def latex(self) -> str:
        """It needs the package booktabs."""
        head, *body = (" & ".join(map(_latex, row)) + r" \\" for row in (self.columns, *self.rows))
        opening = [r"\begin{table}", r"\centering\small", rf"\caption{{{_latex(self.title)}}}"]
        tabular = [rf"\begin{{tabular}}{{{'l' * len(self.columns)}}}", r"\toprule", head, r"\midrule", *body]
        return "\n".join([*opening, *tabular, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])


def centre(result: Entry) -> str:
    return "mean" if result["outer_folds"] else "median"


def interval_name(result: Entry) -> str:
    from evoflock.report import statistics

    return statistics.interval_name(len(result["seeds"]), result["outer_folds"])


def with_interval(value: float | None, interval: Sequence[float | None], digits: int = 4) -> str:
    return f"{number(value, digits)} ({number(interval[0], digits)} to {number(interval[1], digits)})"


def _count(value: float | None) -> str:
    return f"{value:,.0f}" if value is not None and math.isfinite(value) else "n/a"


def _test_cells(test: Entry) -> list[str]:
    return [with_interval(test["gain"], test["interval"], 3), f"{test['effect']:+.2f}", f"{test['p_holm']:.2g}"]


def _digits(values: set[float | None]) -> int:
    """Four, or as many more as tell the values apart."""
    return next((digits for digits in range(4, 10) if len({number(v, digits) for v in values}) == len(values)), 4)


def summary(result: Entry, problem: Entry) -> ResultTable:
    measures, middle, aimed = problem["measures"], centre(result), problem["target"] is not None
    digits = {column: _digits({own[column][middle] for own in problem["strategies"].values()}) for column in measures}
    rows = []
    for label, own in problem["strategies"].items():
        row = [label + (f" ({own['failed']} failed)" if own["failed"] else "")]
        row += [with_interval(own[column][middle], own[column]["interval"], digits[column]) for column in measures]
        row += [_count(own["evaluations"]), _count(own["passes"]), number(own["seconds"], 2)]
        rows.append(row + [f"{_count(own['work_to_target'])} ({own['reached']} of {own['runs']})"] * aimed)
    columns = ["strategy", *(measure["name"] for measure in measures.values()), "evaluations", "passes", "seconds"]
    columns += [f"{problem['unit']} to reach {number(problem['target'], digits.get('score', 4))}"] * aimed
    return ResultTable(f"{problem['label']}: {middle}s, with {interval_name(result)}s", columns, rows)


def pairs(title: str, judged: Entry) -> ResultTable:
    """`judged` is a problem, or the entry for all of them."""
    rows = [
        [
            judged["measures"][pair["measure"]]["name"],
            pair["first"],
            pair["second"],
            *_test_cells(pair),
            pair["ahead"] or "",
        ]
        for pair in judged["pairs"]
    ]
    columns = ["measure", "first", "second", "gain of the first", "effect", "p (Holm)", "clearly ahead"]
    return ResultTable(f"{title}: paired tests", columns, rows)


def baselines(result: Entry, problem: Entry) -> ResultTable:
    rows = [
        [
            each["strategy"],
            each["baseline"],
            with_interval(each["test"][centre(result)], each["test"]["interval"]),
            *_test_cells(each),
            each[each["ahead"]] if each["ahead"] else "",
        ]
        for each in problem["baselines"]
    ]
    columns = ["strategy", "baseline", "its test score", "gain of the strategy", "effect", "p (Holm)", "clearly ahead"]
    return ResultTable(f"{problem['label']}: paired differences from the baselines", columns, rows)


def mean_ranks(result: Entry) -> ResultTable:
    measures = result["overall"]["measures"].values()
    rows = [[label, *(f"{each['mean_ranks'][label]:.2f}" for each in measures)] for label in result["strategies"]]
    return ResultTable("Mean ranks over the problems", ["strategy", *(each["name"] for each in measures)], rows)


def claims(result: Entry) -> ResultTable:
    rows = [[claim["says"], claim["ours"], claim["outcome"]] for claim in result["paper"]["claims"]]
    return ResultTable(f"The claims of {result['paper']['title']}", ["the paper claims", "our result", "outcome"], rows)


def tables(result: Entry, in_full: bool = True) -> Iterator[ResultTable]:
    """Unless `in_full`, only what a terminal should show."""
    for problem in result["problems"]:
        yield summary(result, problem)
        if in_full and problem["pairs"]:
            yield pairs(problem["label"], problem)
        if problem["baselines"] and (in_full or result["outer_folds"] or len(result["strategies"]) == 1):
            yield baselines(result, problem)
    if result["overall"]:
        yield mean_ranks(result)
        if in_full:
            yield pairs("Ranks over the problems", result["overall"])
    if result.get("paper"):
        yield claims(result)


def export(result: Entry, form: str) -> str:
    return "\n".join(table.latex() if form == "latex" else table.markdown() for table in tables(result))
