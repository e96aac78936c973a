"""Nothing in a table makes its test score too good: people, giveaways, labels and codes are judged from the values."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import datasets, metrics

import evoflock as ef
from tests.support import fit, patients, run

PEOPLE = 90


def repeated(rows_each=4, shuffled=True, seed=0):
    """Each person's rows are alike, and the outcome is the person's own. Gives who each row is, too."""
    random = np.random.default_rng(seed)
    who = np.repeat(np.arange(PEOPLE), rows_each)
    who = random.permutation(who) if shuffled else who
    frame = pd.DataFrame(
        random.normal(size=(PEOPLE, 3))[who] + 0.3 * random.normal(size=(len(who), 3)), columns=[*"abc"]
    )
    return frame.assign(sick=random.integers(2, size=PEOPLE)[who]), who


SPELLINGS = {
    "ten digits": lambda random: random.integers(4_000_000_000, 7_000_000_000, PEOPLE),
    "from one": lambda random: np.arange(PEOPLE) + 1,
    "with gaps": lambda random: np.sort(random.choice(5000, PEOPLE, replace=False)) + 100,
    "text": lambda random: np.array([f"K-{number:x}" for number in random.integers(2**32, size=PEOPLE)]),
}


@pytest.mark.parametrize("shuffled", [True, False])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_person_is_found_under_any_name_and_stays_on_one_side(spelling, shuffled):
    frame, who = repeated(shuffled=shuffled)
    frame["zq"] = SPELLINGS[spelling](np.random.default_rng(1))[who]
    found = fit(frame)
    tested = found.held_out(data=frame)["row"]
    assert not set(who[tested]) & set(np.delete(who, tested))
    assert found.result["data"]["numeric"] + found.result["data"]["categorical"] == [*"abc"]


def test_a_few_people_with_many_rows_each_are_found_by_what_never_changes():
    random = np.random.default_rng(0)
    who = np.repeat(np.arange(15), 50)
    frame = pd.DataFrame({"subject#": who + 1, "age": random.integers(40, 85, 15)[who], "jitter": random.random(750)})
    frame["score"] = random.normal(size=15)[who] + random.normal(0, 0.4, 750)
    assert fit(frame, "score").result["data"]["group"] == "subject#"


def test_what_may_be_people_or_a_category_is_asked_with_a_setting_for_each_answer():
    frame, who = repeated()
    frame = frame.assign(**dict.fromkeys("abc", np.random.default_rng(1).normal(size=len(who))))
    frame = frame.assign(zq=[f"w{number}" for number in who])[np.random.default_rng(2).random(len(who)) < 0.8]
    with pytest.raises(ef.InputError, match=r'(?s)"zq".*data.group = "zq".*data.keep = \["zq"\]'):
        fit(frame, out="asked")
    assert not Path("asked").exists()
    assert fit(frame, group="zq").result["data"]["group"] == "zq"


@pytest.mark.parametrize("name", ["breast_cancer", "wine", "iris", "diabetes", "digits"])
def test_a_clean_table_runs_without_a_question_and_every_feature_is_listed(name):
    frame = getattr(datasets, f"load_{name}")(as_frame=True).frame
    found = fit(frame, "target")
    assert (found.result["data"]["group"], found.result["data"]["left_out"]) == (None, {})
    assert all(f'"{column}"' in " ".join(found.result["notes"]) for column in frame)


def cohort(rows=600):
    random = np.random.default_rng(0)
    frame = patients(rows).drop(columns="sick")
    until_event, until_end = random.exponential(3000 * np.exp(-frame["age"] / 2)), random.uniform(1500, 2500, rows)
    return frame.assign(sick=(until_event < until_end).astype(int)), np.minimum(until_event, until_end).round() + 1


GIVEAWAYS = {
    "its opposite": lambda sick, random: 1 - sick,
    "filled for some of the events": lambda sick, random: np.where(
        sick * (random.random(len(sick)) < 0.5), "heart", None
    ),
    "empty for the events": lambda sick, random: np.where(sick, np.nan, random.random(len(sick))),
    "a level of events only": lambda sick, random: np.where(sick * (random.random(len(sick)) < 0.6), "morgue", "home"),
    "a measure that parts them": lambda sick, random: 20 * sick + random.normal(size=len(sick)),
}


@pytest.mark.parametrize("kind", GIVEAWAYS)
def test_a_giveaway_stops_the_run_until_it_is_dropped_or_kept_by_name(kind):
    frame = cohort()[0].sort_values("sick")
    frame["zq"] = GIVEAWAYS[kind](frame["sick"].to_numpy(), np.random.default_rng(1))
    with pytest.raises(ef.InputError, match=r'(?s)data.drop = \["zq"\].*data.keep = \["zq"\]'):
        fit(frame)
    assert not fit(frame, drop="zq").result["data"]["giveaways"]
    assert "given away by zq" in " ".join(fit(frame, keep="zq").result["warnings"])


def test_the_parts_of_a_total_and_its_logarithm_give_it_away():
    frame = patients().drop(columns="sick").assign(total=lambda frame: 50 + frame["age"] + frame["noise"])
    with pytest.raises(ef.InputError, match=r'drop = \["age", "noise"\]'):
        fit(frame, "total")
    with pytest.raises(ef.InputError, match=r'drop = \["zq"\]'):
        fit(frame.assign(zq=np.log(frame["total"])), "total")


@pytest.mark.parametrize("form", ["days", "a duration", "two dates"])
def test_a_time_to_event_table_is_told_how_to_ask_about_a_horizon(form):
    frame, days = cohort()
    elapsed = pd.to_timedelta(days, unit="D")
    start = pd.Timestamp("2001-01-01") + pd.to_timedelta(np.random.default_rng(1).integers(9000, size=600), unit="D")
    more = {"days": {"zq": days}, "a duration": {"zq": elapsed}, "two dates": {"first": start, "zq": start + elapsed}}
    with pytest.raises(ef.InputError, match=r'(?s)"zq" looks like the time until.*fixed horizon'):
        fit(frame.assign(**more[form]))


def test_a_censored_time_as_the_target_is_recognised_too():
    frame, days = cohort()
    with pytest.raises(ef.InputError, match=r'(?s)"sick" looks like the status.*fixed horizon'):
        fit(frame.assign(futime=days), "futime")


def visits(stamp):
    random = np.random.default_rng(0)
    rows = [
        (patient, stamp(pd.Timestamp("2020-01-01") + pd.Timedelta(days=30 * visit + patient, minutes=minutes)), code)
        for patient in range(120)
        for visit in range(3)
        for minutes, code in zip((10, 700, 1430), f"{random.integers(5)}a {random.integers(5)}b c".split(), strict=True)
    ]
    return pd.DataFrame(rows, columns=["patient", "visit", "code"])


def test_a_day_is_a_visit_whatever_the_time_of_day_or_the_zone():
    small = {"model": "doc2vec-bilstm", "budget": 1, "training": {"folds": 2, "epochs": 1, "finalists": 1}}
    small["space"] = {"dimensions": 4, "embedding_epochs": 1, "units": 4}
    by_day = run(data=visits(lambda time: time.date()), **small).result["test"]
    assert run(data=visits(lambda time: time), **small).result["test"] == by_day
    assert run(data=visits(lambda time: f"{time}-08:00"), **small).result["test"] == by_day
    in_seconds = visits(lambda time: int(time.timestamp()))
    with pytest.raises(ef.InputError, match=r"data\.visit_span = 86400"):
        run(data=in_seconds, **small)
    assert run(data={"path": in_seconds, "visit_span": 86400}, **small).result["test"] == by_day


def test_other_people_with_the_values_of_training_rows_stay_in_the_test():
    training = patients().assign(patient_id=np.arange(240) + 500)
    twins = training[:60].assign(patient_id=np.arange(60) + 9000)
    assert fit(training, test_data=twins).result["data"]["test_rows"] == 60
    with pytest.raises(ef.InputError, match="in both the training and the test"):
        fit(training, test_data=twins.assign(patient_id=np.arange(60) + 500, noise=0.0))


def test_without_identifiers_rows_that_agree_by_chance_stay_in_the_test():
    def answers(rows, seed):
        random = np.random.default_rng(seed)
        mood = random.integers(5, size=(rows, 1))
        frame = pd.DataFrame((mood + (random.random((rows, 9)) < 0.1)) % 5).add_prefix("q")
        return frame.assign(sick=random.integers(2, size=rows))

    assert fit(answers(400, 0), test_data=answers(100, 1)).result["data"]["test_rows"] == 100


@pytest.mark.parametrize("weights", ["balanced", {"1": 30}])
def test_class_weights_leave_the_probabilities_calibrated(weights):
    frame, new = (patients(1500, seed, prevalence=0.07).drop(columns="age") for seed in (0, 1))
    found = fit(frame, class_weight=weights, training={"folds": 3, "epochs": 20, "finalists": 1})
    assert ef.load(found.path).model.predict_proba(new)["p_1"].mean() == pytest.approx(0.07, abs=0.012)
    brier = [scores["brier"] for scores in (found.result["test"], *found.result["baselines"].values())]
    assert max(brier) < 0.075


def test_with_several_classes_the_weights_still_decide():
    frame = patients(1500).assign(sick=lambda frame: np.digitize(frame["age"] + frame["noise"], [0.5, 2.3]))
    frame = frame.drop(columns="noise")
    table = fit(frame, class_weight="balanced", training={"folds": 3, "epochs": 20, "finalists": 1}).model.table(frame)
    assert table["p_2"].mean() == pytest.approx((frame["sick"] == 2).mean(), abs=0.015)
    assert (table["prediction"] == 2).mean() > 2 * table["p_2"].mean()


@pytest.mark.parametrize(
    ("event", "other"),
    [
        ("dead", "alive"),
        ("ckd", "notckd"),
        ("stroke", "no stroke"),
        ("Recurrence", "recurrence-free"),
        ("not alive", "alive"),
        ("tested_positive", "tested_negative"),
        ("1. Yes", "2. No"),
        (">50K", "<=50K"),
    ],
)
def test_the_event_is_right_even_where_it_is_the_commoner_label(event, other):
    frame = patients(prevalence=0.7).assign(sick=lambda frame: frame["sick"].map({1: event, 0: other}))
    assert f"with {event} as the positive class" in " ".join(fit(frame).result["notes"])


def test_labels_that_do_not_say_which_is_the_event_are_asked_about():
    frame = patients(prevalence=0.7).assign(sick=lambda frame: frame["sick"].map({1: "verstorben", 0: "lebend"}))
    with pytest.raises(ef.InputError, match=r'(?s)positive = "lebend".*positive = "verstorben"'):
        fit(frame)
    coded = frame.replace({"verstorben": "PS", "lebend": "WS"})
    assert "with WS as the positive class" in " ".join(fit(coded).result["notes"])
    with pytest.raises(ef.InputError, match="which is the event"):
        fit(coded, metric="sensitivity")


@pytest.mark.parametrize(("values", "code"), [((0, 1), 9), ((1, 2), 99), ((1, 2, 3), -1), (range(40, 90), 999)])
def test_a_likely_code_for_unknown_is_asked_about(values, code):
    frame = patients().assign(sick=np.random.default_rng(0).choice(values, 240))
    frame.loc[:11, "sick"] = code
    with pytest.raises(ef.InputError, match=rf'(?s)missing = {{"sick" = \["{code}"\]}}.*not_missing = \["{code}"\]'):
        fit(frame)
    assert fit(frame, keys={"missing": {"sick": code}}).result["data"]["rows"] == 228
    assert fit(frame, keys={"not_missing": [code]}).result["data"]["rows"] == 240


def test_a_few_codes_are_classes_and_every_metric_is_scikit_learns():
    def staged(seed):
        frame = patients(400, seed)
        return frame.assign(
            sick=np.array([10, 21, 31, 60])[np.digitize(frame["age"] + frame["noise"] / 2, [-1, 0, 1.3])]
        )

    test = staged(1)
    found = fit(staged(0).drop(columns="noise"), test_data=test)
    truth, risks, called = test["sick"], found.model.predict_proba(test).to_numpy(), found.model.predict(test)
    one_hot, confusions = pd.get_dummies(truth), metrics.multilabel_confusion_matrix(truth, called)
    assert found.result["test"] == pytest.approx(
        {
            "ppv": metrics.precision_score(truth, called, average="macro", zero_division=np.nan),
            "npv": np.mean(confusions[:, 0, 0] / confusions[:, :, 0].sum(axis=1)),
            "auc": metrics.roc_auc_score(truth, risks, multi_class="ovr"),
            "pr_auc": metrics.average_precision_score(one_hot, risks),
            "brier": metrics.brier_score_loss(truth, risks),
            "log_loss": metrics.log_loss(truth, risks),
            "accuracy": metrics.accuracy_score(truth, called),
            "sensitivity": metrics.recall_score(truth, called, average="macro"),
            "specificity": np.mean(confusions[:, 0, 0] / confusions[:, 0].sum(axis=1)),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, called),
            "f1": metrics.f1_score(truth, called, average="macro"),
        }
    )


def test_a_series_finalists_meet_other_folds_and_its_model_has_seen_the_newest_steps():
    from evoflock.api.assembly.prepare import prepare
    from evoflock.api.spec import collect

    frame = pd.DataFrame({"step": range(200), "y": np.random.default_rng(0).normal(size=200)})
    frame.loc[150:, "y"] += 5
    settings = {"model": "cnn-lstm", "data": frame, "time": "step", "budget": 1, "training": {"epochs": 2}}
    problem = prepare(collect(None, settings)).plan.objective.problem
    assert not {len(fold.train) for fold in problem.splits("search")} & {len(f.train) for f in problem.splits("fresh")}
    for encoder in run(**settings, preset="paper").model.members[0].encoders:
        assert encoder.centre[0] == pytest.approx(frame["y"][:160].mean())
    data = prepare(collect(None, settings)).plan.objective.problem.data
    for encoder in run(**settings).model.members[0].encoders:
        assert encoder.centre == pytest.approx(data.encoder(np.arange(data.reach, 160), encoder.window).centre)


def test_labels_that_differ_in_case_are_asked_about_where_the_values_show_that_it_matters():
    random = np.random.default_rng(0)
    frame = patients().assign(
        gene=random.choice(["AA", "Aa", "aa"], 240), smokes=random.choice(["No", "no", "Yes"], 240)
    )
    with pytest.raises(ef.InputError, match=r'(?s)"gene".*match_case = true.*match_case = false'):
        fit(frame)
    assert fit(frame, drop="gene").model.reader.levels["smokes"] == ["no", "yes"]


def test_a_perfect_score_has_the_exact_interval_of_its_cases():
    frame = patients().assign(marker=lambda frame: 9 * frame["sick"] + frame["noise"])
    result = fit(frame, features="marker", training={"folds": 2, "epochs": 30}).result
    assert result["test"]["sensitivity"] == 1
    exact = stats.binomtest(19, 19).proportion_ci()
    assert result["test_interval"]["sensitivity"] == pytest.approx([exact.low, exact.high])
