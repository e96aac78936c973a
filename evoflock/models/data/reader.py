"""The one reader of users' tables, for training and for prediction."""

from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from evoflock.search.errors import InputError, suggest


class Sheet(NamedTuple):
    name: str
    """What messages call it."""
    frame: pd.DataFrame

    def column(self, wanted: str) -> str:
        if wanted not in self.frame.columns:
            raise InputError(f'{self.name} has no column "{wanted}". {suggest(wanted, self.frame.columns)}')
        return wanted


def read_table(source: Any) -> Sheet:
    if isinstance(source, pd.DataFrame):
        return Sheet("The DataFrame", source.rename(columns=str))
    path = Path(source)
    try:
        return Sheet(path.name, pd.read_csv(path, low_memory=False))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"Cannot read {path} as a table: {error}") from None
