import numpy as np
import pandas as pd
import pytest
from scipy import stats

from evoflock.report import statistics
from evoflock.report.comparison import claims, tables
from evoflock.report.comparison.verdict import judge_all, judge_problem

LOSS = {"name": "loss", "maximize": False}


def runs_of(problem="p", **scores):
    figures = {"status": "complete", "evaluations": 1, "passes": 1, "seconds": 1, "work_to_target": np.nan}
    rows = [
        {"problem": problem, "strategy": label, "seed": seed, "score": score, **figures}
        for label, values in scores.items()
        for seed, score in enumerate(values)
    ]
    return pd.DataFrame(rows)


def judged(runs, measure=LOSS):
    return judge_problem({"label": "p", "measures": {"score": measure}}, runs, None)


def test_holm_matches_the_worked_example():
    # Sorted, they are multiplied by 4, 3, 2 and 1, and may never fall.
    adjusted = statistics.holm(np.array([0.01, 0.04, 0.03, 0.005]))
    assert adjusted == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_the_signed_rank_test_on_darwins_plants():
    gains = np.array([6, 8, 14, 16, 23, 24, 28, 29, 41, -48, 49, 56, 60, -67, 75], float)
    found = statistics.paired(np.zeros(15), gains)
    assert found.p == pytest.approx(0.04126, abs=1e-5)
    assert found.effect == pytest.approx((96 - 24) / 120)
    assert found.gain == (24, 8, 49)


def test_the_interval_of_twenty_runs_is_from_the_sixth_to_the_fifteenth():
    assert statistics.estimate(np.arange(1.0, 21)) == (10.5, 6, 15)


def test_outer_folds_widen_the_t_test():
    gains = np.array([0.02, 0.01, 0.03, 0.0, 0.025])
    plain = stats.ttest_1samp(gains, 0)
    found = statistics.paired(np.zeros(5), gains, folds=5)
    # The variance grows from s²/5 to s²(1/5 + 1/4).
    assert found.p == pytest.approx(2 * stats.t.sf(plain.statistic / 1.5, 4))
    assert plain.pvalue < 0.05 < found.p
    assert found.gain.low < 0 < found.gain.high


@pytest.mark.parametrize("tests", [1, 3, 30])
def test_seeds_needed_is_the_fewest_that_can_pass(tests):
    needed = statistics.seeds_needed(tests)
    fewer, enough = (statistics.paired(np.zeros(n), 1.0 + np.arange(n)).p * tests for n in (needed - 1, needed))
    assert enough < 0.05 <= fewer


def test_equal_strategies_are_rarely_called_different():
    random, repeats = np.random.default_rng(0), 200
    alarms = 0
    for _ in range(repeats):
        scores = random.normal(size=20) + random.lognormal(size=(3, 20))
        result = judged(runs_of(**dict(zip("abc", scores, strict=True))))
        alarms += "no clear difference" not in result["verdict"][0]
    assert stats.binomtest(alarms, repeats, 0.05, "greater").pvalue > 0.05


@pytest.mark.parametrize(("maximize", "sentence"), [(False, "b is clearly ahead of a and c."), (True, "a and c are")])
def test_pairing_finds_a_small_difference_beneath_the_seeds_spread(maximize, sentence):
    random = np.random.default_rng(1)
    a, b, c = 10 * random.normal(size=20) + 0.1 * random.normal(size=(3, 20))
    assert sentence in judged(runs_of(a=a, b=b - 0.3, c=c), LOSS | {"maximize": maximize})["verdict"][0]


def test_a_failed_run_is_the_worst_and_not_left_out():
    runs = runs_of(steady=np.full(12, 5.0), flaky=[0.0, *[np.nan] * 11])
    runs.loc[runs["score"].isna(), "status"] = "failed"
    result = judged(runs)
    assert result["pairs"][0]["ahead"] == "steady"
    assert result["strategies"]["flaky"]["failed"] == 11


def test_ranks_and_friedman_over_problems_of_any_scale():
    random, labels = np.random.default_rng(2), "pqrstu"
    scores = np.array([10.0**at * (np.c_[[1, 2, 3]] + random.random((3, 10))) for at in range(len(labels))])
    runs = pd.concat(runs_of(label, a=a, b=b, c=c) for label, (a, b, c) in zip(labels, scores, strict=True))
    found = judge_all([{"label": label, "measures": {"score": LOSS}} for label in labels], runs, None)
    assert found["measures"]["score"]["mean_ranks"] == {"a": 1, "b": 2, "c": 3}
    assert found["measures"]["score"]["friedman_p"] == pytest.approx(stats.chi2.sf(12, 2))
    assert "a is clearly ahead of b and c; b is ahead of c." in found["verdict"][0]


def test_friedman_with_two_strategies_or_only_ties():
    assert statistics.friedman(np.tile([1.0, 2.0], (6, 1))) == pytest.approx(2 / 2**6)
    assert statistics.friedman(np.full((4, 3), 2.0)) == 1


def test_claims_can_hold_fail_or_stay_open():
    low = np.linspace(1, 2, 10)
    runs = runs_of(a=low, b=low + 1, c=low + np.resize([0.1, -0.1], 10)).assign(baseline_svm=0.0)
    runs["test"] = runs["score"]
    expected = [
        ({"of": "a", "ahead_of": ["b"]}, claims.HOLDS),
        ({"of": "a", "ahead_of": ["b", "c"]}, claims.PARTLY),
        ({"of": "a", "ahead_of": ["c"]}, claims.UNCLEAR),
        ({"of": "a", "ahead_of": ["b", "svm"]}, claims.CONTRADICTED),
        ({"of": "a", "ahead_of": ["absent"]}, claims.NOT_RUN),
        ({"of": "a", "figure": 1.5}, claims.HOLDS),
        ({"of": "a", "figure": 0.5}, claims.CONTRADICTED),
    ]
    given = [{"says": "", "maximize": False} | claim for claim, _ in expected]
    paper = claims.Paper.parse({"title": "", "data": "", "size": [9, 2, 4], "claims": given})
    own, other = (claims.judge(paper, size, runs, None) for size in ((9, 2, 4.0), (9, 2, 5.0)))
    assert [claim["outcome"] for claim in own["claims"]] == [outcome for _, outcome in expected]
    assert other["claims"][-1]["outcome"] == claims.UNTESTED
    assert "stand-in" in other["data"]


def test_labels_stay_text_in_exported_tables():
    table = tables.ResultTable("50% & more", ["strategy"], [["[a|b]\n<i>_x_ \\input{f} my_ga"]])
    assert table.markdown().splitlines()[-1] == r"| \[a\|b\] \<i\>\_x\_ \\input{f} my_ga |"
    row = r"{[}a\textbar{}b{]} \textless{}i\textgreater{}\_x\_ \textbackslash{}input\{f\} my\_ga \\"
    assert {row, r"\caption{50\% \& more}"} <= set(table.latex().splitlines())
