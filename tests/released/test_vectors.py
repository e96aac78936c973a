"""A resumed vector search of release 0.1 still knows which point each score belongs to."""

import shutil
from pathlib import Path

import pytest

import evoflock as ef

STORED = Path(__file__).parent / "vectors-1"


@pytest.mark.parametrize("name", ["tpe", "cma", "de"])
def test_its_best_point_is_the_one_that_it_had(name):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    before = ef.load(name)
    point, score = before.best_params, before.best_score
    for _ in range(2):
        after = ef.resume(name, quiet=True)
        assert (after.best_params, after.best_score) == (pytest.approx(point), score)
