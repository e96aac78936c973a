"""Where a sequence model's rows come from: a file, perhaps a second one to test on, or a generated sample."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import pandas as pd
from pydantic import Field

from evoflock.models.data.read.reader import read_table
from evoflock.models.data.read.settings import ReadSettings
from evoflock.models.data.read.sheet import Sheet


class SourceSettings(ReadSettings):
    path: Any = None
    sample: str | None = None
    test_size: float = Field(0.2, gt=0, lt=1)
    test_path: Any = None


S = TypeVar("S", bound=SourceSettings)


def read_sources(
    settings: S, sample: Callable[[], pd.DataFrame], text: Iterable[str] = ()
) -> tuple[S, list[Sheet], list[str]]:
    """The settings as they now stand, one or two tables, and notes for the user."""
    notes = []
    if settings.path is None:
        settings = settings.model_copy(update={"sample": sample.__name__})
        sheets = [read_table(sample(), settings, text, f"The built-in sample {settings.sample}")]
        notes.append(f"No data was given, so this run uses the built-in sample {settings.sample}, which is synthetic.")
    else:
        sheets = [read_table(settings.path, settings, text)]
    if settings.test_path is not None:
        sheets.append(read_table(settings.test_path, settings, text))
    return settings, sheets, notes + [note for sheet in sheets for note in sheet.notes]
