"""A saved model's work, from files into files."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evoflock.api.results.load import holds_only_a_model, load, load_model
from evoflock.api.results.output import check_named_as_csv, check_output
from evoflock.api.spec import PATHS
from evoflock.objectives.reference import Reference
from evoflock.search.errors import InputError
from evoflock.search.store.csvfile import write_csv
from evoflock.search.store.folder import check_new_folder, write_or_refuse

if TYPE_CHECKING:
    import pandas as pd


def _inputs(folder: Path, source: Path, model: Any) -> list[Path]:
    """What an output must not replace."""
    inputs = [source.expanduser(), *([factory.path] if (factory := Reference.parse(model)) else [])]
    if holds_only_a_model(folder):
        return [*inputs, *folder.expanduser().iterdir()]
    run = load(folder, model)
    return inputs + [run.path / path for key, path in run.spec.get("data", {}).items() if key in PATHS]


def predict(folder: Path, source: Path, out: Path, model: Any = None, force: bool = False, **options: Any) -> int:
    """Gives the number of rows written. `model` is the factory of a user's own module."""
    check_output(out := out.expanduser(), "--out", _inputs(folder, source, model), force)
    check_named_as_csv(out, "--out")
    return write_csv(out, load_model(folder, model).table(source, **options))


def evaluate(folder: Path, source: Path, out: Path | None, model: Any = None, **options: Any) -> "pd.DataFrame":
    if out is not None:
        check_output(out := out.expanduser(), "--out")
        check_named_as_csv(out, "--out")
    scores = load_model(folder, model).evaluate(source, **options)
    if out is not None:
        write_csv(out, scores)
    return scores


def refit(folder: Path, out: Path, **given: Any) -> None:
    check_new_folder(out := out.expanduser())
    if not out.exists():
        check_output(out, "--out")
    load(folder).refit(**given).save(out)


def export_onnx(folder: str | Path, out: str | Path) -> None:
    """Write the model of a table to a new file."""
    check_output(out := Path(out).expanduser(), "file")
    if find_spec("onnxscript") is None:
        raise InputError('ONNX needs two more packages: pip install "evoflock[onnx]".')
    write_or_refuse(out, load_model(folder).to_torch().to_onnx())


def export_held_out(folder: Path, out: Path, **given: Any) -> int:
    """Gives the number of rows written."""
    check_output(out, "--predictions")
    check_named_as_csv(out, "--predictions")
    return write_csv(out, load(folder).held_out(**given))
