"""`evoflock evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from evoflock.cli import options
from evoflock.cli.show import figure


def command(
    path: options.ModelFolder,
    file: Annotated[Path, Argument(help="Rows with their outcomes.")],
    by: Annotated[str | None, Option(metavar="COL", help="Score each value of this column too.")] = None,
    threshold: options.Threshold = None,
    out: Annotated[Path | None, Option(metavar="FILE.csv", help="Write the scores here too.")] = None,
    model: options.Factory = None,
    accept: options.Accept = None,
    assignments: options.Reading = None,
) -> None:
    """Score a saved model on other rows, with 95% intervals."""
    from evoflock.api.results.predict import evaluate

    with options.warnings_printed():
        scores = evaluate(path, file, out, model, by=by, threshold=threshold, **options.reading(assignments, accept))
    for (subgroup, rows, warning), own in scores.groupby(["subgroup", "rows", "warning"], sort=False):
        print(f"{subgroup}: {rows:,} rows. {warning}".rstrip())
        for each in own.itertuples():
            print(f"  {each.metric:<22}{figure(each.value):<10} {figure(each.low)} to {figure(each.high)}")
