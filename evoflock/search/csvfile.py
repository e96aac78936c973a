"""The one writer of CSV files."""

import pandas as pd


def to_csv(table: pd.DataFrame) -> bytes:
    return str(table.to_csv(index=False, lineterminator="\n")).encode()
