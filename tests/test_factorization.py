import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddsmith import InputError
from oddsmith.factorization import factorize, to_label_array

ELEMENTS = (st.booleans(), st.integers(-1, 1), st.sampled_from("ab"), st.sampled_from([0.5, 2, 9]))


@given(st.one_of(*(st.lists(element, min_size=1) for element in ELEMENTS)), st.booleans())
def test_factorize_matches_numpy_unique(values, as_objects):
    distinct, codes = factorize(np.array(values, object if as_objects else None), "y")
    expected_distinct, expected_codes = np.unique(values, return_inverse=True)
    assert distinct.tolist() == expected_distinct.tolist()
    assert codes.tolist() == expected_codes.tolist()


@pytest.mark.parametrize(
    "values",
    [[0, 1, np.nan], ["a", "b", np.nan], ["a", "b", None], pd.array([True, False, None])],
)
def test_missing_value_is_located(values):
    with pytest.raises(InputError, match="y contains NaN or another missing label in row 2"):
        factorize(to_label_array(values), "y")


def test_mixed_types_are_accepted_only_unsorted():
    values = to_label_array(["b", 1, "b"])
    assert factorize(values, "group", sort=False)[1].tolist() == [0, 1, 0]
    with pytest.raises(InputError, match="'int', 'str'"):
        factorize(values, "y")
