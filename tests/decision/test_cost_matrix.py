import pandas as pd
import pytest

from oddsmith.decision.cost_matrix import read_cost_matrix
from oddsmith.errors import InputError

CLASSES_BY_CODE = ["good", "bad"]  # the positive class is last, though it sorts first
EXPECTED = [[0, 1], [5, 0]]


@pytest.mark.parametrize(
    "costs",
    [
        {"bad": {"good": 5}, "GOOD": {"bad": 1, "good": 0}},
        [[0, 5], [1, 0]],
        pd.DataFrame([[0, 5], [1, 0]], index=["bad", "good"], columns=["bad", "good"]),
        pd.DataFrame({"truth": ["bad", "good"], "good": [5, 0], "bad": [0, 1]}),
    ],
)
def test_reads_mappings_arrays_and_frames(costs):
    assert read_cost_matrix(costs, CLASSES_BY_CODE)[0].tolist() == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        "truth,bad,good\nbad,0,5\ngood,1,0\n",
        ",good,bad\ngood,,1\nbad,5,\n",
        "\ufefftruth;Bad;Good\r\nGood ;1,00 €;0\r\nBad;0;5,00 €\r\n",
    ],
)
def test_reads_csv_dialects(tmp_path, text):
    (path := tmp_path / "costs.csv").write_text(text, encoding="utf-8")
    assert read_cost_matrix(path, CLASSES_BY_CODE)[0].tolist() == EXPECTED


@pytest.mark.parametrize("corner", ["", "truth"])
def test_reads_numeric_class_labels(tmp_path, corner):
    (path := tmp_path / "costs.csv").write_text(f"{corner},1,2,3\n1,0,1,2\n2,3,0,4\n3,5,6,0\n")
    assert read_cost_matrix(path, [1, 2, 3])[0].tolist() == [[0, 1, 2], [3, 0, 4], [5, 6, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("truth,bad,good\nbad,0,5\n", "no row for the class 'good'"),
        ("truth,bad\nbad,0\ngood,1\n", "no cost for predicting 'good' when the truth is 'bad'"),
        ("truth,bad,god\nbad,0,5\ngood,1,0\n", "no cost for predicting 'good'"),
        ("truth,bad,good\nbad,0,5\nbad,0,6\ngood,1,0\n", "more than one row for 'bad'"),
        ("truth,bad,good\nbad,0,-5\ngood,1,0\n", "is -5; a cost must be"),
        ("truth,bad,good\nbad,0,high\ngood,1,0\n", "high"),
    ],
)
def test_invalid_table_raises(tmp_path, text, message):
    (path := tmp_path / "costs.csv").write_text(text)
    with pytest.raises(InputError, match=message) as error:
        read_cost_matrix(path, CLASSES_BY_CODE)
    assert "costs.csv" in str(error.value)


def test_further_columns_are_actions(tmp_path):
    (path := tmp_path / "costs.csv").write_text("truth,review,bad,good\nbad,2,0,5\ngood,0.5,1,0\n")
    frame = pd.read_csv(path)
    for costs in (path, frame, frame.set_index("truth")):
        matrix, actions = read_cost_matrix(costs, CLASSES_BY_CODE)
        assert (matrix.tolist(), actions) == (EXPECTED, {"review": [0.5, 2]})


def test_classes_may_differ_only_in_case():
    costs = {"aa": {"AA": 2, "Aa": 1}, "AA": {"Aa": 3, "aa": 4}, "Aa": {"AA": 5, "aa": 6}}
    matrix, _ = read_cost_matrix(costs, ["AA", "Aa", "aa"])
    assert matrix.tolist() == [[0, 3, 4], [5, 0, 6], [2, 1, 0]]
