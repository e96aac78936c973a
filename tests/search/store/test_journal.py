import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from evoflock import InputError
from evoflock.search.store.journal import Journal, dumps, loads
from evoflock.search.store.records import Begin, Changing

seeded = settings(derandomize=True, deadline=None, max_examples=40, database=None)
plain = st.recursive(st.none() | st.integers() | st.floats(allow_nan=False) | st.text(), st.lists, max_leaves=4)


@seeded
@given(st.lists(plain, min_size=1, max_size=5), st.floats(0, 1))
def test_a_journal_cut_anywhere_keeps_its_whole_records_and_goes_on(values, share):
    with tempfile.TemporaryDirectory() as folder:
        journal = Journal(Path(folder, "journal"))
        for value in values:
            journal.append(Changing(value))
        journal.close()
        kept = journal.path.read_bytes()[: round(share * journal.path.stat().st_size)]
        journal.path.write_bytes(kept)
        journal.append(Changing("next"))
        journal.close()
        assert [record.names for record in journal.read(Changing)] == [*values[: kept.count(b"\n")], "next"]


@seeded
@given(arrays.arrays(st.sampled_from(["f8", "f4", "i8", "?"]), arrays.array_shapes(min_side=0)))
def test_an_array_comes_back_bit_for_bit(array):
    again = loads(dumps({"array": array.T}))["array"]
    assert (again.dtype, again.shape, again.tobytes()) == (array.dtype, array.T.shape, array.T.tobytes())


def test_a_damaged_line_in_the_middle_is_named(tmp_path):
    (tmp_path / "journal").write_bytes(b'{"kind":"begin"}\n{"kind":"begin",\n{"kind":"begin"}\n')
    with pytest.raises(InputError, match="Line 2"):
        list(Journal(tmp_path / "journal").read(Begin))
