import numpy as np
import pytest
import torch

import evoflock as ef
from evoflock.api.assembly.prepare import prepare
from evoflock.api.spec import collect
from evoflock.search.results import Batch
from tests.support import QUICK, patients, run


def objective(**settings):
    given = {"model": "bp", "search": "weights", "device": "cpu"} | settings
    return prepare(collect(None, given)).plan.objective


def candidates(search, count):
    return Batch(
        np.arange(count),
        np.random.default_rng(0).uniform(search.space.low, search.space.high, (count, search.space.size)),
    )


def test_untrained_fitness_is_the_loss_of_that_network_on_the_inner_rows():
    search = objective(
        data=patients(1100).assign(sick=lambda f: f["age"] * 2 + f["noise"]), target="sick", space={"l2": 0.1}
    )
    batch, prepared = candidates(search, 37), search.problem.prepared("inner", "standard")
    x, y = prepared.feed.valid.inputs[0], prepared.feed.valid.targets[0, 0]
    inputs, width = x.shape[1], search.params["width"]
    for vector, score in zip(torch.tensor(batch.values).float(), search.evaluate(batch).losses[:, 0], strict=True):
        first, bias, second, last = vector.split([inputs * width, width, width, 1])
        error = torch.tanh(x @ first.view(inputs, width) + bias) @ second + last - y
        assert score == pytest.approx((error.square().mean() + 0.05 * vector.square().sum()).item(), rel=1e-4)


def test_finalists_are_judged_on_rows_that_fitness_never_saw():
    problem = objective().problem
    [inner], held = problem.splits("inner"), np.concatenate([split.valid for split in problem.splits("held")])
    assert sorted([*inner.train, *held]) == sorted(problem.data.development)
    assert all(not set(split.train) & set(split.valid) for split in problem.splits("held"))


@pytest.mark.parametrize("optimizer", ["sgd", "lm"])
def test_training_lowers_fitness_and_written_back_weights_have_that_fitness(optimizer):
    untrained = objective()
    batch = candidates(untrained, 5)
    kept = objective(space={"optimizer": optimizer}, training={"fitness_epochs": 6}).evaluate(batch)
    assert (kept.losses < untrained.evaluate(batch).losses).all()
    np.testing.assert_allclose(untrained.evaluate(Batch(batch.trials, kept.improved)).losses, kept.losses, rtol=1e-4)
    dropped = objective(space={"optimizer": optimizer}, training={"fitness_epochs": 6, "write_back": False})
    assert dropped.evaluate(batch).improved is None


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "bp", "strategy": {"name": "iga", "islands": 2}, "budget": 2000},
        {"model": "bp", "strategy": "ga", "preset": "paper", "space": {"optimizer": "lm"}, "budget": 2000},
        {"model": "arctan", "strategy": "restart", "budget": 32},
        {"model": "arctan", "strategy": "restart", "budget": 8, "preset": "paper", "data": {"patient_groups": 4}},
        {"model": "bn-mlp", "strategy": "de", "budget": 2000, "space": {"depth": 1, "width": 6}},
    ],
)
def test_a_weight_search_beats_random_weights_and_saves_a_model_near_the_linear_baseline(settings):
    found = run(search="weights", training=QUICK | {"descent_epochs": 100, "epochs": 30}, **settings)
    search = objective(**{key: value for key, value in settings.items() if key not in ("strategy", "budget")})
    by_chance = search.evaluate(candidates(search, settings["budget"])).losses.min()
    assert found.best_score < 0.98 * by_chance
    metric, chance = ("auc", 0.5) if "auc" in found.result["test"] else ("r2", 0.0)
    assert found.result["test"][metric] - chance > 0.6 * (found.result["baselines"]["linear"][metric] - chance)
    assert found.result["baseline_details"]["random_weights"]["starts"] > QUICK["finalists"]
    assert "built-in sample" in found.result["notes"][0]
    assert len(found.model.members[0].encoders) == QUICK["folds"]


@pytest.mark.parametrize("model", ["bp", "arctan", "bn-mlp"])
@pytest.mark.parametrize("preset", [None, "paper"])
def test_each_table_model_searches_its_architecture_for_several_targets(model, preset):
    frame = patients().assign(stage=lambda f: np.digitize(f["age"] + f["noise"] / 2, [-0.5, 0.5]))
    training = QUICK | {"epochs": 25, "finalists": 1}
    found = run(
        model=model, preset=preset, data=frame, target=["sick", "stage"], budget=3, metric="auc", training=training
    )
    predicted = found.model.table(frame)
    assert found.result["test"]["auc"] > 0.7
    np.testing.assert_allclose(predicted[["p_stage_0", "p_stage_1", "p_stage_2"]].sum(axis=1), 1)
    assert set(predicted["prediction_sick"]) == {0, 1}


def test_a_weight_search_refuses_a_range():
    with pytest.raises(ef.InputError, match="must be a single value"):
        objective(space={"lr": ef.Float(0.1, 1)})


def test_genes_keep_near_each_layers_usual_weights_and_random_starts_may_join_the_ensemble():
    settings = {"model": "bn-mlp", "search": "weights", "data": patients(), "target": "sick", "budget": 100}
    settings |= {"space": {"depth": 1, "width": 100, "scaling": "standard"}, "training": QUICK}
    space = prepare(collect(None, settings)).plan.objective.space
    # Seven inputs, a gain and a shift for each unit, and the output's weights and bias.
    expected = np.repeat([1.5 / 7**0.5, 1.25, 0.25, 1.5 / 100**0.5], [700, 100, 100, 101])
    np.testing.assert_allclose(space.high, expected)
    result = run(**settings).result
    random_starts = result["baseline_details"]["random_weights"]["starts"]
    assert result["ensemble"]["candidates"] == QUICK["finalists"] + random_starts
