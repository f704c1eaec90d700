import pickle

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit, logit

from oddsmith import InputError, OddsmithWarning, infer
from tests.inference.helpers import infer_with_warning


@pytest.fixture(scope="module")
def result(visits):
    return infer(visits, formula="y ~ C(ward) * age + ns(np.log(dose), df=3)")


def predict_with_warning(result, table):
    with pytest.warns(OddsmithWarning) as caught:
        predictions = result.predict(table)
    return predictions, caught.pop(OddsmithWarning).message.args[0]


def test_prediction_does_not_depend_on_other_rows(result, visits):
    expected = result.predict(visits)
    actual = pickle.loads(pickle.dumps(result)).predict(visits[["dose", "age", "ward"]][7:8])
    assert actual == {name: approx(values[7:8]) for name, values in expected.items()}


@pytest.mark.parametrize("target", ["y", "grade"])
def test_interval_of_saturated_model_is_wald_interval_of_proportion(target, visits):
    predictions = infer(visits, formula=f"{target} ~ ward").predict({"ward": ["b"]})
    events = visits[target][visits.ward == "b"] == 1
    error = 1 / np.sqrt(len(events) * events.var(ddof=0))
    expected = expit(logit(events.mean()) + np.array([0, -1.959963985, 1.959963985]) * error)
    suffix = "" if target == "y" else "_1"
    actual = [predictions[name + suffix][0] for name in ("probability", "low", "high")]
    assert actual == approx(expected)


def test_natural_spline_extrapolates_linearly_with_warning(result):
    table = {"ward": ["a"] * 6, "age": [50] * 6, "dose": np.exp([-9, -8, -7, 7, 8, 9])}
    predictions, diagnostic = predict_with_warning(result, table)
    assert np.diff(logit(predictions["probability"]).reshape(2, 3), 2) == approx(0, abs=1e-9)
    assert (diagnostic.code, diagnostic.column) == ("prediction_extrapolates", "dose")


def test_row_with_missing_value_has_no_prediction(result):
    table = {"ward": ["a", None, "b"], "age": [50, 50, None], "dose": [1, 1, 1]}
    predictions, diagnostic = predict_with_warning(result, table)
    assert np.isnan(predictions["high"]).tolist() == [False, True, True]
    assert diagnostic.values == {"row_count": 2, "missing_counts": {"ward": 1, "age": 1}}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"ward": ["a", "d"]}, r"'C\(ward\)' has no coefficient for the level 'd' in row 2"),
        ({"dose": [1, -1]}, r"'ns\(np.log\(dose\), df=3\)' is not a finite number in row 2"),
        ({"dose": None}, "dose"),
    ],
)
def test_invalid_row_is_rejected(changes, message, result):
    table = {"ward": ["a", "b"], "age": [50, 50], "dose": [1, 1]} | changes
    with pytest.raises(InputError, match=message):
        result.predict({name: values for name, values in table.items() if values})


def test_predictions_are_written_with_kept_columns(result, visits, tmp_path):
    result.write_predictions(visits, tmp_path / "risks.parquet", keep="clinic")
    expected = visits[["clinic"]].assign(**result.predict(visits))
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "risks.parquet"), expected)


def test_covariance_diagonal_matches_errors_under_firth_with_sandwich(visits):
    table = visits.assign(y=visits.y | (visits.ward == "c"))
    result, _ = infer_with_warning("separation", table, formula="y ~ ward + age", robust=True)
    assert np.sqrt(result.covariance.diagonal()) == approx(result.table["se"])
    assert np.linalg.eigvalsh(result.covariance).min() > 0
