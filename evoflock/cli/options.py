"""Options that several commands have."""

import tomllib
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from evoflock.search.errors import InputError

Folder = Annotated[Path, Argument(metavar="DIR", help="A run folder.")]
ModelFolder = Annotated[Path, Argument(metavar="DIR", help="A run folder, or that of a refitted model.")]
SpecFile = Annotated[Path | None, Argument(metavar="[SPEC.toml]", help="Settings, which options override.")]
Model = Annotated[str | None, Option(metavar="NAME", help="See `evoflock list`. For a table, mlp by default.")]
Objective = Annotated[str | None, Option(metavar="FILE.py:FUNCTION", help="Your own function.")]
Command = Annotated[str | None, Option(metavar="TEXT", help="Your own script: 'python train.py --lr {lr}'.")]
Data = Annotated[Path | None, Option(metavar="FILE", help="The data. Without it a model uses its sample.")]
Target = Annotated[str | None, Option(metavar="COL", help="The column to predict, or several as A,B.")]
Features = Annotated[str | None, Option(metavar="A,B", help="Predict from these columns only.")]
Drop = Annotated[str | None, Option(metavar="A,B", help="Leave these columns out.")]
Keep = Annotated[str | None, Option(metavar="A,B", help="Use these columns, though they look like giveaways.")]
Group = Annotated[
    str | None, Option(metavar="COL", help="Rows that share this value are never split. For a series: its regions.")
]
Time = Annotated[
    str | None, Option(metavar="COL", help="The column of dates or steps. A table is then tested on its latest rows.")
]
Patient = Annotated[str | None, Option(metavar="COL", help="For visits: the column of patients.")]
Visit = Annotated[str | None, Option(metavar="COL", help="For visits: the column of visit numbers or dates.")]
Code = Annotated[str | None, Option(metavar="COL", help="For visits: the column of codes.")]
Positive = Annotated[str | None, Option(metavar="LABEL", help="The class that counts as the event.")]
TestData = Annotated[Path | None, Option(metavar="FILE", help="Test on this file, not on rows set aside.")]
Metric = Annotated[str | None, Option(metavar="NAME", help="The score to optimise, such as auc or mae.")]
Search = Annotated[str | None, Option(metavar="architecture|weights", help="What to search for.")]
Budget = Annotated[int | None, Option(metavar="N", help="Candidates to evaluate, in all.")]
Timeout = Annotated[str | None, Option(metavar="2h", help="Start no more trials after this long.")]
StopScore = Annotated[float | None, Option(metavar="X", help="Stop when a trial scores this or better.")]
StopPatience = Annotated[int | None, Option(metavar="N", help="Stop after so many trials without a better score.")]
SameCode = Annotated[bool, Option("--same-code", help="Your code has changed, but gives the same scores.")]
Seed = Annotated[int | None, Option(metavar="N", help="One seed gives one answer.")]
Workers = Annotated[str | None, Option(metavar="N|auto", help="1 stays in this process.")]
Address = Annotated[str | None, Option(metavar="RAY_ADDRESS", help="Use a running Ray cluster.")]
Device = Annotated[str | None, Option(metavar="auto|cpu|cuda", help="Where networks train.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="The run folder. By default a new one under runs/.")]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any setting: training.folds=3.")]
Threshold = Annotated[float | None, Option(metavar="P", help="Call a row positive from this probability.")]
Factory = Annotated[str | None, Option(metavar="FILE.py:FUNCTION", help="For a run of your own module.")]
Accept = Annotated[str | None, Option(metavar="A,B", help="Go on though these columns are unlike training.")]
Reading = Annotated[
    list[str] | None, Option("--set", metavar="data.KEY=VALUE", help="How to read the file: data.day_first=true.")
]
Quiet = Annotated[bool, Option("--quiet", help="Show no progress.")]


def _value(text: str) -> Any:
    """A TOML value, or else plain text."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def assignment(option: str, text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        example = "training.folds=3" if option == "--set" else "dropout=0.0"
        raise InputError(f'{option} takes KEY=VALUE, such as {example}, but was given "{text}".')
    return key.strip(), _value(value.strip())


def keywords(options: Mapping[str, Any]) -> dict[str, Any]:
    """The API's keywords for a command's parsed options."""
    given = {name: value for name, value in options.items() if value is not None}
    for name in given.keys() & {"target", "features", "known", "drop", "keep"}:
        given[name] = [part.strip() for part in given[name].split(",") if part.strip()]
    for name, key in (("data", "path"), ("strategy", "name")):
        if name in given:
            given[name] = {key: given[name]}
    for text in given.pop("assignments", None) or ():
        key, value = assignment("--set", text)
        *tables, last = key.split(".")
        table = given
        for name in tables:
            table = table.setdefault(name, {})
            if not isinstance(table, dict):
                raise InputError(f'--set {key}: "{name}" is not a table.')
        table[last] = value
    return _settings_over_options(given)


def _settings_over_options(given: dict[str, Any]) -> dict[str, Any]:
    """A question is answered by adding --set to the same command. It adds to --drop and --keep, and replaces others."""
    data = given.get("data")
    if not isinstance(data, dict):
        return given
    for name in data.keys() & given.keys() & {"drop", "keep"}:
        more = data[name] if isinstance(data[name], list) else [data[name]]
        data[name] = list(dict.fromkeys([*given[name], *map(str, more)]))
    return {name: value for name, value in given.items() if name == "data" or name not in data}


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        typer.echo("Interrupted. Nothing finished is lost: go on with `evoflock resume` on the folder.", err=True)
        raise typer.Exit(130) from None


def reading(assignments: list[str] | None, accept: str | None) -> dict[str, Any]:
    """A saved model's keywords for how to read new rows."""
    from evoflock.models.data.read.settings import ReadSettings

    given = keywords({"assignments": assignments})
    table = given.pop("data", {})
    if given or not isinstance(table, dict):
        raise InputError("Here --set says how to read the file, such as data.day_first=true.")
    ReadSettings.parse({key: value for key, value in table.items() if key != "absent"}, "data")
    return table | {"accept": [name.strip() for name in (accept, *accept.split(","))] if accept else []}


@contextmanager
def warnings_printed() -> Iterator[None]:
    """As plain lines, without the place in the code."""
    with warnings.catch_warnings(record=True) as notes:
        yield
    for message in dict.fromkeys(str(note.message) for note in notes):
        typer.echo(message, err=True)
