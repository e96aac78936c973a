"""The report's last section: row counts, a paragraph for a paper, and the settings."""

import json
from collections.abc import Iterator
from typing import Any

from markupsafe import Markup

from evoflock.report.axis import shortened
from evoflock.report.ensemble import members_in_words
from evoflock.report.facts import RunFacts
from evoflock.report.markup import counted, number
from evoflock.report.page import bullets, folded, paragraph, section, table
from evoflock.report.parameters import setting
from evoflock.search.space.forms import as_json
from evoflock.search.space.nesting import flattened

STRATEGIES = {
    "ga": "a genetic algorithm",
    "aga": "an adaptive genetic algorithm",
    "iga": "an improved genetic algorithm",
    "restart": "repeated local descents",
    "surrogate": "Gaussian-process Bayesian optimisation",
    "portfolio": "a portfolio of quasi-Newton descents and model-assisted CMA-ES",
    "separable": "an evolution strategy with mirrored sampling",
    "tpe": "the tree-structured Parzen estimator",
    "gp": "Gaussian-process Bayesian optimisation",
    "nsga2": "NSGA-II",
    "cma": "CMA-ES",
    "de": "differential evolution",
    "pbt": "population-based training",
    "hyperband": "successive halving with Gaussian-process proposals",
    "replay": "a given schedule",
    "random": "random search",
    "grid": "grid search",
}
BASELINES = {
    "best_network": "the best single network",
    "untuned": "the untuned network",
    "random_weights": "the same network from random weights",
    "linear": "a linear model with a tuned penalty",
    "logistic": "logistic regression on the codes",
    "boosting": "gradient-boosted trees",
    "svm": "a support vector machine",
    "last_value": "the last value",
    "same_season": "the same step of the last season",
    "exponential_smoothing": "Holt-Winters exponential smoothing",
    "smoothing": "the smoothed forecast without networks",
    "last_visit": "the codes of the visit before",
}
LONGEST_SETTING, LONGEST_OPTIONS, SPOKEN_PARAMETERS = 300, 80, 20


def _search(run: RunFacts) -> str:
    settings = run.spec["strategy"]
    islands = f" on {settings['islands']} islands" if settings.get("islands", 1) > 1 else ""
    how = f"{STRATEGIES.get(run.strategy, run.strategy)}{islands}"
    return f"with {how} over {counted(run.result['evaluations'], 'evaluation')} (seed {run.spec['seed']})"


def _parameter(name: str, form: Any) -> str | None:
    """None for one that is fixed."""
    if isinstance(form, dict) and "low" in form:
        scale = " on a log scale" if form.get("log") else f" in steps of {form.get('step')}" * bool(form.get("step"))
        return f"{name} from {number(form['low'])} to {number(form['high'])}{scale}"
    options = form.get("options") if isinstance(form, dict) else form
    if not isinstance(options, list) or len(options) < 2:
        return None
    return f"{name} among {shortened(', '.join(setting(as_json(each)) for each in options), LONGEST_OPTIONS)}"


def _space(run: RunFacts) -> Iterator[str]:
    if not run.named:
        sizes = [run.spec[table]["size"] for table in ("vector", "bits", "permutation") if table in run.spec]
        yield from (f"The space had {counted(size, 'dimension')}." for size in sizes)
        return
    varied = list(filter(None, (_parameter(*each) for each in flattened(run.spec.get("space", {})).items())))
    more = f"; and {len(varied) - SPOKEN_PARAMETERS:,} more" * (len(varied) > SPOKEN_PARAMETERS)
    yield from [f"The space was: {'; '.join(varied[:SPOKEN_PARAMETERS])}{more}."] if varied else []


def _testing_sentences(run: RunFacts) -> Iterator[str]:
    result = run.result
    rivals = [BASELINES.get(name, name.replace("_", " ")) for name in result["baselines"]]
    yield f"The baselines, scored on the same rows, were: {'; '.join(rivals)}."
    looks = "once" if result["test_looks"] == 1 else f"{result['test_looks']} times, as the budget was raised"
    yield f"The test set was scored {looks}. Intervals are 95% percentile bootstrap intervals, paired for differences."
    if block := result["data"].get("bootstrap_block"):
        yield f"Neighbouring errors are alike, so this was a block bootstrap, of {block} time steps at a time."
    elif group := run.spec["data"].get("group"):
        yield f"The bootstrap drew all rows of one {group} together."
    if result.get("forecast", {}).get("coverage"):
        yield "The forecasts' intervals come from the quantiles of their errors on the validation rows."


def _ensemble_sentences(run: RunFacts) -> Iterator[str]:
    ensemble = run.result["ensemble"]
    yield (
        f"The winner is a weighted mean of {members_in_words(ensemble)}, chosen among "
        f"{counted(ensemble['candidates'], 'candidate')} by the likelihood of their out-of-fold predictions, with a "
        f"pull towards fixed shares. A network or a boosted model is the mean of {run.spec['training']['folds']}, "
        "one a fold."
    )


def _model_sentences(run: RunFacts) -> Iterator[str]:
    result, training, data = run.result, run.spec["training"], run.result["data"]
    metric, folds = result["metric"], training["folds"]
    aside = f"{data['test_rows']:,} of {data['rows']:,} rows were set aside as the test set"
    yield f"Before the search, {aside}: {data['split']}."
    if run.named:
        yield (
            f"The hyperparameters of a {run.model} network were searched {_search(run)}, each candidate being "
            f"scored by its {metric} on the validation rows of {folds} folds."
        )
        yield from _space(run)
        if pruned := sum(trial.status == "pruned" for trial in run.trials):
            yield f"Pruning ended {counted(pruned, 'candidate')} early."
    else:
        yield (
            f"The initial weights of a {run.model} network were searched {_search(run)}, each candidate being "
            f"scored by its loss on {1 - training['validation_size']:.0%} of the other rows."
        )
    stop = f", stopping after {training['patience']} without progress" if training["patience"] else ""
    yield f"Networks trained for up to {counted(training['epochs'], 'epoch')}{stop}."
    if result.get("forecast", {}).get("coverage"):
        yield (
            "They corrected a smoothed forecast of level, drift and season. Validation was by rolling origin, "
            "and the saved members were trained again on all steps before the test."
        )
    yield "Preprocessing was fitted on training rows only."
    if "ensemble" in result:
        yield from _ensemble_sentences(run)
    elif "schedule" in result:
        yield f"The winner predicts the mean of the {folds} networks that the search trained, one a fold."
    elif len(result["finalists"]) > 1:
        yield (
            f"The best {len(result['finalists'])} candidates were trained again from fresh seeds, "
            f"and the winner was chosen by its validation {metric}."
        )
    if not result.keys() & {"ensemble", "schedule"}:
        yield f"The winner predicts the mean of {folds} networks that were trained after the search, one a fold."
    yield from _testing_sentences(run)


def _tensor_sentences(run: RunFacts) -> Iterator[str]:
    data, searched = run.result["data"], "hyperparameters" if run.named else "initial weights"
    yield f"The {searched} of a custom network were searched {_search(run)}."
    yield from _space(run)
    yield (
        f"They trained on {data['train_rows']:,} rows for up to {counted(run.spec['training']['epochs'], 'epoch')}, "
        f"and the winner was chosen by its {run.result['metric']} on {data['validation_rows']:,} validation rows."
    )
    if run.result["test"]:
        yield f"It was then scored on {data['test_rows']:,} test rows, with 95% percentile bootstrap intervals."


def _sentences(run: RunFacts) -> Iterator[str]:
    result = run.result
    if result.get("tensors"):
        yield from _tensor_sentences(run)
    elif run.model:
        yield from _model_sentences(run)
    else:
        aims = " and ".join(f"{'maximise' if score.maximize else 'minimise'} {score.name}" for score in run.scores)
        yield f"We searched to {aims} {_search(run)}."
        yield from _space(run)
    versions = {"evoflock": result["version"]} | result.get("versions", {})
    yield f"Installed software: {', '.join(f'{name} {version}' for name, version in versions.items())}."


def data(run: RunFacts) -> Markup | None:
    summary = run.result.get("data") or {}
    counts = {
        name.replace("_", " ") + " features" * (name in ("numeric", "categorical")): value
        if isinstance(value, int)
        else len(value)
        for name, value in summary.items()
        if isinstance(value, int | list)
    }
    notes = run.result.get("notes", [])
    return section("Data", table(list(counts), [list(counts.values())]), bullets(notes)) if counts else None


def methods(run: RunFacts) -> Markup | None:
    # A report is for passing on, and a command line may hold a password.
    settings = {key: value for key, value in run.header.identity.items() if value is not None and key != "command"}
    rows = [[key, json.dumps(value, ensure_ascii=False)[:LONGEST_SETTING]] for key, value in settings.items()]
    finalists = [each for each in run.result.get("finalists", []) if "retrained" in each]
    ranking = [[run.trial_name(each["trial"]), each["score"], each["retrained"]] for each in finalists]
    columns = ["trial", f"{run.scores[0].name} in the search", f"{run.result.get('metric')} trained again"]
    return section(
        "Methods",
        paragraph(" ".join(_sentences(run))) if run.result["status"] == "complete" else None,
        folded(f"The {number(len(ranking))} finalists", table(columns, ranking)) if ranking[1:] else None,
        folded("Settings", table(["setting", "value"], rows)),
    )
