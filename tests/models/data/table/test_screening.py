"""What a table is asked about and what it is not: people, second files, events, codes and giveaways."""

import numpy as np
import pandas as pd
import pytest

from evoflock.models.data.table.events import are_bare_codes, event_of
from evoflock.models.data.table.table import Table
from evoflock.search.errors import InputError, Question
from tests.support import patients

ROWS = 400


@pytest.fixture
def random():
    return np.random.default_rng(0)


def table(frame, **keys):
    return Table.read({"path": frame, "target": "sick"} | keys, "", 0)


def answers(frame, **keys):
    """The settings that a question offers, each of which must settle it."""
    with pytest.raises(Question) as asked:
        table(frame, **keys)
    offered = [answer.settings for answer in asked.value.answers]
    for settings in offered:
        table(frame, **keys | settings)
    return offered


def real_features(random):
    age, day = np.sort(random.integers(20, 90, ROWS)), np.arange(ROWS) // 5 + 1
    kind = np.sort(random.integers(30, size=ROWS))
    names, effect = np.array([f"K{100 + 7 * each}" for each in kind]), random.normal(size=30)[kind]
    return {
        "age": {"zq": age, "band": age // 10, "sick": age / 10},
        "day": {"zq": day, "weekday": day % 7, "sick": 2 * (day % 7 > 4)},
        "procedure": {"zq": names, "sick": effect},
        "procedure and tariff": {"zq": names, "tariff": 10 * random.integers(900, size=30)[kind], "sick": effect},
        "drug and class": {"zq": names, "class": np.array([*"abcde"])[kind % 5], "sick": effect},
    }


@pytest.mark.parametrize("kind", real_features(np.random.default_rng(0)))
def test_a_feature_that_the_file_is_sorted_by_stays_a_feature(kind, random):
    frame = patients(ROWS).assign(**real_features(random)[kind])
    data = table(frame.assign(sick=frame["sick"] + 0.7 * random.normal(size=ROWS)))
    assert (data.group, data.left_out) == (None, {})


def test_an_age_among_a_few_answers_is_no_person(random):
    age = random.integers(18, 85, 1300)
    frame = pd.DataFrame({"age": age, "retired": age > 64, "smokes": random.integers(2, size=1300)})
    assert table(frame.assign(sick=random.random(1300) < (age / 90) ** 4)).group is None


def test_large_measurements_and_years_in_a_small_table_are_no_identifiers(random):
    large = {"platelets": random.integers(150_000, 450_000, 60), "cost": random.integers(10**5, 10**6, 60)}
    assert table(patients(60).assign(**large, year=1960 + random.permutation(60))).left_out == {}


def people(who, labels, random):
    """Each has an age, and a level of their own in a marker and in the target."""
    marker, sick = random.normal(size=(2, who.max() + 1))[:, who] + random.normal(0, 0.5, (2, len(who)))
    age = random.integers(30, 80, who.max() + 1)[who]
    return pd.DataFrame({"zq": np.asarray(labels)[who], "age": age, "marker": marker, "sick": sick})


def cohorts(random):
    sizes = np.r_[150, random.lognormal(0.8, 1, 59).astype(int) + 1]
    growth = people(np.repeat(np.arange(18), 10), 308 + 3 * np.arange(18), random).assign(day=np.arange(180) % 10)
    growth = growth.assign(sick=growth["sick"] + growth["day"]).drop(columns=["age", "marker"])
    few = people(np.repeat(np.arange(9), 50), random.integers(4e9, 7e9, 9), random)
    return {
        "a few with many rows": few,
        "skewed": people(np.repeat(np.arange(60), sizes), [f"X{each:x}" for each in range(4000, 4060)], random),
        "uneven": people(random.integers(20, size=1000), np.arange(20) + 1, random),
        "on a schedule": growth,
        "on a schedule, with gaps": growth[random.random(180) < 0.7],
    }


@pytest.mark.parametrize("kind", cohorts(np.random.default_rng(0)))
def test_people_in_a_shuffled_file_are_asked_about(kind, random):
    assert answers(cohorts(random)[kind].sample(frac=1, random_state=0)) == [{"group": "zq"}, {"keep": ["zq"]}]


def test_a_group_may_be_blank_in_some_rows(random):
    frame = cohorts(random)["skewed"]
    frame.loc[200, "zq"] = None
    assert {"group": "zq"} in answers(frame)
    assert "It is empty in 1 row" in " ".join(table(frame, group="zq").notes)


def test_a_blank_identifier_costs_no_other_test_row():
    training = patients().assign(patient_id=np.r_[np.nan, np.nan, 500:738])
    twins = training[:60].assign(patient_id=np.r_[9000:9059, np.nan])
    assert len(table(training, test_path=twins).test) == 59


@pytest.mark.parametrize("rows_each", [1, 3])
def test_files_that_number_their_own_cases_share_no_people(rows_each, random):
    training = patients().assign(id=random.permutation(240) // rows_each + 1)
    others = patients(90, seed=1).assign(id=random.permutation(90) // rows_each + 1)
    assert len(table(training, test_path=others).test) == 90
    with pytest.raises(InputError, match="in both the training and the test"):
        table(training, test_path=training[:90].assign(noise=0.0))


def test_a_namesake_in_the_test_file_is_another_person():
    names = [f"{first} {last}son" for first in "abcdefghijklmnopqrst" for last in "abcdefghijklmno"]
    others = patients(61, seed=1).assign(called=names[239:])
    assert len(table(patients().assign(called=names[:240]), test_path=others).test) == 61


@pytest.mark.parametrize(
    ("event", "other"),
    [
        ("S", "N"),
        ("J", "N"),
        ("1 - S", "2 - N"),
        ("Died in hospital", "Discharged alive"),
        ("Yes, dead", "No, alive"),
        ("survived: no", "survived: yes"),
        ("alive with disease", "alive without disease"),
        ("unhealthy", "healthy"),
        ("+ve", "-ve"),
        ("90 days", "30 days"),
    ],
)
def test_labels_that_name_the_event(event, other):
    assert event_of([event, other], "y") == event_of([other, event], "y") == event


@pytest.mark.parametrize(
    "labels",
    [
        ("1 - Sim", "2 - Não"),
        ("Stable", "Unstable"),
        ("no change", "improved"),
        ("case closed", "reopened"),
        ("alive, no relapse", "relapse"),
        ("A", "D"),
        ("Ano", "Ne"),
    ],
)
def test_labels_that_leave_the_event_open(labels):
    assert event_of(labels, "y") is None
    assert not are_bare_codes(labels)


@pytest.mark.parametrize(
    ("values", "code"),
    [(["01", "02"], "09"), ([0, 1], "255"), ([0, 1], "77"), ([1, 2], "50"), (np.arange(400, 900) / 10, "999.9")],
)
def test_a_code_for_unknown_is_asked_about_however_it_is_written(values, code, random):
    patients().assign(sick=[code] * 12 + list(random.choice(values, 228))).to_csv("t.csv", index=False)
    unknown, real = answers("t.csv")
    assert (len(table("t.csv", **unknown).frame), len(table("t.csv", **real).frame)) == (228, 240)


def giveaways(random):
    frame = patients(ROWS, prevalence=0.3)
    sick, half, slip = frame["sick"], random.random(ROWS) < 0.5, random.random(ROWS) < 0.03
    cost = sick * random.lognormal(size=ROWS)
    return {
        "a copy with slips": frame.assign(zq=sick ^ slip),
        "a copy of a number with slips": frame.assign(sick=frame["age"], age=0, zq=frame["age"] + 5 * slip),
        "a value of non-events": frame.assign(zq=np.where(half & (sick == 0), "home", "ward")),
        "a flag of some events": frame.assign(zq=sick * half),
        "filled where there is a cost": frame.assign(sick=cost, zq=frame["noise"].where(cost > 0) ** 2),
        "filled where there is a count": frame.assign(sick=sick * (1 + half), zq=frame["noise"].where(sick > 0) ** 2),
    }


@pytest.mark.parametrize("kind", giveaways(np.random.default_rng(0)))
def test_an_imperfect_giveaway_is_asked_about(kind, random):
    assert answers(giveaways(random)[kind]) == [{"drop": ["zq"]}, {"keep": ["zq"]}]


def test_the_parts_of_a_total_give_it_away_though_some_are_blank():
    frame = patients().assign(sick=lambda frame: frame["age"] + frame["dose"].fillna(0))
    assert answers(frame)[0] == {"drop": ["age", "dose"]}


def test_follow_up_time_is_known_where_all_events_come_early(random):
    frame = patients(ROWS, prevalence=0.15)
    days = np.where(frame["sick"], random.exponential(300, ROWS), random.triangular(0, 500, 6000, ROWS))
    assert answers(frame.assign(zq=days.round()))[0] == {"drop": ["zq"]}


@pytest.mark.parametrize("statuses", [[0] + [1] * 15, ["censored", "death", "transplant", "withdrawn"] * 4])
def test_named_follow_up_time_is_known_with_few_censored_or_several_endings(statuses, random):
    frame = patients(144).drop(columns="sick").assign(status=statuses * 9, time=random.exponential(120, 144).round())
    assert answers(frame, target="status")[0] == {"drop": ["time"]}


def test_a_blood_level_that_is_lower_in_one_class_is_no_follow_up_time(random):
    frame = patients(200, prevalence=0.5)
    ferritin = np.where(frame["sick"], 10 + random.gamma(2, 20, 200), random.uniform(30, 200, 200))
    assert not table(frame.assign(ferritin=ferritin.round())).giveaways
