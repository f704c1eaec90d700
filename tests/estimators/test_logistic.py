import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from oddsmith import InputError, LogisticRegression, OddsmithWarning
from oddsmith.diagnostics import Diagnostic

pytestmark = pytest.mark.filterwarnings("error::oddsmith.errors.OddsmithWarning")

# One row in five is positive at x = 0, and three in five at x = 1.
X = np.repeat([0.0, 1.0], 5)[:, None]
Y = np.array([1, 0, 0, 0, 0, 1, 1, 1, 0, 0])
RATES = np.repeat([0.2, 0.6], 5)


def get_parameters(model):
    return [model.intercept_[0], *model.coef_[0]]


def make_data(row_count=400, classes=2):
    rng = np.random.default_rng(row_count)
    X = rng.normal(size=(row_count, 6))
    return X, (X[:, :classes] + rng.gumbel(size=(row_count, classes))).argmax(axis=1)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"C": np.inf}, [-1.3862944, 1.7917595]),
        ({"penalty": None}, [-1.3862944, 1.7917595]),
        ({"penalty_factor": [0]}, [-1.3862944, 1.7917595]),
        ({}, [-0.7289381, 0.6271390]),
        ({"C": 3, "penalty_factor": [3]}, [-0.7289381, 0.6271390]),
        ({"solver": "liblinear", "dual": True, "intercept_scaling": 9}, [-0.7289381, 0.6271390]),
        ({"class_weight": "balanced"}, [-0.3497882, 0.6449049]),
        ({"l1_ratio": 1, "C": 2}, [-0.8472979, 0.8472979]),
        ({"l1_ratio": 1, "C": 0.5}, [-0.4054651, 0]),
    ],
)
def test_repeated_rows_and_weights_match_reference_values(options, expected):
    by_rows = get_parameters(LogisticRegression(**options).fit(X, Y))
    weighted = LogisticRegression(**options).fit(
        [[0], [0], [1], [1], [50]], [1, 0, 1, 0, 7], [1, 4, 3, 2, 0]
    )
    assert by_rows == pytest.approx(expected, abs=1e-7)
    assert get_parameters(weighted) == pytest.approx(expected, abs=1e-7)
    assert (by_rows[1] == 0) == (expected[1] == 0)
    assert list(weighted.classes_) == [0, 1]


@pytest.mark.parametrize(
    "columns",
    [X * 1e9, X * 1e-6, X + 1.7e9, np.c_[X, X], np.c_[X, np.full(10, 3.0)], np.c_[0 * X, X]],
)
@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])
def test_probabilities_ignore_units_and_redundant_columns(columns, convert):
    model = LogisticRegression(C=np.inf).fit(convert(columns), Y)
    assert model.predict_proba(convert(columns))[:, 1] == pytest.approx(RATES, abs=1e-6)


@pytest.mark.parametrize("size", [1e100, 1e-200, 1e300])
def test_extreme_values_fit_or_raise(size):
    try:
        model = LogisticRegression(C=np.inf).fit(X * size, Y)
    except InputError as error:
        assert "column 0" in str(error)
    else:
        assert model.predict_proba(X * size)[:, 1] == pytest.approx(RATES, abs=1e-6)


def test_separated_classes_warn_and_classify():
    with pytest.warns(ConvergenceWarning) as caught:
        model = LogisticRegression(C=np.inf).fit([[1], [2], [3], [4]], [0, 0, 1, 1])
    assert list(model.predict([[1], [2], [3], [4]])) == [0, 0, 1, 1]
    assert caught[0].message.args[0].code == "estimator_separation"
    assert caught[0].filename == __file__


def test_reaching_max_iter_warns():
    with pytest.warns(OddsmithWarning) as caught:
        LogisticRegression(max_iter=1).fit(*make_data())
    assert caught[0].message.args[0] == Diagnostic("max_iter_reached", values={"max_iter": 1})


def test_offset_acts_as_column_with_unit_coefficient():
    model = LogisticRegression(C=np.inf).fit(X, Y, offset=0.5 * X[:, 0] + 2)
    assert get_parameters(model) == pytest.approx([-1.3862944 - 2, 1.7917595 - 0.5], abs=1e-7)
    assert model.predict_proba(X, 0.5 * X[:, 0] + 2)[:, 1] == pytest.approx(RATES)


def test_multiclass_offset_shifts_logits():
    X, y = make_data(classes=3)
    offset = np.outer(X[:, 0], [1, 0, -1])
    without_offset, shifted = (
        LogisticRegression(C=np.inf).fit(X, y, offset=o) for o in (None, offset)
    )
    assert shifted.predict_proba(X, offset) == pytest.approx(
        without_offset.predict_proba(X), abs=1e-6
    )
    with pytest.raises(InputError, match="3 columns"):
        without_offset.fit(X, y, offset=X[:, 0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.c_[X, np.where(Y, np.nan, 1)], Y), "NaN or infinity in column 1"),
        ((sp.csr_array(np.c_[X, np.where(Y, np.inf, 1)]), Y), "NaN or infinity in column 1"),
        ((pd.DataFrame({"a": X[:, 0], "age": [*range(9), None]}), Y), "column 'age'"),
        ((pd.DataFrame({"age": pd.array([*range(9), None])}), Y), "column 'age'"),
        ((pd.DataFrame({"a": X[:, 0], "town": list("abcdeabcde")}), Y), "column 'town'"),
        ((X, Y, np.arange(10) - 1), "negative in row 0"),
        ((X, Y, np.where(Y, 1, np.nan)), "sample_weight contains NaN"),
        ((X, Y, np.zeros(10)), "weight is zero"),
        ((X, Y, Y), "one class"),
        ((X, Y, np.ones(9)), "10 rows, but sample_weight has 9"),
        ((X, Y, None, np.full(10, np.inf)), "offset contains"),
        ((X, 0 * Y), "one class"),
        ((X[:0], Y[:0]), "0 sample"),
        ((X, Y[1:]), "10 rows, but y has 9"),
        ((X, np.where(Y, 1, np.nan)), "missing label"),
        ((X, pd.Series(["a", None] * 5)), "missing label"),
        ((X, ["a", "b", "a", "b", np.nan] * 2), "missing label"),
        ((X, pd.array([True, False, True, False, None] * 2)), "missing label"),
        ((X, Y + 0.5), "continuous"),
    ],
)
def test_invalid_input_error_names_the_cause(arguments, message):
    model = LogisticRegression()
    with pytest.raises(ValueError, match=message):
        model.fit(*arguments)
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize(
    "options",
    [
        {"C": 0},
        {"alpha": -1},
        {"alpha": np.inf},
        {"C": np.nan},
        {"l1_ratio": 2},
        {"penalty": "ridge"},
        {"tol": -1},
        {"max_iter": 1.5},
        {"class_weight": "balance"},
        {"class_weight": {"yes": 2}},
        {"class_weight": {1: -2}},
        {"penalty_factor": [1, 1]},
        {"penalty_factor": [-1]},
    ],
)
def test_invalid_parameter_error_names_the_parameter(options):
    with pytest.raises(InputError, match=next(iter(options))):
        LogisticRegression(**options).fit(X, Y)


@pytest.mark.parametrize("convert", [np.asarray, np.asfortranarray, sp.csr_array])
def test_predict_rejects_nan_in_zero_coefficient_column(convert):
    X, y = make_data()
    model = LogisticRegression(l1_ratio=1, C=0.02).fit(X, y)
    assert model.coef_[0, 5] == 0
    X[7, 5] = np.nan
    with pytest.raises(InputError, match="column 5"):
        model.predict(convert(X))


def test_non_canonical_sparse_input_is_not_modified():
    X, y = make_data()
    reversed_indices = np.tile(np.r_[5:-1:-1, 5:-1:-1], len(X)).astype(np.int64)
    halves = np.c_[X[:, ::-1], X[:, ::-1]].ravel() / 2
    non_canonical = sp.csr_array(
        (halves, reversed_indices, np.arange(len(X) + 1, dtype=np.int64) * 12)
    )
    before = pickle.dumps((non_canonical.data, non_canonical.indices, non_canonical.indptr))
    for options in ({}, {"l1_ratio": 1}):
        actual, expected = (
            LogisticRegression(**options).fit(matrix, y) for matrix in (non_canonical, X)
        )
        assert get_parameters(actual) == pytest.approx(get_parameters(expected), abs=1e-7)
    assert pickle.dumps((non_canonical.data, non_canonical.indices, non_canonical.indptr)) == before


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        pd.DataFrame,
        pl.DataFrame,
        sp.coo_matrix,
        lambda X: X.astype(np.float32),
        lambda X: X.astype(np.int8),
        lambda X: X.astype(">f8"),
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    ],
)
def test_input_types_give_the_same_model(convert):
    X, y = make_data(classes=3)
    X = np.round(4 * X)
    actual = LogisticRegression().fit(convert(X), y).predict_proba(convert(X))
    assert actual == pytest.approx(LogisticRegression().fit(X, y).predict_proba(X), abs=1e-7)


@given(
    st.one_of(
        st.lists(kind, min_size=2, max_size=4, unique=True)
        for kind in (st.integers(-(2**62), 2**62), st.text("abé1", min_size=1), st.booleans())
    ),
    st.sampled_from([list, np.array, pd.Series, pd.Categorical, pl.Series]),
)
def test_labels_round_trip(labels, convert):
    X, y = np.tile(np.eye(len(labels)), (3, 1)), labels * 3
    model = LogisticRegression().fit(X, convert(y))
    assert model.classes_.tolist() == sorted(labels)
    assert model.predict(X).tolist() == y


def test_ties_select_first_class_and_log_probabilities_are_finite():
    model = LogisticRegression(fit_intercept=False).fit(X, Y)
    model.coef_ = np.array([[1.0]])
    assert list(model.predict([[0], [1e-9]])) == [0, 1]
    assert model.predict_log_proba([[1000]])[0] == pytest.approx([-1000, 0])
    assert model.predict_proba([[50]])[0, 0] == pytest.approx(expit(-50), rel=1e-9, abs=0)


def test_warm_start_saves_iterations_and_accepts_other_shapes():
    X, y = make_data()
    model = LogisticRegression(warm_start=True).fit(X, y)
    assert model.n_iter_[0] > model.fit(X, y).n_iter_[0]
    for X, y in (make_data(classes=3), (make_data()[0][:, :2], make_data()[1])):
        assert model.fit(X, y).coef_ == pytest.approx(LogisticRegression().fit(X, y).coef_)


def test_sparsify_and_densify_preserve_predictions():
    X, y = make_data(classes=3)
    model = LogisticRegression(l1_ratio=1, C=0.05).fit(X, y)
    expected, coef = model.predict_proba(X), model.coef_
    assert sp.issparse(model.sparsify().coef_)
    assert np.array_equal(model.predict_proba(X), expected)
    assert np.array_equal(model.densify().coef_, coef)


def fit_and_serialize(model):
    X, y = make_data(60_000)
    return clone(model).fit(X, y).predict_proba(X).tobytes()


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded:DeprecationWarning")
def test_results_are_bitwise_equal_across_pickle_threads_and_fork():
    X, y = make_data(60_000)
    model = LogisticRegression().fit(X, y)
    results = [pickle.loads(pickle.dumps(model)).predict_proba(X).tobytes()]
    with ThreadPoolExecutor(4) as threads:
        results += threads.map(fit_and_serialize, [model] * 4)
    with multiprocessing.get_context("fork").Pool(1) as child:
        results.append(child.apply_async(fit_and_serialize, [model]).get(30))
    assert set(results) == {model.predict_proba(X).tobytes()}


def test_class_weight_error_shows_key_type():
    with pytest.raises(ValueError, match=r"names '0', but y has \[0, 1\]"):
        LogisticRegression(class_weight={"0": 2}).fit([[0.0], [1.0]], [0, 1])
