"""A run folder, opened for reading."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from evoflock.api.built import refuse_unsaved
from evoflock.api.opened import Opened
from evoflock.models import MODELS
from evoflock.search.errors import InputError
from evoflock.search.folder import MODEL, RunFolder
from evoflock.search.forms import as_json
from evoflock.search.space import Parameter, actual, parse_parameter

if TYPE_CHECKING:
    import pandas as pd

    from evoflock.models.ensemble import Ensemble


def readable(best: Mapping[str, Any]) -> dict[str, Any]:
    """With its parameters as plain JSON, and as `forms` too where that loses a tuple, a dict or an object."""
    forms = best["params"]
    plain = forms and {name: as_json(form) for name, form in forms.items()}
    return {**best, "params": plain} | ({} if plain == forms else {"forms": forms})


class Run(Opened):
    def __init__(self, folder: RunFolder, factory: Any = None, space: Mapping[str, Parameter] = {}) -> None:
        """`space` has the objects of choices, of which the folder has only the names."""
        super().__init__(folder)
        self._factory, self._space = factory, space

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r}, {self.status}, best_score={self.best_score})"

    def _so_far(self) -> dict[str, Any]:
        from evoflock.search import tables

        name, maximize = self.header["scores"][0]
        trials, named = self.trials, self.header["parameters"] is not None
        scores = trials["score"][trials["status"] == "complete"].dropna()
        best = None
        if len(scores):
            row = scores.idxmax() if maximize else scores.idxmin()
            forms = tables.evaluations(self.folder.journal)[row]["params"] if named else None
            best = readable({"params": forms, "score": float(scores[row])})
        return {
            "evaluations": len(trials) if named else int(trials["evaluations"].sum()),
            "score_name": name,
            "direction": "maximize" if maximize else "minimize",
            "best": best,
            "test": {},
            "baselines": {},
        }

    @property
    def best_params(self) -> Any:
        """A dict, or an array for a vector space. For a model, those of the finalist that was saved."""
        best = self.result["best"] or {}
        if (params := best.get("params")) is None:
            return None
        if self.header["parameters"] is not None:
            return actual(best.get("forms", params), self._space)
        import numpy as np

        return np.array(params["x"])

    @property
    def best_score(self) -> float | None:
        return float(self.result["best"]["score"]) if self.result["best"] else None

    @cached_property
    def trials(self) -> "pd.DataFrame":
        """A row a candidate; for a vector space, a row per island and generation."""
        from evoflock.search import tables

        return tables.trials(self.folder.journal, self._space)

    @property
    def front(self) -> "pd.DataFrame":
        """With several objectives: the complete trials that no other beats in all, best first by the first."""
        from evoflock.search.front import pareto

        names, maximised = zip(*self.header["scores"], strict=True)
        if len(names) < 2:
            raise InputError("A Pareto front needs several objectives, but this run has one.")
        trials = self._candidates(names)
        losses = trials[list(names)].to_numpy(float) * [-1 if each else 1 for each in maximised]
        return trials[pareto(losses)].sort_values(names[0], ascending=not maximised[0], kind="stable")

    def _candidates(self, names: Sequence[str]) -> "pd.DataFrame":
        if self.header["parameters"] is not None:
            return self.trials[self.trials["status"] == "complete"]
        import pandas as pd

        from evoflock.search import tables

        found = [each for each in tables.evaluations(self.folder.journal) if each["status"] == "complete"]
        return pd.DataFrame([[e["trial"], *e["scores"], e["params"]] for e in found], columns=["trial", *names, "x"])

    @cached_property
    def generations(self) -> "pd.DataFrame":
        """A row per island and generation, with the strategy's figures: best, mean, spread, rates."""
        from evoflock.search import tables

        return tables.generations(self.folder.journal)

    @property
    def logbook(self) -> Any:
        """`generations` as a DEAP `Logbook`."""
        from deap.tools import Logbook

        logbook = Logbook()
        names = {"generation": "gen", "evaluations": "nevals", "mean": "avg", "spread": "std"}
        table = self.generations.drop(columns=["seconds", "worker"]).rename(columns=names)
        logbook.header = list(table.columns)
        for row in table.to_dict("records"):
            logbook.record(**row)
        return logbook

    @cached_property
    def model(self) -> "Ensemble":
        if not (self.path / MODEL).is_dir():
            reason = "it ran your own objective" if self.status == "complete" else f"it is {self.status}"
            raise InputError(f"{self.path} holds no model: {reason}.")
        from evoflock.api.own_model import model_class
        from evoflock.models.ensemble import Ensemble

        if self.spec["model"] in MODELS.entries:
            return Ensemble.load(self.path / MODEL)
        if self._factory is None:
            raise InputError(
                f"{self.path} holds the weights of your own module, and opening a run executes no code. "
                "Name the factory: --model FILE.py:FUNCTION, or ef.load(folder, model=factory)."
            )
        refuse_unsaved({name: each for name, each in self.spec["space"].items() if name not in self._space})
        return Ensemble.load(self.path / MODEL, model_class(self._factory, self._space))

    def report(self) -> Path:
        """Write report.html for the run as it stands, and give its path."""
        from evoflock.api.report import report

        return report(self.path)

    def held_out(self, **given: Any) -> "pd.DataFrame":
        """The test rows' actual values and predictions. Pass DataFrames again, as for a resume."""
        from evoflock.api.report import held_out

        return held_out(self.path, **{"space": dict(self._space)} | given)


def load(path: str | Path, model: Any = None, space: Mapping[str, Any] = {}) -> Run:
    """Open the run or comparison in a folder.

    To predict with your own module, give its factory as `model`. To get back the objects of choices, give the `space`.
    """
    folder = RunFolder(path)
    if folder.header().get("comparison"):
        from evoflock.api.compare.result import Comparison

        return cast(Run, Comparison(folder))
    return Run(folder, model, {name: parse_parameter(name, each) for name, each in space.items()})
