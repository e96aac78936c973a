"""A run folder, opened for reading."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evoflock.api.assembly.assembled import refuse_unsaved
from evoflock.api.results.trial import FinishedTrial
from evoflock.api.results.view import FolderView
from evoflock.models import MODELS
from evoflock.search.errors import InputError
from evoflock.search.results import Detail, Score, as_losses, pareto
from evoflock.search.space.forms import as_json, for_strict_json
from evoflock.search.space.nesting import Paths, flattened, nested, paths_in
from evoflock.search.space.parameters import Parameter, actual, parse_parameter
from evoflock.search.store.folder import MODEL, REPORT, TRIAL_FOLDERS, RunFolder

if TYPE_CHECKING:
    import pandas as pd
    from torch import nn

    from evoflock.models.finish.ensemble import Ensemble
    from evoflock.report.facts import RunFacts


def readable(best: Mapping[str, Any]) -> dict[str, Any]:
    """With its parameters as plain JSON, and as `forms` too where that loses a tuple, an object or infinity."""
    forms = best["params"]
    plain = forms and {name: as_json(form) for name, form in forms.items()}
    exact = for_strict_json(forms)
    return {**best, "params": plain} | ({} if plain == exact else {"forms": exact})


class Run(FolderView):
    def __init__(self, folder: RunFolder, factory: Any = None, space: Mapping[str, Parameter] = {}) -> None:
        """`space` has the objects of choices, of which the folder has only the names."""
        super().__init__(folder)
        self._factory, self._space = factory, dict(space)

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r}, {self.status}, best_score={self.best_score})"

    def _so_far(self) -> dict[str, Any]:
        from evoflock.search.store import tables

        name, maximize = self.header.scores[0]
        trials, named = self.trials, self.header.parameters is not None
        best = None
        if len(leading := tables.best_first(trials[trials["status"] == "complete"], "score", self.header.scores[0])):
            forms = tables.evaluations(self.folder.journal)[leading.index[0]].params if named else None
            best = readable({"params": forms, "score": float(leading["score"].iloc[0])})
            best |= {"trial": int(leading["trial"].iloc[0])} if named else {}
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
        if self.header.parameters is not None:
            return self._as_given(best.get("forms", params))
        import numpy as np

        return np.array(params["x"])

    @property
    def best_score(self) -> float | None:
        return float(self.result["best"]["score"]) if self.result["best"] else None

    @cached_property
    def paths(self) -> Paths:
        """Of the parameters that lie in groups."""
        return paths_in(self.spec.get("space", {}))

    def _as_given(self, forms: Mapping[str, Any]) -> dict[str, Any]:
        return nested(actual(forms, self._space), self.paths)

    @property
    def reported(self) -> Score:
        """What the trials' curves measure."""
        return Score("loss") if "model" in self.spec else self.header.scores[0]

    def finished_trial(
        self, number: int, status: str, params: Any, values: Sequence[float], detail: Detail
    ) -> FinishedTrial:
        scores = {score.name: value for score, value in zip(self.header.scores, values, strict=True)}
        reports = [(step, self.reported.from_loss(loss)) for step, loss in detail.get("curve", [])]
        return FinishedTrial(number, status, params, scores, detail.get("metrics", {}), reports, detail.get("error"))

    def finished_trials(self) -> list[FinishedTrial]:
        """Of a search over named parameters."""
        from evoflock.search.store import tables

        found = [] if self.header.parameters is None else tables.evaluations(self.folder.journal)
        return [
            self.finished_trial(each.trial, each.status, self._as_given(each.params), each.scores, each.detail)
            for each in found
        ]

    @property
    def best_trial(self) -> FinishedTrial | None:
        """The trial that `best_params` come from."""
        if (number := (self.result["best"] or {}).get("trial")) is None:
            return None
        if self.header.parameters is not None:
            return next(trial for trial in self.finished_trials() if trial.number == number)
        scores = {self.header.scores[0].name: self.result["best"]["score"]}
        return FinishedTrial(number, "complete", self.best_params, scores, {}, [], None)

    @property
    def best_dir(self) -> Path | None:
        """The `trial.dir` of the best trial, if it left anything there."""
        best = self.best_trial
        return folder if best and (folder := self.path / TRIAL_FOLDERS / str(best.number)).is_dir() else None

    @property
    def schedule(self) -> list[dict[str, Any]]:
        """After a search in stints: the winner's `params` `until` each step, as the strategy `replay` takes them."""
        return list(self.result.get("schedule", []))

    def top(self, count: int = 5) -> "pd.DataFrame":
        """The best complete rows of `trials`, best first."""
        from evoflock.search.store import tables

        if count < 0:
            raise InputError(f"top takes a count from 0, but was given {count}.")
        complete = self.trials[self.trials["status"] == "complete"]
        return tables.best_first(complete, "score", self.header.scores[0]).head(count)

    def _repr_html_(self) -> str:
        from evoflock.report.notebook import summary

        return summary(Run(self.folder)._facts())

    def _facts(self) -> "RunFacts":
        from evoflock.report.facts import RunFacts

        return RunFacts(self.folder, self.header, self.spec, self.result)

    @cached_property
    def trials(self) -> "pd.DataFrame":
        """A row a candidate; for a vector space, a row per island and generation."""
        from evoflock.search.store import tables

        return tables.trials(self.folder.journal, self._space)

    @property
    def front(self) -> "pd.DataFrame":
        """With several objectives: the complete trials that no other beats in all, best first by the first."""
        from evoflock.search.store import tables

        names = [score.name for score in self.header.scores]
        if len(names) < 2:
            raise InputError("A Pareto front needs several objectives, but this run has one.")
        trials = tables.best_first(self._candidates(names), names[0], self.header.scores[0])
        return trials[pareto(as_losses(trials[names].to_numpy(float), self.header.scores))]

    def _candidates(self, names: Sequence[str]) -> "pd.DataFrame":
        if self.header.parameters is not None:
            return self.trials[self.trials["status"] == "complete"]
        import pandas as pd

        from evoflock.search.store import tables

        complete = [each for each in tables.evaluations(self.folder.journal) if each.status == "complete"]
        rows = [[each.trial, *each.scores, each.params] for each in complete]
        return pd.DataFrame(rows, columns=["trial", *names, "x"])

    @cached_property
    def generations(self) -> "pd.DataFrame":
        """A row per island and generation, with the strategy's figures: best, mean, spread, rates."""
        from evoflock.search.store import tables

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
    def module(self) -> "nn.Module":
        """After a search on `Tensors`: your own module, with the winner's weights."""
        from evoflock.api.assembly.model import own_factory
        from evoflock.models.tensors import saved

        if not self.result.get("tensors"):
            raise InputError(f"{self.path} is no completed search on ef.Tensors. For a table, use its model.")
        return saved.load(self.path / MODEL, own_factory(self._named_factory()), self._space)

    def _named_factory(self) -> Any:
        if self._factory is None:
            raise InputError(
                f"{self.path} holds the weights of your own module, and opening a run executes no code. "
                "Name the factory: --model FILE.py:FUNCTION, or ef.load(folder, model=factory)."
            )
        refuse_unsaved({name: each for name, each in self.spec["space"].items() if name not in self._space})
        return self._factory

    @cached_property
    def model(self) -> "Ensemble":
        if self.result.get("tensors"):
            raise InputError(f"{self.path} holds a module that takes tensors. In Python it is the run's `module`.")
        if not (self.path / MODEL).is_dir():
            reason = "it ran your own objective" if self.status == "complete" else f"it is {self.status}"
            raise InputError(f"{self.path} holds no model: {reason}.")
        from evoflock.api.assembly.model import model_class
        from evoflock.models.finish.ensemble import Ensemble

        if self.spec["model"] in MODELS.entries:
            return Ensemble.load(self.path / MODEL)
        return Ensemble.load(self.path / MODEL, model_class(self._named_factory(), self._space))

    def report(self) -> Path:
        """Write report.html for the run as it stands, and give its path."""
        from evoflock.report.run_page import render

        while True:
            now = Run(self.folder)
            self.write_report(render(now._facts()))
            # A run that ended meanwhile has just lost its own report to this older one.
            if now.status != "running" or self.folder.owner():
                return self.path / REPORT

    def held_out(self, **given: Any) -> "pd.DataFrame":
        """The test rows' actual values and predictions. A run folder holds no data, so this reads it again.

        `given` is `data` and `test_data` where they were DataFrames or have moved, and `model` for a user's module.
        """
        from evoflock.api.results.held_out import held_out_rows

        if not self.result["test"]:
            self.refuse_held_out()
        return held_out_rows(self, self._model_given(given), {"space": dict(self._space)} | given)

    def _model_given(self, given: Mapping[str, Any]) -> "Ensemble":
        """It refuses a user's module that was not named, so it comes before the spec can import one."""
        return Run(self.folder, given.get("model"), self._space | parsed(given.get("space", {}))).model

    def refit(self, **given: Any) -> "Ensemble":
        """The model trained again on all rows, the test rows too. `given` is as for `held_out`."""
        from evoflock.api.results.held_out import problem_again
        from evoflock.models.data.table.table import Table
        from evoflock.models.finish.refit import refitted

        if self._model_given(given).model.Data is not Table or self.header.parameters is None:
            raise InputError("Only the model of an architecture search on a table can be trained again on all rows.")
        if self.schedule:
            raise InputError("These networks were trained in stints, which a refit cannot repeat.")
        best = self.result["best"]
        alone = [{"kind": "network", "params": best.get("forms", best["params"])}]
        members = self.result["ensemble"]["members"] if "ensemble" in self.result else alone
        return refitted(problem_again(self, {"space": dict(self._space)} | given), members)


def parsed(space: Mapping[str, Any]) -> dict[str, Parameter]:
    return {name: parse_parameter(name, each) for name, each in flattened(space).items()}
