"""The estimators on array-api-strict's "device1", whose arrays NumPy cannot read."""

import tracemalloc

import array_api_strict as xp
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer

from oddsmith import InputError, LogisticRegression, LogisticRegressionCV, logistic_path
from oddsmith.blocks import Block, Matrix, device
from oddsmith.solver.derivatives import PassRequest, evaluate_block
from oddsmith.solver.single_precision import evaluate_block_in_float32

DEVICE = xp.Device("device1")


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(device, "MAX_CHUNK_ENTRIES", 2**13)


def to_device(values):
    return xp.asarray(values, device=DEVICE)


def from_device(array):
    assert array.device == DEVICE
    return np.asarray(array.to_device(xp.Device("CPU_DEVICE")))


def make_data(class_count, row_count=1500, column_count=6):
    rng = np.random.default_rng(class_count)
    X = rng.normal(size=(row_count, column_count)).astype(np.float32)
    logits = X[:, :3] @ rng.normal(size=(3, class_count))
    return X, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1), rng


def assert_same_fit(actual, expected, tolerance=1e-6):
    assert list(actual.classes_) == list(expected.classes_)
    assert actual.coef_ == pytest.approx(expected.coef_, abs=tolerance)
    assert actual.intercept_ == pytest.approx(expected.intercept_, abs=tolerance)


@pytest.mark.parametrize("class_count", [2, 4])
@pytest.mark.parametrize("logit_scale", [0.5, 60])
@pytest.mark.parametrize("flags", ["", "grams", "moments", "moments pooled", "moments per_class"])
def test_device_pass_matches_compiled_kernels(class_count, logit_scale, flags):
    X, y, rng = make_data(class_count)
    output_count = 1 if class_count == 2 else class_count
    coef, shift = rng.normal(0, logit_scale, (output_count, 7)), rng.normal(size=6)
    weight, offset = rng.integers(3, size=len(y)), rng.normal(size=(len(y), output_count))
    request = PassRequest(**dict.fromkeys(flags.split(), True))
    actual, expected = (
        evaluate_block(coef, shift, request, Block(matrix, y, weight, offset))
        for matrix in (device.DeviceMatrix(to_device(X)), Matrix(X))
    )
    fields = [
        "loss",
        "gradient",
        *["third_moments"] * request.grams,
        *["moments"] * request.moments,
    ]
    if request.grams:
        actual.third_moments[-1] = 0  # The intercept's entry is never read.
    for name in fields:
        assert getattr(actual, name) == pytest.approx(getattr(expected, name), rel=1e-9)
    if request.grams or request.pooled or request.per_class:
        assert np.tril(actual.grams) == pytest.approx(np.tril(expected.grams), rel=1e-9)


def test_float32_pass_approximates_compiled_kernels():
    X, y, rng = make_data(30)
    coef, shift, targets = rng.normal(size=(30, 7)), np.full(6, 1e9), (y, rng.random(len(y)))
    X, offset = X + shift, rng.normal(size=(len(y), 30))
    block = Block(device.DeviceMatrix(to_device(X)), *targets, offset)
    actual = evaluate_block_in_float32(coef, shift, PassRequest(), block)
    expected = evaluate_block(coef, shift, PassRequest(), Block(Matrix(X), *targets, offset))
    assert 0 < abs(actual.loss / expected.loss - 1) < 1e-7
    assert actual.gradient == pytest.approx(expected.gradient, abs=1e-4)


@pytest.mark.parametrize("class_count", [2, 3])
def test_ridge_fit_matches_scikit_learn(class_count):
    X, y, rng = make_data(class_count)
    weight = rng.random(len(y))
    actual = LogisticRegression().fit(to_device(X), to_device(y), to_device(weight))
    reference = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12)
    assert_same_fit(actual, reference.fit(X.astype(float), y, weight))


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {"C": np.inf, "class_weight": "balanced"},
        {"l1_ratio": 1, "C": 0.02},
        {"l1_ratio": 0.5, "fit_intercept": False, "penalty_factor": [0, 1, 2, 3, 4, 5]},
    ],
)
def test_penalties_weights_and_offsets_match_host_fit(class_count, options):
    X, y, rng = make_data(class_count)
    offset = rng.normal(size=(len(y), 3) if class_count == 3 else len(y))
    arguments = X, y, rng.integers(3, size=len(y)), offset
    actual = LogisticRegression(**options).fit(*map(to_device, arguments))
    assert_same_fit(actual, LogisticRegression(**options).fit(*arguments))


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        pytest.param((2, 60_000, 20), {}, id="subsample"),
        pytest.param((130, 6000, 100), {"C": 0.01}, id="pooled Hessian and float32"),
        pytest.param((2, 50, 5000), {}, id="diagonal Hessian"),
        pytest.param((2, 100, 2500), {"l1_ratio": 1, "C": 0.1}, id="working set"),
    ],
)
def test_every_solver_strategy_reaches_the_host_objective(shape, options, monkeypatch):
    monkeypatch.setattr(device, "MAX_CHUNK_ENTRIES", 2**18)
    X, y, _ = make_data(*shape)

    def compute_objective(model):
        loss = -model.predict_log_proba(X)[np.arange(len(y)), np.searchsorted(model.classes_, y)]
        penalty = np.abs(model.coef_).sum() if model.l1_ratio else (model.coef_**2).sum() / 2
        return loss.sum() + penalty / model.C

    expected = compute_objective(LogisticRegression(**options, tol=1e-12).fit(X, y))
    actual = compute_objective(LogisticRegression(**options).fit(to_device(X), y))
    assert actual == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("class_count", [2, 3])
def test_predictions_are_returned_on_the_device(class_count):
    X, y, rng = make_data(class_count)
    offset = rng.normal(0, 300, (len(y), 3) if class_count == 3 else len(y))
    model = LogisticRegression().fit(X, 5 * y)
    for name in ("decision_function", "predict", "predict_proba", "predict_log_proba"):
        actual = from_device(getattr(model, name)(to_device(X), to_device(offset)))
        assert actual == pytest.approx(getattr(model, name)(X, offset), rel=1e-9, abs=1e-12)
    assert model.score(to_device(X), to_device(5 * y)) == model.score(X, 5 * y)


def test_text_labels_stay_on_the_host():
    X, y, _ = make_data(3)
    model = LogisticRegression().fit(to_device(X), np.array(list("abc"))[y])
    assert list(model.predict(to_device(X))) == list(model.predict(sp.csr_array(X)))


@pytest.mark.parametrize("scoring", ["neg_log_loss", "roc_auc_ovr", get_scorer("accuracy")])
def test_cross_validation_matches_host(scoring):
    X, y, rng = make_data(3, 600)
    arguments = X, y, rng.random(len(y))
    actual, expected = (LogisticRegressionCV(Cs=[0.01, 1], cv=2, scoring=scoring) for _ in "ab")
    assert_same_fit(actual.fit(*map(to_device, arguments)), expected.fit(*arguments))
    assert actual.scores_ == pytest.approx(expected.scores_, abs=1e-6)
    assert actual.score(*map(to_device, arguments)) == pytest.approx(expected.score(*arguments))


def test_custom_scorer_gets_rows_on_the_device():
    X, y, _ = make_data(2, 600)

    def sum_test_rows(model, rows, labels):
        return from_device(rows).sum()

    model = LogisticRegressionCV(
        Cs=[1.0], cv=[(range(500), range(500, 600))], scoring=sum_test_rows
    )
    assert model.fit(to_device(X), y).scores_.item() == pytest.approx(X[500:].sum())


def test_path_matches_host():
    X, y, _ = make_data(3, 600)
    actual, expected = logistic_path(to_device(X), to_device(y), 4), logistic_path(X, y, 4)
    assert actual.Cs == pytest.approx(expected.Cs)
    assert actual.coefs == pytest.approx(expected.coefs, abs=1e-5)


@pytest.mark.parametrize("model", [LogisticRegression(), LogisticRegressionCV(Cs=[1.0], cv=2)])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_fit_does_not_copy_X(model, monkeypatch):
    monkeypatch.setattr(device, "MAX_CHUNK_ENTRIES", 2**16)
    model.set_params(max_iter=1)
    X, y, _ = make_data(2, 10_000, 300)
    X = X.astype(float)
    array = to_device(X)
    model.fit(array[:500, :], y[:500])  # Loads the compiled kernels.
    tracemalloc.start()  # The test device allocates through NumPy, so this sees its memory too.
    model.fit(array, y)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < X.nbytes / 4


def test_timestamps_and_integers_keep_their_precision():
    X = np.repeat([1_700_000_000, 1_700_000_001], 5)[:, None]
    model = LogisticRegression(C=np.inf).fit(to_device(X), [1, 0, 0, 0, 0, 1, 1, 1, 0, 0])
    assert model.coef_.item() == pytest.approx(np.log(0.6 / 0.4) - np.log(0.2 / 0.8))


def test_separated_classes_warn():
    with pytest.warns(ConvergenceWarning) as caught:
        LogisticRegression(C=np.inf).fit(to_device([[1.0], [2], [3], [4]]), [0, 0, 1, 1])
    assert caught[0].message.args[0].code == "estimator_separation"


@pytest.mark.filterwarnings("ignore:invalid value:RuntimeWarning")  # from the test device's NumPy
@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_non_finite_value_error_names_the_column(value):
    X, y, _ = make_data(3)
    model = LogisticRegression().fit(X, y)
    X[1400, 4] = value
    for call in (model.predict, lambda X: model.fit(X, y)):
        with pytest.raises(InputError, match="NaN or infinity in column 4"):
            call(to_device(X))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (to_device([1.0, 2.0]), "must be 2D"),
        (xp.ones((2, 0), device=DEVICE), "not empty"),
        (to_device([[1j], [2j]]), "must be real"),
        (xp.ones((2, 1), dtype=xp.float32, device=xp.Device("no_float64")), "lacks float64"),
        (to_device([[1.0], [2], [3]]), "3 rows, but y has 2"),
    ],
)
def test_invalid_device_array_raises(X, message):
    with pytest.raises(InputError, match=message):
        LogisticRegression().fit(X, [0, 1])


def test_nearly_collinear_columns_reach_the_host_loss():
    X, y, _ = make_data(2)
    timestamps = 1.7e9 + X[:, :3].astype(float)
    options = {"Cs": [np.inf], "l1_ratio": 0, "fit_intercept": False}
    actual, expected = (logistic_path(A, y, **options) for A in (to_device(timestamps), timestamps))
    assert actual.losses == pytest.approx(expected.losses, rel=1e-7)
