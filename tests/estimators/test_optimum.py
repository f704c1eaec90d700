"""With default parameters, the objective is within 1e-7 of the optimum on ill-posed problems."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import expit

from oddsmith import LogisticRegression

pytestmark = pytest.mark.filterwarnings("error::oddsmith.errors.OddsmithWarning")


def compute_objective(X, y, weight, C, coef, intercept):
    margins = (X @ coef + intercept) * (2 * y - 1)
    return weight @ np.logaddexp(0, -margins) + coef @ coef / (2 * C)


def compute_minimum(X, y, weight, C):
    """Run damped Newton on centred columns until rounding error stops it."""
    A = np.c_[X - np.median(X, axis=0), np.ones(len(X))]
    ridge, w = np.r_[np.full(X.shape[1], 1 / C), 0], np.zeros(A.shape[1])

    def evaluate_objective(w):
        return compute_objective(A[:, :-1], y, weight, C, w[:-1], w[-1])

    minimum = evaluate_objective(w)
    for _ in range(200):
        z = A @ w
        H = (A.T * (weight * expit(z) * expit(-z))) @ A + np.diag(ridge)
        units = 1 / np.sqrt(H.diagonal() + 1e-300)
        g = A.T @ (weight * np.where(y, -expit(-z), expit(z))) + ridge * w
        step = units * np.linalg.lstsq(H * np.outer(units, units), g * units, rcond=1e-14)[0]
        while evaluate_objective(w - step) > minimum:
            step /= 2
        w, previous, minimum = w - step, minimum, evaluate_objective(w - step)
        if previous - minimum < 1e-15 * minimum:
            break
    return minimum


def make_problem(kind, row_count):
    rng = np.random.default_rng(row_count)
    X = rng.normal(size=(row_count, 8)) + rng.normal(size=(row_count, 1))
    z = X @ rng.normal(0, 0.5, 8) + rng.logistic(size=row_count)
    y, weight = (z > 0).astype(int), np.ones(row_count)
    match kind:
        case "units":
            X *= np.geomspace(1e-6, 1e9, 8)
        case "timestamps":
            X[:, :2] = 1.7e9 + X[:, :2] * [3600, 1e7]
        case "redundant":
            X = np.c_[X, X[:, 0], X[:, 1] - X[:, 2], np.full(row_count, 7.0), np.zeros(row_count)]
        case "consistent outlier" | "contradicting outlier":
            sign = np.sign(np.corrcoef(X[:, 0], y)[0, 1]) * (2 * y[17] - 1)
            X[17, 0] = 1e9 * (sign if kind == "consistent outlier" else -sign)
        case "rare":
            y = (z >= np.sort(z)[-max(2, row_count // 10_000)]).astype(int)
        case "rare flag":
            X[:, 0] = 0
            X[[*np.flatnonzero(y)[-5:], y.argmin()], 0] = 1
        case "sorted":
            X, y = X[np.argsort(y)], np.sort(y)
        case "weights":
            weight = 10 ** rng.uniform(-3, 9, row_count) * (rng.random(row_count) < 0.8)
        case "one heavy row":
            weight[11] = 1e9
    return X, y, weight


@pytest.mark.parametrize(("row_count", "C"), [(300, 1.0), (60_000, 1.0), (60_000, 1e6)])
@pytest.mark.parametrize(
    "kind",
    [
        *("units", "timestamps", "redundant", "consistent outlier", "contradicting outlier"),
        *("rare", "rare flag", "sorted", "weights", "one heavy row"),
    ],
)
def test_tall_fit_matches_oracle(kind, row_count, C):
    X, y, weight = make_problem(kind, row_count)
    expected = compute_minimum(X, y, weight, C)
    for matrix in (X, np.asfortranarray(X), sp.csr_array(X)):
        model = LogisticRegression(C=C).fit(matrix, y, weight)
        assert compute_objective(
            X, y, weight, C, model.coef_[0], model.intercept_[0]
        ) < expected * (1 + 1e-7)


@pytest.mark.parametrize("units", [1.0, np.geomspace(1e-3, 1e3, 3000)])
@pytest.mark.parametrize("C", [1.0, 1e4])
def test_wide_fit_matches_oracle(units, C):
    rng = np.random.default_rng(0)
    X, y, weight = rng.normal(size=(60, 3000)) * units, np.arange(60) % 2, np.ones(60)
    model = LogisticRegression(C=C).fit(X, y)
    rotated = np.linalg.qr(X.T)[1].T  # a ridge fit lies in the span of the rows
    expected = compute_minimum(rotated, y, weight, C)
    assert compute_objective(X, y, weight, C, model.coef_[0], model.intercept_[0]) < expected * (
        1 + 1e-7
    )
