import math
from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LinearRegression, LogisticRegression

from oddsmith import textbook
from oddsmith.textbook import (
    classify,
    cross_entropy,
    gradient_descent,
    least_squares,
    most_likely,
    newton,
    sigmoid,
    softmax,
)

TUMOURS = [0, 1, 2, 3, 4, 5], [0, 0, 0, 1, 1, 1]
ONE_OUTLIER = [*TUMOURS[0], 10], [*TUMOURS[1], 1]
TWO_OUTLIERS = [*TUMOURS[0], 10, 11], [*TUMOURS[1], 1, 1]


def run_descent(*args, **options):
    return list(gradient_descent(*args, **options))[-1]


def run_linear_descent(x, y):
    return run_descent(x, y, model="line")


@pytest.mark.parametrize(
    ("examples", "method", "w", "b", "boundary", "prediction_at_three"),
    [
        (TUMOURS, least_squares, 0.257143, -0.142857, 2.5, 0.6286),
        (ONE_OUTLIER, least_squares, 0.117391, 0.152174, 2.9630, 0.5043),
        (TWO_OUTLIERS, least_squares, 0.092105, 0.210526, 3.1429, 0.4868),
        (TUMOURS, run_linear_descent, 0.244896, -0.099400, 2.4476, 0.6353),
        (ONE_OUTLIER, run_linear_descent, 0.119915, 0.136820, 3.0286, 0.4966),
        (TUMOURS, run_descent, 1.670391, -3.806766, 2.2790, 0.7693),
        (TWO_OUTLIERS, run_descent, 1.485246, -3.307481, 2.2269, 0.7592),
        (TUMOURS, newton, 1.120610, -2.801524, 2.5, 0.6365),
        (TWO_OUTLIERS, newton, 1.121566, -2.803563, 2.4997, 0.6367),
    ],
)
def test_tumour_fits_match_reference_values(examples, method, w, b, boundary, prediction_at_three):
    fit = method(*examples)
    assert (*fit.w, fit.b) == pytest.approx((w, b), abs=5e-7)
    score = 3 * fit.w[0] + fit.b
    is_linear = method in (least_squares, run_linear_descent)
    assert ((0.5 if is_linear else 0) - fit.b) / fit.w[0] == pytest.approx(boundary, abs=5e-5)
    assert (score if is_linear else sigmoid(score)) == pytest.approx(prediction_at_three, abs=5e-5)


def test_small_learning_rate_does_not_converge():
    fit = run_descent(*TUMOURS, rate=0.01)
    assert -fit.b / fit.w[0] == pytest.approx(1.29, abs=5e-3)


def test_least_squares_predictions_leave_unit_interval():
    data = load_breast_cancer()
    x, y = data.data[:, list(data.feature_names).index("worst concave points")], 1 - data.target
    held_out, training = np.split(np.random.RandomState(42).permutation(569), [114])
    x = (x - x[training].mean()) / x[training].std()
    fit = least_squares(x[training], y[training])
    scores = x * fit.w + fit.b
    is_correct = classify(scores) == y
    assert (*fit.w, fit.b) == pytest.approx((0.381179, 0.371429), abs=5e-7)
    assert (is_correct[training].mean(), is_correct[held_out].mean()) == pytest.approx(
        (0.909890, 0.929825), abs=5e-7
    )
    assert (scores[training].min(), scores[training].max()) == pytest.approx(
        (-0.295560, 1.404299), abs=5e-7
    )


def test_gradient_descent_separates_two_features():
    X = np.array([(0.5, 1.5), (1, 1), (1.5, 0.5), (3, 0.5), (2, 2), (1, 2.5)])
    fit = run_descent(X, TUMOURS[1])
    assert classify(sigmoid(X @ fit.w + fit.b)).tolist() == TUMOURS[1]


@given(st.floats(-700, 700))
def test_sigmoid_and_loss_match_arbitrary_precision(z):
    with localcontext(prec=400):
        p = 1 / (1 + (-Decimal(z)).exp())
        losses = [float(-(1 - p).ln()), float(-p.ln())]
    assert sigmoid(z) == pytest.approx(float(p), rel=1e-15, abs=0)
    computed = textbook.MODELS["logistic"].loss(np.full(2, z), np.arange(2))
    assert computed == pytest.approx(losses, rel=1e-14, abs=0)


@pytest.mark.filterwarnings("error")
def test_extreme_inputs_give_finite_results():
    assert sigmoid([-np.inf, -1e308, 0, 1e308, np.inf]).tolist() == [0, 0, 0.5, 1, 1]
    assert cross_entropy([0, 1], [0, 1]) == 0
    assert 30 < cross_entropy([0, 1], [1, 0]) < math.inf
    assert cross_entropy(0, 1e-30) == pytest.approx(1e-30, abs=0)
    assert softmax([1000, 1000, -1000]).tolist() == [0.5, 0.5, 0]


def test_cross_entropy_averages_over_examples():
    assert cross_entropy([1, 0], [0.8, 0.4]) == pytest.approx(-math.log(0.8 * 0.6) / 2)


def test_classify_and_most_likely():
    assert [classify(score, 50) for score in (49, 50, 51)] == [False, True, True]
    assert classify(0.5) is True
    assert most_likely({"ham": 0.2, "spam": 0.8}) == "spam"
    assert softmax([0, 1.3])[1] == pytest.approx(sigmoid(1.3))


@pytest.mark.parametrize("model", textbook.MODELS.values())
@given(z=st.floats(-8, 8), y=st.integers(0, 1))
def test_slope_matches_finite_difference(model, z, y):
    difference = model.loss(z + 1e-6, y) - model.loss(z - 1e-6, y)
    assert model.slope(z, y) == pytest.approx(difference / 2e-6, abs=1e-7)


def test_squared_error_stalls_where_cross_entropy_converges():
    def predict_classes(model):
        fit = run_descent(*TUMOURS, model, start=(-3, -4))  # confidently negative for every row
        return classify(sigmoid(fit.w * TUMOURS[0] + fit.b)).tolist()

    assert predict_classes("sigmoid-squared") == [0] * 6
    assert predict_classes("logistic") == TUMOURS[1]


def test_gradient_descent_resumes_from_start():
    steps = list(gradient_descent(*TUMOURS, steps=20))
    assert len(steps) == 20
    assert run_descent(*TUMOURS, steps=10, start=steps[9]) == steps[19]
    assert steps[0].loss == pytest.approx(
        cross_entropy(TUMOURS[1], sigmoid(steps[0].w * TUMOURS[0] + steps[0].b))
    )


@given(seed=st.integers(0, 99), C=st.sampled_from([0.01, 1, 100, np.inf]))
def test_exact_fits_match_scikit_learn(seed, C):
    random = np.random.default_rng(seed)
    X = random.normal(size=(200, 3)) * [1, 10, 0.1] + 3
    y = random.random(200) < sigmoid(X[:, 0] - 3)
    peer = LogisticRegression(alpha=1 / C, solver="newton-cholesky", tol=1e-12).fit(X, y)
    fit = newton(X, y, C)
    assert (*fit.w, fit.b) == pytest.approx((*peer.coef_[0], *peer.intercept_), abs=1e-7)
    line, peer = least_squares(X, y), LinearRegression().fit(X, y)
    assert (*line.w, line.b) == pytest.approx((*peer.coef_, peer.intercept_))


def test_constant_feature_gets_zero_weight():
    fit = least_squares([0.1, 0.1, 0.1], [0, 1, 1])
    assert (*fit.w, fit.b) == (0, 2 / 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: least_squares([], []), "a row for each label"),
        (lambda: least_squares([1, 2], [1]), "a row for each label"),
        (lambda: least_squares([1, np.nan], [0, 1]), "no missing values"),
        (lambda: run_descent(*TUMOURS, model="curve"), "'sigmoid-squared'"),
        (lambda: newton(*TUMOURS, C=np.inf), "diverge"),
    ],
)
def test_invalid_input_raises_value_error(call, message):
    with pytest.raises(ValueError, match=message):
        call()
