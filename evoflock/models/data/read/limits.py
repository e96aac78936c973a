"""The largest tables that are read."""

from evoflock.search.errors import InputError

LIMITS = {"bytes": 2_000_000_000, "rows": 10_000_000, "columns": 25_000, "cells": 250_000_000}


def check_size(name: str, *, rows: int = 0, columns: int = 0, size: int = 0) -> None:
    """`size` is in bytes, unpacked."""
    for unit, found in {"bytes": size, "rows": rows, "columns": columns, "cells": rows * columns}.items():
        if found > LIMITS[unit]:
            raise InputError(f"{name} is too large: a table may have {LIMITS[unit]:,} {unit}. Use a part of it.")
