import tomllib

import numpy as np
import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st

from evoflock import Choice, Float, InputError, Int, Vector
from evoflock.search.space.named import Named

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)
options = st.lists(
    st.none() | st.booleans() | st.integers(2, 9) | st.text("ab\"'é ", max_size=3), min_size=1, max_size=4
)


@st.composite
def spaces(draw):
    parameters = {}
    for name in draw(st.lists(st.text("abcxyz_. ", min_size=1, max_size=3), min_size=1, max_size=5, unique=True)):
        parents = [key for key, parameter in parameters.items() if not isinstance(parameter, Float)]
        when = None
        if parents and draw(st.booleans()):
            parent = draw(st.sampled_from(parents))
            when = {parent: draw(st.sampled_from(parameters[parent].options))}
        low, span, log = draw(st.integers(1, 50)), draw(st.integers(0, 20)), draw(st.booleans())
        ranges = [Float(low / 7, (low + span) / 7, log=log, when=when), Int(low, low + span, log=log, when=when)]
        parameters[name] = draw(st.sampled_from([*ranges, Choice(draw(options), when=when)]))
    return parameters


def some_genes(space):
    return np.r_[[space.low, space.high], np.random.default_rng(0).random((20, space.size))]


@seeded
@given(spaces())
def test_a_point_is_in_range_and_holds_exactly_the_parameters_in_use(parameters):
    space = Named(parameters)
    for point in space.decode(some_genes(space)):
        for name, parameter in parameters.items():
            in_use = all(key in point and point[key] in allowed for key, allowed in (parameter.when or {}).items())
            assert (name in point) == in_use
            if in_use and isinstance(parameter, Float):
                assert parameter.low <= point[name] <= parameter.high
            elif in_use:
                assert point[name] in parameter.options


@seeded
@given(spaces())
def test_encoding_a_point_gives_genes_that_decode_to_it(parameters):
    space = Named(parameters)
    points = space.decode(genes := some_genes(space))
    assert space.decode(space.encode(points, like=genes[::-1])) == [pytest.approx(point) for point in points]


@seeded
@given(spaces())
def test_a_space_is_the_same_after_a_trip_through_toml_in_any_order(parameters):
    space = Named(parameters)
    again = Named(tomllib.loads(tomli_w.dumps(dict(reversed(space.to_spec().items())))))
    assert repr(again.decode(some_genes(again))) == repr(space.decode(some_genes(space)))


def test_whole_numbers_are_drawn_evenly_with_their_ends():
    assert np.bincount(Int(0, 3).decode(np.linspace(0, 1, 4000))).tolist() == [1000] * 4


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({}, "space is empty"),
        ({"x": {"low": 2, "high": 1}}, "space.x: The range is empty"),
        ({"x": {"low": 0, "high": 1.0, "log": True}}, "must start above 0"),
        ({"x": {"low": 0, "hihg": 1}}, 'Did you mean "high"'),
        ({"x": {"low": 0, "high": float("inf")}}, "finite"),
        ({"x": []}, "at least one option"),
        ({"x": (1, 9)}, r"ef.Int\(1, 9\) for a range, ef.Choice\(\(1, 9\)\) to choose"),
        ({"x": {"options": [1], "when": {"y": 1}}}, "no choice or integer"),
        ({"y": [2, 3], "x": {"options": [1], "when": {"y": 1}}}, "never is"),
        ({"x": {"options": [1], "when": {"x": 1}}}, "form a circle"),
    ],
)
def test_a_bad_space_is_refused_with_its_cause(table, message):
    with pytest.raises(InputError, match=message):
        Named(table)


@pytest.mark.parametrize("arguments", [(0, 0, 1), (10**9, 0, 1), (2, 1, 1), (2, [0, 0, 0], 1)])
def test_a_bad_vector_is_refused(arguments):
    with pytest.raises(InputError):
        Vector(*arguments)
