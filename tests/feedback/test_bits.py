import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from feedback.bits import pack, unpack

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
width = st.integers(0, 63)
layouts = st.lists(width | st.lists(width, max_size=4), min_size=1, max_size=5)


@seeded
@given(layouts, st.integers(1, 4), st.integers(0, 2**32))
def test_fields_are_written_as_python_writes_binary_and_read_back(widths, batch, seed):
    rng = np.random.default_rng(seed)
    fields = [rng.integers(2**63, size=(batch, *np.shape(w))) >> (63 - np.array(w, int)) for w in widths]
    bits = pack(fields, widths)
    assert bits.dtype == np.uint8
    flat_widths = np.hstack(widths).astype(int)
    for row, numbers in zip(bits, np.column_stack(fields), strict=True):
        text = "".join(f"{n:0{w}b}" for n, w in zip(numbers, flat_widths, strict=True) if w)
        assert "".join(map(str, row)) == text
    for found, field in zip(unpack(bits, widths), fields, strict=True):
        np.testing.assert_array_equal(found, field, strict=True)


@seeded
@given(layouts, st.integers(0, 2**32))
def test_every_bit_string_has_fields(widths, seed):
    bits = np.random.default_rng(seed).integers(2, size=(3, int(np.hstack(widths).sum())), dtype=np.uint8)
    np.testing.assert_array_equal(pack(unpack(bits, widths), widths), bits)


def test_one_width_serves_all_columns():
    assert pack([np.array([[1, 2]]), np.array([True])], [2, 1]).tolist() == [[0, 1, 1, 0, 1]]


@pytest.mark.parametrize(("number", "width"), [(4, 2), (-1, 8), (1, 0)])
def test_a_number_that_does_not_fit_is_refused(number, width):
    with pytest.raises(ValueError, match="does not fit"):
        pack([np.array([number])], [width])


def test_a_string_of_another_length_is_refused():
    with pytest.raises(ValueError, match="add up to 5 bits, but there are 6"):
        unpack(np.zeros((1, 6), np.uint8), [2, [1, 2]])
