"""DataFrames and Parquet files, whose cells have types already."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd

from evoflock.models.data.read.grid import Grid, texts
from evoflock.models.data.read.limits import check_size
from evoflock.models.data.read.spelling import TEXT
from evoflock.search.errors import InputError


def as_column(cells: pd.Series) -> pd.Series:
    """Numbers, times or else text. Cells of mixed types become text, as they would in a CSV file."""
    if isinstance(cells.dtype, pd.CategoricalDtype | pd.SparseDtype):
        cells = cells.astype(object)
    kind = pd.api.types.infer_dtype(cells)
    if kind == "datetime64":
        return pd.to_datetime(cells).dt.as_unit("us")
    if kind in ("floating", "integer", "mixed-integer-float"):
        numbers = pd.to_numeric(cells)
        if numbers.dtype.kind == "f" and numbers.dtype.itemsize == 4:
            # A float32 counts as the shortest decimal that stands for it, which is what a file would hold.
            shortest = numbers.to_numpy(np.float32, na_value=np.nan).astype(str)
            return pd.Series(shortest.astype(np.float64), cells.index)
        if numbers.dtype.kind in "fiu":
            return numbers
    return (cells if kind == "string" else cells.astype(object).map(str, na_action="ignore")).astype(TEXT)


def read_frame(name: str, frame: pd.DataFrame) -> Grid:
    check_size(name, rows=len(frame), columns=frame.shape[1])
    names = [" ".join(texts(label)) if isinstance(label, tuple) else label for label in frame.columns]
    dated = isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex)
    levels = {
        label or "date": frame.index.get_level_values(level).to_series()
        for level, label in enumerate(frame.index.names)
        if (label or dated) and (label or "date") not in names
    }
    columns = [as_column(column.reset_index(drop=True)) for _, column in (*levels.items(), *frame.items())]
    cells = pd.DataFrame(dict(enumerate(columns)), copy=False)
    return Grid(texts([*levels, *names]), cells, frame.index, row_labels=len(levels))


def read_parquet(name: str, data: bytes) -> Grid:
    from pyarrow import ArrowException, parquet

    try:
        stated = parquet.read_metadata(io.BytesIO(data))
        check_size(name, rows=stated.num_rows, columns=stated.num_columns)
        frame = pd.read_parquet(io.BytesIO(data))
    except (ArrowException, OSError) as error:
        raise InputError(f"Cannot read {name} as a Parquet file: {texts([error])[0]}") from None
    return replace(read_frame(name, frame), row_numbers=pd.RangeIndex(1, len(frame) + 1))
