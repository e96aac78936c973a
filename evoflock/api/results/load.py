"""Opens a folder as the run or the comparison that it holds."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

from evoflock.api.results.comparison import Comparison
from evoflock.api.results.run import Run, parsed
from evoflock.search.store.folder import RunFolder


def load(path: str | Path, model: Any = None, space: Mapping[str, Any] = {}) -> Run:
    """Open the run or comparison in a folder.

    To predict with your own module, give its factory as `model`. To get back the objects of choices, give the `space`.
    """
    folder = RunFolder(path)
    if folder.header().comparison:
        return cast(Run, Comparison(folder))
    return Run(folder, model, parsed(space))
