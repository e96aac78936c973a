"""DataFrames and Parquet files, whose cells have types already."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from evoflock.models.data.layout import Grid, texts
from evoflock.models.data.limits import check_size
from evoflock.search.errors import InputError


def as_column(cells: pd.Series | Sequence[Any]) -> pa.Array:
    """Numbers, times or else text. Cells of mixed types become text, as they would in a CSV file."""
    series = cells if isinstance(cells, pd.Series) else pd.Series(cells, dtype=object)
    if isinstance(series.dtype, pd.CategoricalDtype | pd.SparseDtype):
        series = series.astype(object)
    kind = pd.api.types.infer_dtype(series)
    if kind in ("floating", "integer", "mixed-integer-float", "datetime64", "string"):
        try:
            column = pa.chunked_array([pa.array(series, from_pandas=True)]).combine_chunks()
        except (pa.ArrowException, OverflowError):
            pass
        else:
            # A float32 counts as the shortest decimal that stands for it, which is what a file would hold.
            return column.cast(pa.string()) if kind == "string" or column.type == pa.float32() else column
    return pa.array([str(cell) for cell in series], pa.string(), mask=series.isna().to_numpy())


def read_frame(name: str, frame: pd.DataFrame) -> Grid:
    check_size(name, rows=len(frame), columns=frame.shape[1])
    names = [" ".join(texts(label)) if isinstance(label, tuple) else label for label in frame.columns]
    levels = {
        label or "date": frame.index.get_level_values(level).to_series()
        for level, label in enumerate(frame.index.names)
        if (label or isinstance(frame.index, pd.DatetimeIndex)) and (label or "date") not in names
    }
    columns = [as_column(column) for _, column in (*levels.items(), *frame.items())]
    return Grid(texts([*levels, *names]), columns, frame.index, row_labels=len(levels))


def read_parquet(name: str, data: bytes) -> Grid:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pa.BufferReader(data))
        check_size(name, rows=file.metadata.num_rows, columns=file.metadata.num_columns)
        frame = file.read().to_pandas()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {name} as a Parquet file: {texts([error])[0]}") from None
    grid = read_frame(name, frame)
    grid.index = pd.RangeIndex(1, len(frame) + 1)
    return grid
