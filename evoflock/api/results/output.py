"""Where a command may write a file of the user's choosing."""

from collections.abc import Iterable
from pathlib import Path

from evoflock.api.results.comparison import CURVES, EXPORTS, RUNS_TABLE
from evoflock.cluster.jobs.files import JOB
from evoflock.search.errors import InputError
from evoflock.search.store.folder import JOURNAL, OWN_NAMES

OTHER_FORMATS = (".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".feather", ".json", ".tsv", ".gz", ".zip")


def _run_that_owns(path: Path) -> Path | None:
    """The run folder in which this is, or would be taken for, one of the run's own files."""
    for entry in (path, *path.parents):
        own = entry.name in (*OWN_NAMES, JOB, RUNS_TABLE, CURVES, *EXPORTS.values())
        if own and (entry.parent / JOURNAL).exists():
            return entry.parent
    return None


def check_named_as_csv(out: Path, option: str) -> None:
    if out.suffix.lower() in OTHER_FORMATS:
        raise InputError(
            f"Predictions are written as CSV, which {out.name} would not open as. "
            f"Give {option} {out.with_name(out.stem.removesuffix('.csv') + '.csv')}."
        )


def check_output(out: Path, option: str, inputs: Iterable[Path] = (), force: bool | None = None) -> None:
    """`force` allows replacing a file that is no input and no part of a run. It is None where there is no --force."""
    if run := _run_that_owns(out.resolve()):
        raise InputError(f"{out} belongs to the run in {run}, which it would overwrite. Choose another {option}.")
    if not out.exists():
        return
    if any(path.exists() and out.samefile(path) for path in inputs):
        raise InputError(f"{out} is an input, which the output would overwrite. Choose another {option}.")
    if not out.is_file():
        raise InputError(f"{out} is not a file. Choose another {option}.")
    if not force:
        raise InputError(
            f"{out} exists already. Choose another {option}{'' if force is None else ', or give --force'}."
        )
