"""Blends the chosen candidates, and only then looks at the test rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from evoflock.models.calibration import calibrated, fit_calibration
from evoflock.models.data.dataset import Dataset, Forecast, validated
from evoflock.models.data.series.series import Series
from evoflock.models.data.series.tested import describe_test
from evoflock.models.finish import curves
from evoflock.models.finish.assessment import assess
from evoflock.models.finish.candidates import Candidate, Fitted, TrainedNetwork
from evoflock.models.finish.importance import permutation_importance
from evoflock.models.finish.selection import select
from evoflock.models.finish.subgroups import subgroups
from evoflock.models.members.blend import Blend
from evoflock.models.problem import Problem, Scheme
from evoflock.search.space.base import Array


@dataclass(frozen=True)
class Field:
    """All that is set side by side on the test rows. The best network comes first in each list."""

    scheme: Scheme
    candidates: Sequence[Candidate]
    rivals: Mapping[str, Sequence[Candidate]]
    """Each list is blended like the candidates, and gives one baseline."""
    plain: Mapping[str, Forecast]


class Blended(NamedTuple):
    blend: Blend
    valid: Array
    members: list[dict[str, Any]]

    def for_saving(self, data: Dataset) -> Blend:
        return replace(self.blend, reader=data.for_saving(self.blend.reader))


def blended(problem: Problem, truth: Array, candidates: Sequence[Candidate]) -> Blended:
    task = problem.task
    each_valid = [candidate.out_of_fold(problem) for candidate in candidates]
    weights = select(
        task, truth, each_valid, [each.description()["kind"] for each in candidates], problem.data.evidence_share
    )
    chosen = sorted(np.flatnonzero(weights).tolist(), key=lambda at: _company(problem, candidates[at]))
    members = [candidates[at].member(problem) for at in chosen]
    valid: Any = sum(weights[at] * each_valid[at] for at in chosen)
    calibration = fit_calibration(task, truth, valid, weighted=False) if len(candidates) > 1 else None
    valid = calibrated(task, valid, calibration)
    thresholds = task.thresholds(truth, valid)
    blend = Blend(problem.model, members[0].encoders[0], members, weights[chosen].tolist(), thresholds, calibration)
    described = [
        candidates[at].description()
        | {"weight": float(weights[at]), "validation": task.validation_score(truth, each_valid[at])}
        for at in sorted(chosen, key=lambda at: -weights[at])
    ]
    return Blended(blend, valid, described)


def _company(problem: Problem, candidate: Candidate) -> tuple[bool, str]:
    """Members that share an encoding become neighbours, and the networks come first."""
    if isinstance(candidate, TrainedNetwork):
        return False, repr(problem.model.design(candidate.contender.params).encoding)
    return True, candidate.description()["kind"]


def _scheme_of(scheme: Scheme, candidate: Candidate) -> Scheme:
    return plain_scheme(scheme) if isinstance(candidate, Fitted) else scheme


def plain_scheme(scheme: Scheme) -> Scheme:
    """The folds of the plain baselines, which have no reason to keep to the rows that a weight search never saw."""
    return "fresh" if scheme == "held" else scheme


def _forecast(problem: Problem, scheme: Scheme, candidates: Sequence[Candidate]) -> tuple[Blended, Forecast]:
    first, truth = candidates[0], problem.valid_truth(_scheme_of(scheme, candidates[0]))
    found = blended(problem, truth, candidates)
    settings = {"best_epoch": first.trained.best_epoch} if isinstance(first, TrainedNetwork) else {}
    settings |= first.settings if isinstance(first, Fitted) else {}
    return found, Forecast(truth, found.valid, found.blend.outputs(problem.data.raw(problem.data.test)), settings)


def blend_rival(problem: Problem, scheme: Scheme, candidates: Sequence[Candidate]) -> Forecast:
    return _forecast(problem, scheme, candidates)[1]


class Winner(NamedTuple):
    forecast: Forecast
    summary: dict[str, Any]
    files: dict[str, bytes]


def blend_winner(problem: Problem, scheme: Scheme, candidates: Sequence[Candidate], report: bool) -> Winner:
    winner, forecast = _forecast(problem, scheme, candidates)
    data, summary = problem.data, dict[str, Any]()
    rows = validated(problem.splits(_scheme_of(scheme, candidates[0])))
    blend = winner.for_saving(data)
    blend = replace(blend, reader=data.knowing_its_errors(blend.reader, rows, winner.valid))
    if isinstance(data, Series):
        summary["forecast"] = describe_test(data, blend.reader, forecast.test)
    if problem.training.ensemble != "single":
        validation = problem.task.validation_score(forecast.valid_truth, forecast.valid)
        summary["ensemble"] = {"candidates": len(candidates), "validation": validation, "members": winner.members}
    if report:
        summary["importance"] = permutation_importance(problem, winner.blend)
    return Winner(forecast, summary, blend.files())


def judge(problem: Problem, winner: Forecast, rivals: Mapping[str, Forecast], report: bool) -> dict[str, Any]:
    summary, data = assess(problem, winner, rivals), problem.data
    if report:
        predictions = {name: rival.test for name, rival in rivals.items()}
        summary["curves"] = {"test": curves.on_test(problem.task, data.truth[data.test], winner.test, predictions)}
        summary["subgroups"] = subgroups(problem, winner)
    return summary


def learning_curves(field: Field) -> dict[str, Any]:
    leading = {name: group[0] for name, group in {"winner": field.candidates, **field.rivals}.items()}
    return {
        name: curves.learning(each.trained.curve)
        for name, each in leading.items()
        if isinstance(each, TrainedNetwork) and name != "best_network"
    }
