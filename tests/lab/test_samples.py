import numpy as np
import pytest

from oddsmith.errors import InputError
from oddsmith.lab import open_sample, real_tumours


def test_columns_are_encoded_as_numbers(user_sample, markup_names):
    column, label = markup_names
    assert list(user_sample.columns) == [
        "income",
        column,
        "home = mortgage",
        "home = own",
        "home = rent",
    ]
    assert user_sample.classes == [label, "No"]
    assert user_sample.notes == ["Not offered here: 'loan_id'."]
    assert user_sample.default_columns == [column, "income"]


def test_dates_become_years_and_two_levels_one_indicator():
    days = ["2020-01-01", "2021-07-02"] * 5
    table = {"day": days, "sex": ["f", "M", "m", "F", ""] * 2, "same": [1] * 10, "y": [0, 1] * 5}
    sample = open_sample(table, "y")
    assert list(sample.columns) == ["day (year)", "sex = M"]
    assert np.unique(sample.columns["day (year)"]) == pytest.approx([2020, 2021.5], abs=0.01)
    assert np.isnan(sample.columns["sex = M"]).sum() == 2


def test_split_is_standardised_on_training_rows():
    split = real_tumours().split(["worst radius"], ["malignant"])
    assert (len(split.y), len(split.y_test), split.y.sum() + split.y_test.sum()) == (455, 114, 212)
    assert (split.X.mean(), split.X.std()) == pytest.approx((0, 1))
    assert split.X_test.mean() != pytest.approx(0, abs=1e-3)


def test_split_notes_report_sampling_and_missing_values(user_sample):
    missing_count = np.isnan(user_sample.columns["income"][:1000]).sum()
    split = user_sample.split(["income"], ["No"], rows=1000)
    assert len(split.y) + len(split.y_test) == 1000 - missing_count
    assert split.notes[:2] == [
        "This is a random sample: 1,000 of the 1,500 rows.",
        f"Rows left out for a missing value: {missing_count}.",
    ]
    imputed = user_sample.split(None, ["No"])
    assert np.isfinite(imputed.X).all()
    assert "Missing values count as the column mean" in imputed.notes[0]


def test_table_sorted_by_label_is_sampled_uniformly():
    rows = np.arange(50_000)
    sample = open_sample({"size": rows / 7, "y": rows >= 40_000}, "y")
    assert (len(sample.y), sample.table_row_count) == (20_000, 50_000)
    assert np.mean(sample.y[:1000] == 0) == pytest.approx(0.2, abs=0.04)


def test_small_table_has_no_holdout():
    split = open_sample({"x": [0.5, 1, 2, 3], "y": list("aabb")}, "y").split(["x"], ["b"])
    assert len(split.y) == 4
    assert "too few to hold any out" in split.notes[0]


def test_invalid_names_raise_input_error(user_sample):
    with pytest.raises(InputError, match="Did you mean 'income'"):
        user_sample.split(["incme"], ["No"])
    with pytest.raises(InputError, match="no class 'Maybe'"):
        user_sample.split(["income"], ["Maybe"])
    with pytest.raises(InputError, match="no column that the lab can plot"):
        open_sample({"same": [1] * 4, "y": [0, 1] * 2}, "y")
