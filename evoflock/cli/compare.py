"""`evoflock compare`."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from typer import Option

from evoflock.cli import options

if TYPE_CHECKING:
    from evoflock.api.results.comparison import Comparison


class Form(StrEnum):
    text = "text"
    markdown = "markdown"
    latex = "latex"


Seeds = Annotated[int | None, Option(metavar="N", help="How many seeds each strategy runs with, from --seed up.")]
Format = Annotated[Form, Option("--format", help="How to print the tables.")]


def print_comparison(comparison: "Comparison", form: Form = Form.text) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    from evoflock.report.comparison.tables import tables

    if form != Form.text:
        print(comparison.tables(form), end="")
        return
    console, result = Console(markup=False, highlight=False, emoji=False), comparison.result
    if not console.is_terminal:
        console.width = 200
    heading = f"{comparison.path}: {comparison.status}, {result['runs_done']:,} of {result['runs_planned']:,} runs"
    console.print("\n".join(filter(None, [heading, result.get("error")])), soft_wrap=True)
    if comparison.status != "complete":
        return
    for each in tables(result, in_full=False):
        table = Table(*(Column(name, overflow="fold") for name in each.columns), box=None)
        for row in each.rows:
            table.add_row(*row)
        console.print(f"\n{each.title}", table, sep="\n")
    work = dict.fromkeys(problem["work"] for problem in result["problems"])
    data = [result["paper"]["data"]] if "paper" in result else []
    console.print("\n".join(["", *work, *data, *result["findings"], *result["warnings"]]), soft_wrap=True)


def command(
    spec: options.SpecFile = None,
    strategy: Annotated[str | None, Option(metavar="A,B,C", help="Names, FILE.py:NAME, or the spec's labels.")] = None,
    seeds: Seeds = None,
    outer_folds: Annotated[int | None, Option(metavar="K", help="Repeat as nested cross-validation.")] = None,
    model: options.Model = None,
    objective: options.Objective = None,
    command: options.Command = None,
    bbob: Annotated[str | None, Option(metavar="1,8,15|all", help="BBOB functions as the problems.")] = None,
    dimension: Annotated[int | None, Option(metavar="N", help="That of the BBOB functions: 10 by default.")] = None,
    data: options.Data = None,
    target: options.Target = None,
    features: options.Features = None,
    drop: options.Drop = None,
    keep: options.Keep = None,
    group: options.Group = None,
    time: options.Time = None,
    patient: options.Patient = None,
    visit: options.Visit = None,
    code: options.Code = None,
    positive: options.Positive = None,
    test_data: options.TestData = None,
    metric: options.Metric = None,
    search: options.Search = None,
    budget: Annotated[int | None, Option(metavar="N", help="The work of a run: that of so many candidates.")] = None,
    target_score: Annotated[float | None, Option(metavar="X", help="Show the work needed to reach it.")] = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    address: options.Address = None,
    device: options.Device = None,
    out: options.Out = None,
    assignments: options.Set = None,
    form: Format = Form.text,
    quiet: options.Quiet = False,
) -> None:
    """Compare strategies at equal work. With the same --out, finished runs are reused."""
    given = options.keywords(locals())
    del given["form"]
    with options.resumable():
        from evoflock.api.compare.start import compare

        print_comparison(compare(**given), form)
