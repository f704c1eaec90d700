import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import oddsmith
from oddsmith import InputError

Y = np.array([0, 1, 0, 1, 0, 0])
P = np.array([0.1, 0.5, 0.5, 0.9, 0.2, 0.3])
CONFUSION = [[3, 1], [0, 2]]
THREE = np.array([[0.7, 0.2, 0.1], [0.1, 0.6, 0.3], [0.2, 0.2, 0.6], [0.5, 0.4, 0.1]])


@pytest.mark.parametrize("pair", [(0, 1), (False, True), (-1, 1), (0.0, 1.0), ("No", "Yes")])
@pytest.mark.parametrize("kind", [list, np.array, pd.Series, pl.Series, pd.Categorical])
def test_boolean_like_labels_imply_positive_class(pair, kind):
    result = oddsmith.evaluate(kind([pair[code] for code in Y]), P)
    assert (result.classes, result.positive) == (list(pair), pair[1])
    assert result.confusion.tolist() == CONFUSION
    assert result.metrics["auc"].value == 0.9375


@pytest.mark.parametrize("probabilities", [P, P[:, None], np.column_stack([P, 1 - P])])
def test_positive_label_may_sort_first(probabilities):
    result = oddsmith.evaluate(np.where(Y, "bad", "good"), probabilities, positive="bad")
    assert result.metrics["recall"].value == 1
    assert result.metrics["auc"].value == 0.9375
    assert result.confusion.tolist() == [[2, 0], [1, 3]]


def test_single_column_needs_positive_for_other_labels():
    with pytest.raises(InputError, match="positive=2"):
        oddsmith.evaluate(2 - Y, P)
    result = oddsmith.evaluate(2 - Y, np.column_stack([P, 1 - P]))
    assert (result.positive, result.metrics["auc"].value) == (1, 0.9375)


def test_batch_without_positives_has_undefined_auc():
    result = oddsmith.evaluate([0, 0, 0], [0.1, 0.2, 0.7])
    assert result.confusion.tolist() == [[2, 1], [0, 0]]
    assert result.as_dict()["metrics"]["auc"]["reason"] == "no row is positive"


def test_columns_map_to_sorted_or_named_classes():
    y = ["10", "2", "9", "10"]
    assert oddsmith.evaluate(y, THREE).metrics["accuracy"].value == 1
    named = pd.DataFrame(THREE[:, ::-1], columns=["9", "2", "10"])
    assert oddsmith.evaluate(y, named).metrics["accuracy"].value == 1
    lacking = oddsmith.evaluate(list("abaa"), THREE, classes=list("abc"))
    assert lacking.per_class["c"]["recall"].value is None
    assert lacking.per_class["a"]["recall"].value == pytest.approx(2 / 3)


def test_positive_selects_one_vs_rest():
    result = oddsmith.evaluate(list("abca"), THREE, positive="b", threshold=0.4)
    assert (result.positive, result.metrics["precision"].value) == ("b", 0.5)


def test_costs_set_the_threshold_and_are_reported():
    result = oddsmith.evaluate(Y, P, miss_cost=5)
    assert result.threshold == 1 / 6
    assert result.metrics["cost"].value == pytest.approx(3 / 6)


def test_tuned_metrics_are_cross_fitted():
    rng = np.random.default_rng(0)
    p = rng.random(300)
    y = rng.random(300) < p
    result = oddsmith.evaluate(y, p, min_recall=1)
    assert (p[y] >= result.threshold).all()
    assert result.metrics["recall"].value < 1


def test_as_dict_is_strict_json():
    result = oddsmith.evaluate(
        pd.Series(Y, name="churn"), P, weight=[0, 1, 2, 3, 4, 5], threshold=1
    )
    summary = json.loads(json.dumps(result.as_dict(), allow_nan=False))
    assert (summary["target"], summary["rows"], summary["threshold"]) == ("churn", 5, 1)
    assert summary["metrics"]["precision"]["value"] is None
    assert "imprecise" in summary["warnings"][0]


@pytest.mark.parametrize(
    ("y", "probabilities", "options", "message"),
    [
        (Y, P * 2, {}, "between 0 and 1, but row 3 has 1.8"),
        (Y, P - 0.2, {}, "row 0"),
        (Y, np.where(Y, np.nan, P), {}, "row 1 has nan"),
        (Y, list("abcdef"), {}, "only numbers"),
        (Y, P[:5], {}, "6 rows but probabilities has 5"),
        ([], [], {}, "one value for each row"),
        (Y, np.column_stack([P, P]), {}, "add up to"),
        ([0, 1, np.nan], P[:3], {}, "missing label in row 2"),
        (["a", np.nan, "b"], P[:3], {}, "missing label in row 1"),
        (pd.array(["a", None, "b"]), P[:3], {}, "missing label in row 1"),
        ([1, "a"], P[:2], {"positive": 1}, "all text or all numbers"),
        (["yes", "YES", "no"], P[:3], {}, "for 2 classes, but y holds 3"),
        (Y, P, {"positive": 2}, "not one of the classes"),
        (list("abcd"), THREE, {"classes": list("abc")}, "y holds 'd'"),
        (list("abca"), THREE, {"threshold": 0.2}, "needs two classes"),
        (Y, P, {"weight": -P}, "not negative"),
        (Y, P, {"weight": 0 * P}, "Every weight is 0"),
        (Y, P, {"group": [1, 2]}, "group has 2"),
    ],
)
def test_invalid_input_raises(y, probabilities, options, message):
    with pytest.raises(InputError, match=message):
        oddsmith.evaluate(y, probabilities, **options)


def test_abstaining_rule_is_described_for_decided_rows():
    probabilities = [[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8], [0.4, 0.3, 0.3]]
    result = oddsmith.evaluate([0, 1, 2, 1] * 30, probabilities * 30, min_confidence=0.5)
    for text in (str(result), result.html()):
        assert "Each decided row gets the likeliest class." in text
