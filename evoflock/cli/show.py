"""`evoflock show`."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from evoflock.cli import options
from evoflock.cli.compare import print_comparison

if TYPE_CHECKING:
    from rich.table import Table

    from evoflock.api.results.comparison import Comparison
    from evoflock.api.results.run import Run

SHOWN_NUMBERS = 8


def figure(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(figure, value[:SHOWN_NUMBERS]))}{', ...' if value[SHOWN_NUMBERS:] else ''}]"
    return f"{value:.4g}" if isinstance(value, float) else "n/a" if value is None else str(value)


def _lines(run: "Run") -> Iterator[str]:
    result, best = run.result, run.result["best"]
    ending = (
        f"stopped by {result['stopped']}" if result.get("stopped") in ("budget", "timeout") else result.get("stopped")
    )
    failed = f" ({result['failures']:,} failed)" if result.get("failures") else ""
    yield f"{run.path}: {run.status}, {result['evaluations']:,} evaluations{failed}" + (f", {ending}" if ending else "")
    if result.get("error"):
        yield result["error"]
    if result.get("first_failure"):
        from evoflock.api.running.progress import last_lines

        yield f"The first failure:\n{last_lines(result['first_failure'])}"
    if best:
        if "retrained" in best:
            searched = f"{result['score_name']} {best['score']:.6g} in the search"
            yield f"Best finalist: {searched}; {result['metric']} {figure(best['retrained'])} when trained again"
        elif "ensemble" in result:
            yield f"Best single network: {result['score_name']} {best['score']:.6g} in the search"
        elif again := result.get("findings", {}).get("rescoring"):
            error = "" if again["standard_error"] is None else f" ± {again['standard_error']:.2g}"
            yield f"Best {result['score_name']}: {best['score']:.6g}{error}, the mean of {again['draws']} fresh scores"
        else:
            yield f"Best {result['score_name']}: {best['score']:.6g}"
        if best["params"]:
            yield "  " + ", ".join(f"{name} = {figure(value)}" for name, value in best["params"].items())
    if ensemble := result.get("ensemble"):
        from evoflock.report.ensemble import members_in_words

        yield f"The winner is an ensemble of {members_in_words(ensemble)}."
    if minima := result.get("findings", {}).get("minima"):
        lowest = ", ".join(f"{each['score']:.5g} ({each['count']} times)" for each in minima[:5])
        yield f"{result['findings']['distinct_minima']} distinct minima. The lowest: {lowest}"


def _test_table(result: dict[str, Any]) -> "Table":
    from rich.table import Table

    table = Table("test", "winner", "95% interval", *result["baselines"], box=None)
    for name, value in result["test"].items():
        others = (figure(scores[name]) for scores in result["baselines"].values())
        interval = " to ".join(map(figure, result["test_interval"][name]))
        table.add_row(name, figure(value), interval, *others, style="bold" if name == result["metric"] else None)
    for name, (value, *ends) in result.get("test_calibration", {}).items():
        table.add_row(name, figure(value), " to ".join(map(figure, ends)))
    return table


def print_summary(run: "Run | Comparison") -> None:
    from rich.console import Console

    from evoflock.api.results.comparison import Comparison
    from evoflock.search.store.folder import REPORT

    if isinstance(run, Comparison):
        print_comparison(run)
        return
    console, result = Console(markup=False, highlight=False, emoji=False), run.result
    if not console.is_terminal:
        console.width = 200
    console.print("\n".join(_lines(run)), soft_wrap=True)
    if len(run.header.scores) > 1 and result["best"]:
        front = run.front[["trial", *(name for name, _ in run.header.scores)]]
        console.print(f"The Pareto front has {len(front)} trials:\n{front.to_string(index=False, max_rows=20)}")
    if result["test"]:
        console.print(_test_table(result))
        looks = [f"The test rows have been scored {result['test_looks']} times."] * (result["test_looks"] > 1)
        coverage = result.get("forecast", {}).get("coverage", {})
        looks += [f"The {level}% intervals held {share:.0%} of the test's values." for level, share in coverage.items()]
        console.print("\n".join([result["verdict"], *result["warnings"], *looks]), soft_wrap=True)
    if (run.path / REPORT).exists():
        console.print(f"Report: {run.path / REPORT}", soft_wrap=True)


def command(path: options.Folder, as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False) -> None:
    """Summarise a run, finished or not."""
    from evoflock.api.results.load import load

    run = load(path)
    if as_json:
        print(json.dumps(run.result, indent=2))
    else:
        print_summary(run)
