"""Ill-conditioned inputs, on which a stopping rule can report convergence too early."""

import numpy as np
import pytest
from sklearn.datasets import load_iris, load_wine

from oddsmith.solver import SolverStatus
from tests.solver import oracle
from tests.solver.oracle import fit_arrays, make_classification


def scale_columns(X, y, rng):
    X *= np.geomspace(1e-6, 1e9, X.shape[1])


def add_timestamps(X, y, rng):
    X[:, -1] = 1.7e9 + 60 * X[:, -1]
    X[:, 0] = 1.7e18 + 1e15 * X[:, 0]


def add_dependent_columns(X, y, rng):
    X[:, 1], X[:, 2], X[:, 3] = X[:, 0], 3.3, X[:, 4] + X[:, 5]


def add_near_duplicate(X, y, rng):
    X[:, 1] = X[:, 0] + 1e-5 * X[:, 1]


def add_outlier(X, y, rng):
    X[0, 0] = 1e9


def add_negative_outlier(X, y, rng):
    X[0, 0] = -1e9


def add_outliers(X, y, rng):
    X[rng.integers(len(X), size=6), np.arange(6)] = [1e4, -1e5, 1e6, 1e7, -1e9, 1e12]


def add_outlier_row(X, y, rng):
    X[17] *= 1e7


def add_heavy_tails(X, y, rng):
    X[:, :3] = np.exp(3 * X[:, :3])


def add_rare_indicators(X, y, rng):
    X[:, :3] = 0
    for column in range(3):
        for label in np.unique(y):
            X[rng.choice(np.flatnonzero(y == label), 1 + 5 * (label == 0)), column] = 1


def make_class_rare(X, y, rng):
    last = y.max()
    y[np.flatnonzero(y == last)[8:]] = 0


def sort_by_label(X, y, rng):
    X[:], y[:] = X[np.argsort(y)], np.sort(y)


def draw_extreme_weights(X, y, rng):
    return 10 ** rng.uniform(-3, 9, len(y)) * (rng.random(len(y)) < 0.8)


def make_one_dominant_weight(X, y, rng):
    return np.where(np.arange(len(y)) == 5, 1e9, 1.0)


PERTURBATIONS = [
    scale_columns, add_timestamps, add_dependent_columns, add_near_duplicate, add_outlier,
    add_negative_outlier, add_outliers, add_outlier_row, add_heavy_tails, add_rare_indicators,
    make_class_rare, sort_by_label, draw_extreme_weights, make_one_dominant_weight,
]  # fmt: skip


@pytest.mark.parametrize("perturb", PERTURBATIONS)
@pytest.mark.parametrize(
    ("row_count", "class_count", "l2", "storage"),
    [
        (400, 2, 0.0, "rows"),
        (400, 3, 1.0, "both"),
        (2000, 2, 1.0, "sparse"),
        (80_000, 2, 0.0, "columns"),
    ],
)
def test_default_options_reach_optimum_on_ill_conditioned_data(
    perturb, row_count, class_count, l2, storage
):
    X, y = make_classification(row_count, 6, class_count, correlation=0.5)
    weight = perturb(X, y, np.random.default_rng(1))
    result = fit_arrays(X, y, l2, weight=weight, storage=storage)
    weight = 1.0 if weight is None else weight
    assert result.status is SolverStatus.CONVERGED
    actual = oracle.compute_objective(X, y, result.coef, l2, weight=weight)
    assert actual < oracle.compute_optimal_value(X, y, l2, weight) * (1 + 1e-7)


@pytest.mark.parametrize(
    "perturb", [add_outlier, add_outliers, add_timestamps, add_dependent_columns, add_heavy_tails]
)
@pytest.mark.parametrize("storage", ["rows", "sparse"])
def test_wide_fit_reaches_optimum_on_ill_conditioned_data(perturb, storage):
    X, y = make_classification(40, 600, correlation=0.5)
    perturb(X, y, np.random.default_rng(1))
    result = fit_arrays(X, y, 100.0, storage=storage)
    assert result.status is SolverStatus.CONVERGED
    assert oracle.compute_objective(X, y, result.coef, 100.0) < oracle.compute_optimal_value(
        X, y, 100.0
    ) * (1 + 1e-7)


@pytest.mark.parametrize("load", [load_iris, load_wine])
def test_weak_multinomial_lasso_closes_duality_gap(load):
    # A shift common to all classes changes only the penalty: it is in the Hessian's null space.
    X, y = load(return_X_y=True)
    for l1 in np.geomspace(1e-4, 10, 60):
        result = fit_arrays(X, y, l1=l1)
        assert result.status is SolverStatus.CONVERGED
        assert oracle.compute_duality_gap(X, y, result.coef, 0.0, l1) < 1e-5
        actual = oracle.compute_objective(X, y, result.coef, l1=l1)
        assert result.objective == pytest.approx(actual, rel=1e-11)


@pytest.mark.parametrize("seed", range(4))
def test_fit_converges_when_sampled_hessian_misses_rare_indicators(seed):
    X, y = make_classification(400, 12, 12, seed, correlation=0.5)
    X = (np.linspace(0.5, 2.5, 12) < X).astype(float)
    result = fit_arrays(X, y, l1=0.01, max_iter=100)
    assert result.status is SolverStatus.CONVERGED
    refined = fit_arrays(X, y, l1=0.01, start=result.coef, tol=0.0).coef
    assert oracle.compute_duality_gap(X, y, refined, 0.0, 0.01) < 1e-5
    actual, expected = (
        oracle.compute_objective(X, y, coef, l1=0.01) for coef in (result.coef, refined)
    )
    assert actual < expected * (1 + 1e-7)


@pytest.mark.parametrize("seed", range(4))
def test_final_step_keeps_saturated_row_correct(seed):
    # One extreme value saturates its row at no cost, so the optimum is that of the other rows.
    X, y = make_classification(60, 6, seed=seed)
    expected = oracle.compute_objective(
        X[1:], y[1:], fit_arrays(X[1:], y[1:], l1=0.01).coef, l1=0.01
    )
    X = np.column_stack([X, 1e18 * (np.arange(60) == 0)])
    first = fit_arrays(X, y, l1=0.01)
    for result in first, fit_arrays(X, y, l1=0.01, start=first.coef):
        assert result.status is SolverStatus.CONVERGED
        assert oracle.compute_objective(X, y, result.coef, l1=0.01) == pytest.approx(
            expected, rel=1e-7
        )


@pytest.mark.parametrize("seed", [0, 1, 4])
def test_outlier_row_does_not_stop_approximate_hessian_early(seed):
    X, y = make_classification(300, 40, 12, seed, correlation=0.5)
    add_outlier_row(X, y, None)
    result = fit_arrays(X, y, l1=20.0, storage="sparse")
    assert result.status is SolverStatus.CONVERGED
    # Stored dense, the same rows get the full Hessian from the start.
    assert oracle.compute_objective(X, y, result.coef, l1=20.0) < fit_arrays(
        X, y, l1=20.0
    ).objective * (1 + 1e-7)


@pytest.mark.parametrize("storage", oracle.STORAGES)
def test_complete_separation_is_reported(storage):
    X, y = np.array([[1.0], [2], [3], [4]]), np.array([0, 0, 1, 1])
    result = fit_arrays(X, y, storage=storage)
    assert result.status is SolverStatus.SEPARATED
    assert oracle.compute_loss(X, y, result.coef) < 1e-6
    assert fit_arrays(X, y, l2=1e-8, storage=storage).status is SolverStatus.CONVERGED


@pytest.mark.parametrize(("row_count", "class_count"), [(100, 2), (300, 3), (100_000, 2)])
@pytest.mark.parametrize("flagged", [0, 1])
def test_quasi_complete_separation_is_reported(row_count, class_count, flagged):
    X, y = make_classification(row_count, 4, class_count)
    is_separated = np.isin(np.arange(row_count), np.flatnonzero(y == 1)[:7])
    X[:, 2] = is_separated == flagged
    result = fit_arrays(X, y)
    assert result.status is SolverStatus.SEPARATED
    limit = oracle.compute_optimal_value(X[~is_separated], y[~is_separated])
    assert oracle.compute_loss(X, y, result.coef) < limit * (1 + 1e-7)


@pytest.mark.parametrize("storage", oracle.STORAGES)
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(
    ("row_count", "column_count", "l1"), [(50, 4, 0.0), (100_000, 4, 0.0), (20, 900, 1.0)]
)
def test_non_finite_value_reports_its_column(storage, value, row_count, column_count, l1):
    X, y = make_classification(row_count, column_count)
    X[13, 2] = value
    result = fit_arrays(X, y, 1.0, l1, weight=1.0 * (np.arange(row_count) != 13), storage=storage)
    assert (result.status, result.column) == (SolverStatus.NOT_FINITE, 2)


@pytest.mark.parametrize("size", [1e200, 1e-200])
def test_overflow_and_underflow_report_their_column(size):
    X, y = make_classification(100, 3)
    result = fit_arrays(X * [1, size, 1], y)
    assert (result.status, result.column) == (SolverStatus.OUT_OF_RANGE, 1)


@pytest.mark.parametrize("size", [1e30, -1e30, 1e100, -1e100])
def test_extreme_outlier_converges_or_reports_its_column(size):
    X, y = make_classification(200, 3)
    X[0, 1] = size
    result = fit_arrays(X, y, 1.0)
    # The row is either saturated, with zero loss, or forces its column's coefficient to zero.
    unconstrained = fit_arrays(X[1:], y[1:], 1.0).coef
    is_misclassified = oracle.compute_loss(X[:1], y[:1], unconstrained) > 0
    expected = oracle.compute_optimal_value(X[1:, :: 1 + is_misclassified], y[1:], 1.0)
    if result.status is SolverStatus.CONVERGED:
        assert oracle.compute_objective(X, y, result.coef, 1.0) < expected * (1 + 1e-7)
    else:
        assert is_misclassified and result.column == 1 and np.isfinite(result.coef).all()


def test_max_iter_is_reported():
    result = fit_arrays(*make_classification(200, 3), max_iter=1)
    assert (result.status, result.iteration_count) == (SolverStatus.MAX_ITER_REACHED, 1)
