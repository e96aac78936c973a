"""Charts put marks where their axes say, whatever the values."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evoflock.report.axis import Axis, Scale
from evoflock.report.chart import ORANGE, Chart
from evoflock.report.effects import binned, main_effects
from evoflock.report.markup import number


def drawn(chart):
    """The places of the orange mark, and each label's place."""
    svg = ElementTree.fromstring(chart.svg())
    paths = [path.get("d") for path in svg.iter("path") if path.get("stroke") == ORANGE]
    places = [(float(x), float(y)) for x, y in re.findall(r"[ML]([\d.]+) ([\d.]+)", "".join(paths))]
    return places, {text.text: (float(text.get("x")), float(text.get("y"))) for text in svg.iter("text")}


def test_a_point_lies_at_the_ticks_that_name_it():
    chart = Chart("x", Axis("y", log=True)).points([200, 700], [1e-3, 10]).points(400, 0.1, colour=ORANGE)
    [(x, y)], labels = drawn(chart)
    assert x == pytest.approx(labels["400"][0], abs=0.1)
    assert y == pytest.approx(labels["0.1"][1] - 4, abs=0.1)
    assert labels["10"][1] < labels["0.1"][1] < labels["0.001"][1]


@pytest.mark.filterwarnings("error")
@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.floats(), st.floats()), max_size=5), st.sampled_from([None, True, False]), st.booleans())
def test_any_values_stay_inside_the_chart(points, log, whole):
    x, y = np.reshape(points, (-1, 2)).T
    chart = Chart(Axis("x", whole=whole), Axis("y", log=log)).points(x, y, colour=ORANGE).line(x, y, band=(y, y))
    places, _ = drawn(chart)
    assert bool(places) == (np.isfinite(x) & np.isfinite(y)).any()
    assert all(0 <= across <= chart.width and 0 <= down <= chart.height for across, down in places)
    assert not re.search("nan|inf", chart.svg())


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("ends", [(1, 9), (0.99991, 0.99997), (1e-4, 0.03), (8, 128), (1e-30, 1e5), (3e9, 3.1e9)])
def test_ticks_are_several_and_say_their_value(ends, log):
    ticks = Scale(Axis(log=log), np.array(ends, float)).ticks(4)
    assert 2 <= len(ticks) <= 8
    assert [float(label.replace(",", "")) for _, label in ticks] == pytest.approx(
        [v for v, _ in ticks], rel=1e-9, abs=0
    )


def test_a_million_points_make_a_small_chart():
    x = np.arange(1_000_000)
    assert len(Chart("x", "y").line(x, np.sin(x)).points(x, np.sqrt(x)).svg()) < 60_000


def test_numbers_read_well():
    shown = [number(value) for value in (12345, 12345.6, 0.123456, -0.0, 1.5e-9, None, np.nan, True, [1, 0.5])]
    assert shown == ["12,345", "12,346", "0.1235", "0", "1.5e-09", "n/a", "n/a", "True", "[1, 0.5]"]


def test_main_effects_match_the_known_shares_of_variance():
    a, b, c = np.random.default_rng(0).uniform(size=(3, 3000))
    shares = main_effects([binned(each) for each in (a, b, c)], 2 * a + b)
    assert shares == pytest.approx([0.8, 0.2, 0], abs=0.03)


def test_noise_has_no_important_parameter():
    *parameters, noise = np.random.default_rng(0).uniform(size=(9, 300))
    assert main_effects([binned(each) for each in parameters], noise).sum() < 0.08


def test_a_parameter_gets_no_credit_for_narrowing_with_another_or_for_being_in_use():
    random, reach = np.random.default_rng(0), np.geomspace(1, 0.05, 1000)
    matters, follows, child = random.uniform(-1, 1, (3, 1000)) * reach
    parent = random.integers(2, size=1000)
    levels = [binned(matters), parent, binned(follows), binned(np.where(parent, child, np.nan))]
    shares = main_effects(levels, np.abs(matters) + 0.2 * parent)
    assert shares[:2].min() > 0.2
    assert shares[2:].max() < 0.02
