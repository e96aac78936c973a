"""Runs a paper's experiment on the user's data, or on the model's sample."""

from pathlib import Path
from typing import Any

from evoflock.api.compare.spec import collect_comparison
from evoflock.api.compare.start import check, compare
from evoflock.api.results.comparison import Comparison
from evoflock.models import MODELS
from evoflock.models.data.read.reader import read_table
from evoflock.models.data.read.settings import ReadSettings
from evoflock.models.data.table.table import Table
from evoflock.report.comparison.claims import Paper
from evoflock.search.errors import InputError, suggest

SPECS = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


def reproduce(model: str, *, out: str | Path | None = None, quiet: bool = False, **settings: Any) -> Comparison:
    """Run the experiment of a model's paper over many seeds, and set its claims beside the results.

    The keywords are those of `compare`. A table's `target` is its last column unless another is named.
    """
    if model not in SPECS:
        raise InputError(f'There is no paper for "{model}". {suggest(model, SPECS)}')
    spec = collect_comparison(SPECS[model], settings)
    data = spec["data"]
    if MODELS.load(model).Data is Table and data.get("path") is not None and not data.get("target"):
        reading = ReadSettings.parse({key: data[key] for key in data.keys() & ReadSettings.model_fields.keys()}, "data")
        data["target"] = [read_table(data["path"], reading).frame.columns[-1]]
    paper = Paper.parse(spec["paper"], "paper")
    if paper.zero_is_missing and "missing" not in data and (planned := check(spec)).data_size() == paper.size:
        features = (planned.samples[0].assembled.data_summary or {})["numeric"]
        data["missing"] = {features[number - 1]: 0 for number in paper.zero_is_missing}
    return compare(spec, out=out, quiet=quiet)
