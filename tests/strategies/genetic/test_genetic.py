import random as global_random

import numpy as np
import pytest
from deap import base, tools

import evoflock as ef
from evoflock.search.results import Results
from evoflock.search.space.vector import Vector
from evoflock.search.strategy import Context
from evoflock.strategies import STRATEGIES
from evoflock.strategies.genetic import operators
from tests.support import cli, minimize, trials_of


def make(name, size=1, **given):
    kind, space = STRATEGIES.load(name), Vector(size, 0, 100)
    given = {"name": name, "horizon": 1000} | given
    return kind(Context(space, 0), kind.Settings.parse(kind.defaults(space, given) | given))


def squares(rows):
    return np.square(rows - 0.3).sum(axis=1)


def test_iga_selects_as_in_the_papers_example():
    fitness = np.array([5, 32, 16, 14, 30, 7, 29, 4, 11, 35, 8, 17, 13, 19], float)
    iga = make("iga", population=14, preset="paper")
    iga.ask(0)
    iga.tell(0, fitness[:, None], Results(1 / fitness[:, None], np.ones(14)))
    chosen = iga.select(operators.fitness_of(iga.losses), 12, np.random.default_rng(0))
    genes, _ = iga.replace(iga.genes[chosen], iga.losses[chosen])
    assert genes[:, 0].tolist() == [35, 32, 30, 29, 19, 17, 30, 29, 19, 17, 16, 14, 13, 11]


@pytest.mark.parametrize("size", range(4, 12))
def test_iga_selects_a_full_population_of_any_size(size):
    assert len(make("iga", population=size).select(np.arange(size, 0, -1.0), size - 2, None)) == size - 2


def test_aga_rates_follow_srinivas_and_patnaik():
    aga = make("aga", preset="paper")
    crossover, mutation = aga.rates(np.array([10.0, 8, 4, 2]), np.arange(4))
    assert crossover.tolist() == [0, 0.5, 1, 1]
    assert mutation.tolist() == [0.005, 0.25, 0.5, 0.5]
    assert [rates.tolist() for rates in aga.rates(np.full(3, 0.1), np.arange(3))] == [[1] * 3, [0.5] * 3]


def test_iga_crosses_less_and_mutates_more_as_it_converges():
    iga = make("iga", preset="paper")
    spread, converged = iga.rates(np.array([1.0, 5]), None), iga.rates(np.full(4, 3.0), None)
    assert converged == pytest.approx((0.35, 0.1))
    assert spread == pytest.approx((1 / (1 + np.exp(-5)) - 0.15, 1 / (5 * (1 + np.exp(0.5)))))


@pytest.mark.parametrize("roulette", ["rank", "fitness"])
def test_roulette_favours_lower_losses_of_any_sign_and_treats_ties_alike(roulette):
    def shares(losses):
        fitness = operators.fitness_of(np.array(losses, float))
        return np.bincount(make("ga", roulette=roulette).select(fitness, 30_000, np.random.default_rng(0)), minlength=3)

    for losses in ([1, 2, 100], [-3, -2, -1], [0, 1, np.inf]):
        assert (np.diff(shares(losses)) < 0).all()
    for losses in ([0, 0, 0], [np.inf] * 3):
        np.testing.assert_allclose(shares(losses), 10_000, rtol=0.04)


def test_roulette_draws_like_deaps():
    class Fitness(base.Fitness):
        weights = (1.0,)

    class Individual(list):
        pass

    weights, everyone = [1.0, 2.0, 7.0], [Individual([i]) for i in range(3)]
    for individual, weight in zip(everyone, weights, strict=True):
        individual.fitness = Fitness((weight,))
    global_random.seed(0)
    theirs = np.bincount([chosen[0] for chosen in tools.selRoulette(everyone, 20_000)])
    ours = np.bincount(operators.roulette(np.array(weights), 20_000, np.random.default_rng(0)))
    np.testing.assert_allclose(ours, theirs, atol=350)


def test_blend_equals_deaps_on_the_same_draws(monkeypatch):
    first, second = np.random.default_rng(1).normal(size=(2, 5, 7))
    ours = operators.blend(first, second, 0.4, np.random.default_rng(2))
    monkeypatch.setattr(global_random, "random", np.random.default_rng(2).random)
    theirs = [tools.cxBlend(list(one), list(other), 0.4) for one, other in zip(first, second, strict=True)]
    np.testing.assert_allclose(np.stack(ours, axis=1), theirs)


def test_unchanged_individuals_are_not_scored_again():
    seen = []

    def recorded(rows):
        seen.extend(row.tobytes() for row in rows)
        return squares(rows)

    strategy = {"name": "ga", "population": 40, "crossover_rate": 0.3}
    run = minimize(recorded, ef.Vector(9, -1, 1), batch=True, strategy=strategy, budget=400)
    assert len(set(seen)) == len(seen) == 400
    assert run.trials["evaluations"].iloc[1:].max() < 38


def test_a_population_that_cannot_change_stops_and_says_so():
    strategy = {"name": "ga", "crossover_rate": 0.0, "mutation_rate": 0.0}
    run = minimize(squares, ef.Vector(2, 0, 1), batch=True, strategy=strategy)
    assert (run.result["evaluations"], run.result["stopped"].split(":")[0]) == (50, "stalled")


@pytest.mark.parametrize("name", ["ga", "aga", "iga"])
def test_generations_are_logged_with_their_rates_also_under_the_papers_settings(name):
    run = minimize(squares, ef.Vector(5, -1, 1), batch=True, strategy=name, preset="paper", budget=1500)
    log = run.trials.iloc[1:-1]
    assert run.spec["strategy"]["crossover"] == "arithmetic"
    assert log["best"].is_monotonic_decreasing
    assert (log["best"] <= log["mean"] + 1e-12).all()
    assert log[["crossover_rate", "mutation_rate"]].stack().between(0, 1).all()
    assert log["best"].iloc[-1] < run.trials["best"].iloc[0] / 2
    assert run.logbook.select("nevals") == run.trials["evaluations"].tolist()


def test_migrants_carry_the_best_to_the_next_island():
    def best_by_island(migrants):
        strategy = {"name": "iga", "population": 11, "islands": 3, "migrate_every": 2, "migrants": migrants}
        run = minimize(squares, ef.Vector(30, -1, 1), batch=True, strategy=strategy, budget=300)
        return run.trials.pivot(index="generation", columns="island", values="best").to_numpy()

    joined, apart = best_by_island(1), best_by_island(0)
    assert (joined[2] <= np.roll(joined[1], 1)).all()
    assert (joined[:2] == apart[:2]).all()
    assert (joined[2] != apart[2]).any()


def test_a_toolbox_with_stock_operators_keeps_genes_whole_and_the_global_generators_untouched():
    box = base.Toolbox()
    box.register("individual", lambda: [global_random.randint(0, 1) for _ in range(30)])
    box.register("select", tools.selRoulette)
    box.register("mate", tools.cxTwoPoint)
    box.register("mutate", tools.mutFlipBit, indpb=0.05)
    before = global_random.getstate()
    run = minimize(lambda bits: 30 - bits.sum(), ef.Vector(30, 0, 1), strategy=box, budget=2500)
    assert run.best_params.tolist() == [1] * 30
    assert global_random.getstate() == before


def test_wide_mutation_never_leaves_the_range():
    box, lowest, highest = base.Toolbox(), [], []
    box.register("mutate", tools.mutGaussian, mu=0, sigma=10, indpb=1)

    def recorded(rows):
        lowest.append(rows.min()), highest.append(rows.max())
        return squares(rows)

    minimize(recorded, ef.Vector(3, 0, 1), batch=True, strategy={"name": box, "population": 10}, budget=1600)
    assert len(lowest) >= 200
    assert (min(lowest), max(highest)) == (0, 1)


def test_a_variant_in_a_file_runs_and_resumes_from_the_command_line(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import evoflock as ef\n"
        "space = ef.Vector(4, -1, 1)\n"
        "def loss(x):\n    return (x ** 2).sum()\n"
        "class MyGA(ef.GA):\n    def rates(self, fitness, parents):\n        return 0.625, 0.375\n"
    )
    done = cli("run", "--objective", "mine.py:loss", "--strategy", "mine.py:MyGA", "--budget", 120, "--out", "parts")
    assert done.returncode == 0, done.stderr
    ef.resume("parts", budget=300, workers=1, quiet=True)
    run = ef.run(objective="mine.py:loss", strategy="mine.py:MyGA", budget=300, out="whole", workers=1, quiet=True)
    assert set(run.trials["mutation_rate"].dropna()) == {0.375}
    assert trials_of("parts") == trials_of("whole")
