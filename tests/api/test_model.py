import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.special import logit
from sklearn.metrics import roc_auc_score

import oddsmith
from oddsmith import InputError, OddsmithWarning


@pytest.fixture(scope="module")
def model(loans):
    return oddsmith.fit(loans(), "default", miss_cost=5)


def test_all_table_types_give_equal_probabilities(model, loans, tmp_path):
    table = loans(50, seed=1)
    table.to_csv(tmp_path / "new.csv", index=False)
    table.to_parquet(tmp_path / "new.parquet")
    shuffled = table[table.columns[::-1]].assign(extra=1).rename(columns=str.upper)
    variants = table.to_dict("list"), pl.from_pandas(table), pa.table(table), shuffled
    for variant in (*variants, tmp_path / "new.csv", tmp_path / "*.parquet"):
        np.testing.assert_array_equal(model.predict_proba(variant), model.predict_proba(table))


def test_warnings_are_attributed_to_caller(model, loans, tmp_path):
    drifted = loans(50).assign(income=np.nan)
    with pytest.warns(OddsmithWarning) as caught:
        model.predict_proba(drifted)
        model.write_predictions(drifted, tmp_path / "scored.csv")
    assert [warning.filename for warning in caught] == [__file__] * 2


@pytest.mark.allow_warnings("target_leakage")
def test_summary_distinguishes_thresholds_near_one():
    x = np.arange(4000) % 4 == 0
    noise = np.random.default_rng(0).normal(size=4000)
    lines = str(oddsmith.fit({"x": x + noise / 100, "y": x}, "y")).splitlines()
    thresholds = [float(line.split()[1]) for line in lines if line.startswith("  at ")]
    assert thresholds and len(set(thresholds)) == len(thresholds) and max(thresholds) < 1


def test_threshold_is_inclusive(model, loans):
    table = loans(50)
    probabilities = model.predict_proba(table)[:, 1]
    assert ((model.predict(table) == "Yes") == (probabilities >= 1 / 6)).all()
    assert model.predict(table, threshold=probabilities[3])[3] == "Yes"
    assert model.predict(table, threshold=np.nextafter(probabilities[3], 1))[3] == "No"


def test_probability_columns_follow_sorted_classes(loans):
    table = loans().replace({"default": {"Yes": "bad", "No": "good"}})
    model = oddsmith.fit(table, "default")
    assert model.classes == ["bad", "good"]
    assert roc_auc_score(table["default"] == "bad", model.predict_proba(table)[:, 0]) > 0.75


def test_evaluate_uses_saved_rule(model, loans):
    table = loans(300, seed=2)
    y_true, y_pred = table["default"] == "Yes", model.predict(table) == "Yes"
    cost = (5 * (y_true & ~y_pred) + (~y_true & y_pred)).mean()
    assert model.evaluate(table).metrics["cost"].value == pytest.approx(cost)


def test_contributions_sum_to_log_odds(model, loans):
    table = loans(50)
    total = sum(model.contributions(table).values())
    np.testing.assert_allclose(total, logit(model.predict_proba(table)[:, 1]), atol=1e-12)


def test_reasons_name_column_and_value(model):
    reasons = model.reasons({"income": [36_000], "debt": [0.97], "home": ["own"]}, count=2)
    assert reasons.shape == (1, 2)
    assert "debt" in reasons[0, 0] and "0.97" in reasons[0, 0]


def test_absent_column_is_named(model, loans):
    with pytest.raises(InputError, match="'debt'"):
        model.predict(loans().drop(columns="debt"))


@pytest.mark.parametrize(
    ("column", "change"), [("income", np.nan), ("income", 4e7), ("home", "boat"), ("debt", "lots")]
)
def test_drifted_column_is_named(model, loans, column, change):
    with pytest.warns(OddsmithWarning, match=column):
        model.predict(loans().assign(**{column: change}))


@pytest.mark.filterwarnings("error")
def test_rows_from_training_distribution_raise_no_warning(model, loans):
    assert len(model.predict(loans(200, seed=5))) == 200


def test_written_predictions_keep_order_and_precision(model, loans, tmp_path):
    table = loans(50)
    model.write_predictions(table, tmp_path / "written.csv", keep="loan_id", reasons=1)
    written = pd.read_csv(tmp_path / "written.csv", converters={"probability": float})
    assert list(written) == ["loan_id", "prediction", "probability", "reason_1"]
    assert (written["loan_id"] == table["loan_id"]).all()
    assert (written["probability"] == model.predict_proba(table)[:, 1]).all()


def test_model_is_picklable(model, loans):
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.predict_proba(loans()), model.predict_proba(loans()))


@pytest.mark.parametrize("method", ["predict", "evaluate", "write_predictions"])
@pytest.mark.parametrize("keyword", ["seed", "positive", "read_options"])
def test_keyword_without_effect_is_rejected(model, loans, method, keyword):
    with pytest.raises(TypeError, match=f"Unexpected keyword argument '{keyword}'"):
        getattr(model, method)(loans(), **{keyword: 1})


def test_single_row_is_written(model, loans, tmp_path):
    model.write_predictions(loans()[:1], tmp_path / "scored.parquet")
    expected = model.predict_proba(loans()[:1])[:, 1].tolist()
    assert pd.read_parquet(tmp_path / "scored.parquet")["probability"].tolist() == expected
