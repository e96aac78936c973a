"""Opens a folder as the run or the comparison that it holds."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from evoflock.api.results.comparison import Comparison
from evoflock.api.results.run import Run, parsed
from evoflock.search.store.folder import DESCRIPTION, RunFolder

if TYPE_CHECKING:
    from evoflock.models.finish.ensemble import Ensemble


def load(path: str | Path, model: Any = None, space: Mapping[str, Any] = {}) -> Run:
    """Open the run or comparison in a folder.

    To predict with your own module, give its factory as `model`. To get back the objects of choices, give the `space`.
    """
    folder = RunFolder(path)
    if folder.header().comparison:
        return cast(Run, Comparison(folder))
    return Run(folder, model, parsed(space))


def holds_only_a_model(path: Path) -> bool:
    return (path.expanduser() / DESCRIPTION).is_file()


def load_model(path: str | Path, model: Any = None, space: Mapping[str, Any] = {}) -> "Ensemble":
    """The model of a run, or one that was saved in a folder of its own. `model` and `space` are as for `load`."""
    if not holds_only_a_model(Path(path)):
        return load(path, model, space).model
    from evoflock.api.assembly.model import model_class
    from evoflock.models.finish.ensemble import Ensemble

    return Ensemble.load(Path(path).expanduser(), None if model is None else model_class(model, space))
