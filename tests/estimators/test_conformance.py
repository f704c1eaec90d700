"""The estimators pass scikit-learn's checks and reproduce its results."""

import doctest
import inspect
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from sklearn import linear_model
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.feature_selection import SelectFromModel
from sklearn.metrics import get_scorer, log_loss
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from oddsmith import InputError, LogisticRegression, LogisticRegressionCV, logistic_path

PRECISE_SOLVER = {"solver": "newton-cholesky", "tol": 1e-12}
CS = [3.0, 0.01, 0.3]
pytestmark = pytest.mark.filterwarnings("ignore:'?Cs?_?'? was deprecated:FutureWarning")


def load_scaled_wine(classes):
    X, y = load_wine(return_X_y=True)
    return scale(X[:, :6]), np.array(["red", "white", "amber"])[y % classes]


def make_reference_cv(**options):
    defaults = {"l1_ratios": (0.0,), "scoring": "neg_log_loss"}
    return linear_model.LogisticRegressionCV(**defaults | PRECISE_SOLVER | options)


@parametrize_with_checks([LogisticRegression(), LogisticRegressionCV()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("actual", [LogisticRegression, LogisticRegressionCV])
def test_accepts_every_parameter_and_checks_feature_names(actual):
    expected = getattr(linear_model, actual.__name__)
    assert set(inspect.signature(expected).parameters) < set(inspect.signature(actual).parameters)
    check_dataframe_column_names_consistency(actual.__name__, actual())


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"C": 0.05, "fit_intercept": False},
        {"class_weight": "balanced"},
        {"class_weight": {"red": 4}},
        {"C": np.inf},
        {"alpha": 20.0},
        {"alpha": 0},
    ],
)
def test_ridge_fit_matches_scikit_learn(classes, options):
    X, y = load_scaled_wine(classes)
    weight = np.random.default_rng(0).random(len(y))
    actual = LogisticRegression(**options).fit(X, y, weight)
    expected = linear_model.LogisticRegression(**options, **PRECISE_SOLVER).fit(X, y, weight)
    for name in ("coef_", "intercept_"):
        assert getattr(actual, name) == pytest.approx(getattr(expected, name), abs=1e-6)
    for name in ("decision_function", "predict_proba"):
        assert getattr(actual, name)(X) == pytest.approx(getattr(expected, name)(X), abs=1e-5)
    assert list(actual.predict(X)) == list(expected.predict(X))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("options", "ratio"),
    [
        ({"penalty": "l1"}, 1),
        ({"l1_ratio": 1}, 1),
        ({"penalty": "elasticnet", "l1_ratio": 0.4}, 0.4),
    ],
)
def test_sparse_fit_matches_scikit_learn(classes, options, ratio):
    X, y = load_scaled_wine(classes)
    actual = LogisticRegression(C=0.1, **options).fit(X, y)
    saga = {"solver": "saga", "tol": 1e-11, "max_iter": 10_000, "random_state": 0}
    expected = linear_model.LogisticRegression(C=0.1, l1_ratio=ratio, **saga).fit(X, y)
    assert actual.predict_proba(X) == pytest.approx(expected.predict_proba(X), abs=1e-5)
    assert np.array_equal(actual.coef_ == 0, expected.coef_ == 0)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"refit": False, "fit_intercept": False},
        {"scoring": None, "class_weight": "balanced"},
        {"class_weight": {"red": 4}},
        {"scoring": "roc_auc_ovr", "cv": 3},
    ],
)
@pytest.mark.parametrize("strengths", [{"Cs": CS}, {"alphas": [0.5, 100.0, 3.0]}])
def test_cross_validation_matches_scikit_learn(classes, options, strengths):
    X, y = load_scaled_wine(classes)
    weight = np.random.default_rng(0).random(len(y))
    actual = LogisticRegressionCV(**strengths, **options).fit(X, y, weight)
    expected = make_reference_cv(**strengths, **options).fit(X, y, weight)
    selected = "C_", "alpha_", "l1_ratio_", "Cs_", "alphas_"
    for name in (*selected, "scores_", "coefs_paths_", "coef_", "intercept_"):
        assert np.shape(getattr(actual, name)) == np.shape(getattr(expected, name))
        assert getattr(actual, name) == pytest.approx(getattr(expected, name), abs=1e-5)
    assert actual.n_iter_.shape == expected.n_iter_.shape
    assert actual.score(X, y) == pytest.approx(expected.score(X, y), abs=1e-6)


def test_alpha_count_gives_scikit_learn_grid():
    X, y = load_scaled_wine(2)
    actual, expected = (
        LogisticRegressionCV(alphas=4).fit(X, y),
        make_reference_cv(alphas=4).fit(X, y),
    )
    assert actual.alphas_ == pytest.approx(expected.alphas_)
    assert actual.alpha_ == pytest.approx(expected.alpha_)


@pytest.mark.parametrize("options", [{}, {"alpha": 7.0}, {"C": 0.2}])
def test_scikit_learn_parameters_transfer(options):
    X, y = load_scaled_wine(3)
    expected = linear_model.LogisticRegression(**options, **PRECISE_SOLVER).fit(X, y)
    actual = LogisticRegression(**expected.get_params()).fit(X, y)
    assert actual.coef_ == pytest.approx(expected.coef_, abs=1e-6)


def test_every_solver_name_is_accepted():
    X, y = load_scaled_wine(2)
    (solvers,) = linear_model.LogisticRegression._parameter_constraints["solver"]
    fits = {LogisticRegression(solver=name).fit(X, y).coef_.tobytes() for name in solvers.options}
    assert len(fits) == 1


@pytest.mark.parametrize(
    "model", [LogisticRegression(C=2, alpha=2), LogisticRegressionCV(Cs=[1.0], alphas=3)]
)
def test_setting_both_C_and_alpha_raises(model):
    with pytest.raises(InputError, match="not both"):
        model.fit(*load_scaled_wine(2))


def test_l1_ratio_selection_matches_grid_search():
    X, y = load_scaled_wine(2)
    actual = LogisticRegressionCV(Cs=CS, l1_ratios=[0, 0.5, 1]).fit(X, y)
    values = {"C": CS, "l1_ratio": [0, 0.5, 1]}
    grid = GridSearchCV(LogisticRegression(), values, scoring="neg_log_loss").fit(X, y)
    assert {"C": actual.C_, "l1_ratio": actual.l1_ratio_} == grid.best_params_
    means = actual.scores_.mean(axis=0).T.ravel()
    assert means == pytest.approx(grid.cv_results_["mean_test_score"], abs=1e-5)


def test_custom_scorer_and_splitter_get_original_labels_and_frame():
    X, y = load_scaled_wine(2)
    X = pd.DataFrame(X, columns=list("abcdef"))

    class Splitter(GroupKFold):
        def split(self, X, y=None, groups=None):
            assert set(y) == {"red", "white"}
            return super().split(X, y, groups)

    def compute_red_recall(model, X, y):
        assert list(X.columns) == list("abcdef")
        return np.mean(model.predict(X)[y == "red"] == "red")

    groups, model = np.arange(len(y)) % 7, LogisticRegressionCV(cv=Splitter(3), Cs=[1.0])
    with pytest.raises(InputError, match="enable_metadata_routing"):
        model.fit(X, y, groups=groups)
    with sklearn.config_context(enable_metadata_routing=True):
        model.set_params(scoring=compute_red_recall).fit(X, y, groups=groups)
    expected = cross_val_score(
        LogisticRegression(), X, y, groups=groups, cv=GroupKFold(3), scoring=compute_red_recall
    )
    assert model.scores_.ravel() == pytest.approx(expected)


@pytest.mark.parametrize("scoring", ["neg_log_loss", "neg_brier_score"])
def test_validation_rows_are_scored_with_offsets(scoring):
    X, y = load_scaled_wine(2)
    offset, train, test = 2.0 * (y == "white"), np.arange(0, 178, 2), np.arange(1, 178, 2)
    model = LogisticRegressionCV(Cs=[1.0], cv=[(train, test)], scoring=scoring)
    single = LogisticRegression().fit(X[train], y[train], offset=offset[train])
    p = single.predict_proba(X[test], offset[test])[np.arange(89), (y[test] == "white") * 1]
    expected = np.log(p).mean() if scoring == "neg_log_loss" else -np.mean((1 - p) ** 2)
    assert model.fit(X, y, offset=offset).scores_.item() == pytest.approx(expected)


@pytest.mark.parametrize(
    "cv", [KFold(3), KFold(3, shuffle=True, random_state=0), TimeSeriesSplit(2)]
)
@pytest.mark.parametrize("convert", [np.asarray, np.asfortranarray, sp.csr_array])
def test_each_fold_trains_on_its_own_rows(cv, convert):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90_000, 20))
    y = X[:, 0] + rng.logistic(size=len(X)) > 0
    paths = LogisticRegressionCV(Cs=[1.0], cv=cv).fit(convert(X), y).coefs_paths_
    for path, (train, _) in zip(paths, cv.split(X), strict=True):
        expected = (
            linear_model.LogisticRegression(**PRECISE_SOLVER).fit(X[train], y[train]).coef_[0]
        )
        assert path.ravel()[:-1] == pytest.approx(expected, abs=2e-4)


def test_class_rarer_than_fold_count_is_kept():
    X, y = load_scaled_wine(3)
    y[0] = "blue"
    with warnings.catch_warnings(action="ignore"):
        model = LogisticRegressionCV(Cs=CS).fit(X, y)
    assert np.isfinite(model.scores_).all()
    assert model.coef_ == pytest.approx(LogisticRegression(C=model.C_).fit(X, y).coef_, abs=1e-5)


def test_works_inside_meta_estimators():
    X, y = load_breast_cancer(return_X_y=True)

    def compute_results(model):
        pipeline = make_pipeline(StandardScaler(), model)
        values = {"logisticregression__C": [0.01, 1.0]}
        search = GridSearchCV(pipeline, values, scoring="roc_auc", n_jobs=2).fit(X, y)
        calibrated = CalibratedClassifierCV(pipeline).fit(X, y).predict_proba(X)
        selected = SelectFromModel(model).fit(scale(X), y).get_support()
        return np.concatenate([search.cv_results_["mean_test_score"], calibrated[:, 1], selected])

    expected = compute_results(linear_model.LogisticRegression(**PRECISE_SOLVER))
    assert compute_results(LogisticRegression()) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("documented", [LogisticRegression, LogisticRegressionCV, logistic_path])
def test_docstring_example_runs(documented):
    (example,) = doctest.DocTestFinder(recurse=False).find(documented, globs={})
    failed_count, attempted_count = doctest.DocTestRunner().run(example)
    assert attempted_count and not failed_count


def load_wine_with_rare_class():
    X, y = load_scaled_wine(2)
    y[[0, 70, 140]] = "blue"  # absent from two of the five test folds
    return X, y


@pytest.mark.filterwarnings("ignore:The least populated class", "ignore:Only one class is present")
@pytest.mark.parametrize("scoring", ["neg_brier_score", "d2_log_loss_score", "roc_auc_ovr"])
def test_fold_without_a_class_scores_as_in_scikit_learn(scoring):
    X, y = load_wine_with_rare_class()
    actual = LogisticRegressionCV(Cs=CS, scoring=scoring).fit(X, y)
    expected = make_reference_cv(Cs=CS, scoring=scoring).fit(X, y)
    assert actual.scores_ == pytest.approx(expected.scores_, abs=1e-5, nan_ok=True)


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("refit", [True, False])
def test_folds_with_undefined_scores_do_not_select_C(refit):
    def score_if_all_classes(model, X, y):
        return -np.abs(model.coef_).sum() if len(set(y)) == 3 else np.nan

    model = LogisticRegressionCV(Cs=CS, scoring=score_if_all_classes, refit=refit)
    assert pytest.approx(min(CS)) == model.fit(*load_wine_with_rare_class()).C_
    assert np.isnan(model.scores_).any()


def test_routed_score_rejects_weights_that_the_scorer_declines():
    X, y = load_scaled_wine(2)
    weight = np.arange(len(y))
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = get_scorer("neg_log_loss").set_score_request(sample_weight=False)
        model = LogisticRegressionCV(Cs=[1.0], scoring=scorer).fit(X, y)
        with pytest.raises(TypeError, match="sample_weight"):
            model.score(X, y, sample_weight=weight)
        scorer.set_score_request(sample_weight=True)
        expected = -log_loss(y, model.predict_proba(X), sample_weight=weight)
        assert model.score(X, y, sample_weight=weight) == pytest.approx(expected)
