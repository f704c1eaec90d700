import numpy as np
import pytest

from oddsmith.schema import Frame, LevelCounts, normalize_level
from tests.table_helpers import read_table


@pytest.mark.parametrize(
    "labels",
    [
        ["New York", " new  york ", "NEW\N{NO-BREAK SPACE}YORK"],
        ["K\u00f6ln", "Ko\u0308ln"],
        ["Yes", "y", "TRUE", True],
        ["1", "1.0", "1,0", "+1", 1, 1.0, np.float32(1), np.int8(1)],
        ["2.5", "2.50", "2,5", 2.5],
        ["o'clock", "o\u2019clock"],
    ],
)
def test_equivalent_labels_share_key(labels):
    assert len(set(map(normalize_level, labels))) == 1


def test_distinct_levels_have_distinct_keys():
    levels = ["007", "7", "70", "f", "n", "t", "y", "1", "0", "1,000", "-1", "A+", "A-", "None"]
    assert len(set(map(normalize_level, levels))) == len(levels)


def test_na_values_are_missing_but_none_is_level():
    cells = ["a", "", " ", "NA", "n/a", "?", "NULL", "#N/A", "-", None, float("nan"), "None"]
    assert read_table({"x": cells}, {"x": "category"})["x"] == ["a", *[None] * 10, "none"]


def test_minus_is_level_if_training_column_has_plus():
    trained = read_table({"x": ["+", "-", "+"]})
    assert trained["x"] == ["+", "-", "+"]
    assert read_table({"x": "-"}, trained.kinds, options=trained.fitted_options)["x"] == ["-"]


@pytest.mark.parametrize("training_cells", [("No", "Yes"), (0, 1), (False, True), ("f", "t")])
@pytest.mark.parametrize("new_cells", [("n", "Y"), ("0", "1.0"), (False, True), ("nein", "ja")])
def test_boolean_tokens_map_to_training_levels(training_cells, new_cells):
    trained = read_table({"x": training_cells})
    assert read_table({"x": new_cells}, trained.kinds, options=trained.fitted_options) == trained


def test_three_boolean_like_codes_stay_distinct():
    assert len(set(read_table({"x": list("fnt")})["x"])) == 3


def test_level_counts_are_additive():
    frames = [
        read_table({"x": x}, {"x": "category"}).frame for x in (["a", "B", ""], ["b", "b", "c"])
    ]
    counts = LevelCounts.from_column(frames[0]["x"]) + LevelCounts.from_column(frames[1]["x"])
    assert counts == LevelCounts.from_column(Frame.concat(frames)["x"])
    assert (counts.get_totals(), counts.missing_count) == ({"a": 1, "b": 3, "c": 1}, 1)
    assert counts.get_display_label("b") == "b"
