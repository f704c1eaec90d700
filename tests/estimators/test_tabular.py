import doctest
import inspect

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.inspection import permutation_importance
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import oddsmith
from oddsmith import InputError, TabularClassifier
from oddsmith.estimators import tabular
from oddsmith.model import ModelOptions


@pytest.fixture(scope="module")
def table(loans):
    return loans().drop(columns="default"), loans()["default"]


@pytest.fixture(scope="module")
def classifier(table):
    return TabularClassifier().fit(*table)


@pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")  # the checks' tables are tiny
@parametrize_with_checks(
    [TabularClassifier()],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "weights are not repeat counts"
    },
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_parameters_match_fit():
    parameters = TabularClassifier().get_params()
    fit_defaults = {p.name: p.default for p in inspect.signature(oddsmith.fit).parameters.values()}
    assert parameters.items() <= fit_defaults.items()
    assert parameters.keys() >= set(ModelOptions.__struct_fields__)


def test_docstring_example_runs():
    failed_count, attempted_count = doctest.testmod(tabular)
    assert attempted_count and not failed_count


@pytest.mark.parametrize("target", ["default", "home"])
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_probabilities_match_fit(loans, target, convert):
    table, weight = loans(), np.linspace(1, 3, 400)
    X = convert(table.drop(columns=target))
    expected = oddsmith.fit(table.assign(w=weight), target, weight="w").predict_proba(table)
    classifier = TabularClassifier().fit(X, table[target], sample_weight=weight)
    np.testing.assert_allclose(classifier.predict_proba(X), expected, rtol=1e-9)


def test_rows_are_aligned_by_position_and_input_is_unchanged(table, classifier):
    X = table[0].set_axis(range(399, -1, -1))
    actual = TabularClassifier().fit(X, table[1]).predict_proba(X)
    np.testing.assert_array_equal(actual, classifier.predict_proba(table[0]))
    assert list(X) == list(table[0])


def test_columns_are_matched_by_name(table, classifier):
    X = table[0]
    np.testing.assert_array_equal(classifier.predict(X[X.columns[::-1]]), classifier.predict(X))
    with pytest.raises(InputError, match="'debt'"):
        classifier.predict(X.drop(columns="debt"))


def test_columns_are_matched_by_position_after_fit_on_array(table):
    X, y = table[0][["debt", "home"]], table[1]
    classifier = TabularClassifier().fit(X.to_numpy(), y)
    with pytest.warns(UserWarning, match="fitted without feature names"):
        np.testing.assert_array_equal(classifier.predict(X), classifier.predict(X.to_numpy()))


def test_labels_are_not_normalized():
    X, y = pd.DataFrame({"x": [*"abc"] * 20}), ["NA", "aa", "Aa"] * 20
    assert TabularClassifier().fit(X, y).predict(X).tolist() == y


def test_class_with_zero_weight_has_zero_probability(loans):
    X, y = loans().drop(columns="home"), loans()["home"]
    probabilities = TabularClassifier().fit(X, y, sample_weight=y != "own").predict_proba(X)
    assert (probabilities[:, 1] == 0).all() and (probabilities[:, [0, 2]] > 0).all()


def test_model_is_saved_with_original_labels(loans, table, classifier, tmp_path):
    classifier.model_.save(tmp_path / "model.json")
    model = oddsmith.load(tmp_path / "model.json")
    assert (model.classes, model.positive) == (["No", "Yes"], "Yes")
    assert model.evaluation.result.validation_method.code == "training_rows"
    np.testing.assert_array_equal(model.predict(table[0]), classifier.predict(table[0]))
    assert model.evaluate(loans()).metrics["accuracy"].value == classifier.score(*table)
    assert "'Yes'" in model.to_sql()


def test_positive_must_be_one_of_two_classes(table):
    assert TabularClassifier(positive="No").fit(*table).model_.positive == "No"
    with pytest.raises(InputError, match="positive='no'"):
        TabularClassifier(positive="no").fit(*table)


@pytest.mark.allow_warnings("distribution_shift")
def test_constraint_refers_to_positive_class(table):
    X, y = table[0], table[1].replace({"Yes": "bad", "No": "good"})
    classifier = TabularClassifier(increasing=["debt"], decreasing="income").fit(X, y)
    grid = X.iloc[[0] * 50].assign(debt=np.linspace(0, 1, 50), income=np.linspace(9e4, 1e4, 50))
    steps = np.diff(classifier.predict_proba(grid)[:, classifier.classes_.tolist().index("bad")])
    assert steps.min() >= 0 and steps.sum() > 0.3


def test_model_selection_tools(table, classifier):
    assert cross_val_score(TabularClassifier(), *table, scoring="roc_auc").mean() > 0.75
    grid = {"features": [["home"], ["debt", "income"]]}
    search = GridSearchCV(TabularClassifier(), grid, scoring="neg_log_loss", cv=2, n_jobs=2)
    assert search.fit(*table).best_params_ == {"features": ["debt", "income"]}
    result = permutation_importance(classifier, *table, scoring="neg_log_loss", random_state=0)
    importances = dict(zip(table[0], result.importances_mean, strict=True))
    assert max(importances, key=importances.get) == "debt" and importances["loan_id"] == 0
