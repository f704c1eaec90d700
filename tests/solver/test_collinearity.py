"""Nearly collinear columns, against the optimum of an equivalent well-conditioned problem."""

import numpy as np
import pytest

from oddsmith.solver import SolverStatus
from tests.solver import oracle
from tests.solver.oracle import fit_arrays, make_classification


def assert_reaches(expected, X, y, l2=0.0, l1=0.0, **keywords):
    result = fit_arrays(X, y, l2, l1, **keywords)
    assert result.status is SolverStatus.CONVERGED
    assert oracle.compute_objective(X, y, result.coef, l2, l1) < expected * (1 + 1e-7)
    return result


@pytest.mark.parametrize("storage", ["rows", "sparse"])
@pytest.mark.parametrize("difference", [1e-6, 1e-7, 1e-8, 1e-9])
@pytest.mark.parametrize(("row_count", "class_count"), [(500, 2), (500, 3), (20_000, 2)])
def test_near_duplicate_columns_reach_optimum(row_count, class_count, difference, storage):
    X, y = make_classification(row_count, 6, class_count)
    X[:, 1] = X[:, 0] + difference * X[:, 1]
    differenced = np.column_stack([X[:, 0], (X[:, 1] - X[:, 0]) / difference, X[:, 2:]])
    assert_reaches(oracle.compute_optimal_value(differenced, y), X, y, storage=storage)


@pytest.mark.parametrize("seconds", [1e4, 60, 5])
@pytest.mark.parametrize(("l2", "l1"), [(0.0, 0.0), (1.0, 0.0), (0.0, 1.0), (0.5, 0.5)])
@pytest.mark.parametrize(("column_count", "class_count"), [(6, 2), (6, 3), (200, 2)])
def test_timestamps_without_intercept_reach_optimum(column_count, class_count, l2, l1, seconds):
    X, y = make_classification(1000, column_count, class_count)
    X[:, :2] = 1.7e9 + seconds * X[:, :2]
    # With w = (-a, a + b / 1.7e9), the timestamps act as their difference and a free constant.
    differenced = np.column_stack([X[:, 1] - X[:, 0], X[:, 1] / 1.7e9, X[:, 2:]])
    factors = np.append([2, 0], np.ones(column_count - 2))
    coef = fit_arrays(differenced, y, l2 * factors, l1 * factors, intercept=False).coef
    coef[:2] = -coef[0], coef[0] + coef[1] / 1.7e9
    assert_reaches(oracle.compute_objective(X, y, coef, l2, l1), X, y, l2, l1, intercept=False)


def test_exact_dependence_does_not_fit_rounding_error():
    X, y = make_classification(500, 6)
    X[:, 1] = X[:, 0] + 1e-8 * X[:, 1]
    expected = fit_arrays(X, y).objective
    result = assert_reaches(expected, np.column_stack([X, X[:, 3] + X[:, 4] / 3, X[:, 1]]), y)
    assert result.objective == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("l1", [1.0, 0.01])
def test_wide_lasso_on_near_duplicates_closes_duality_gap(l1):
    X, y = make_classification(60, 600)
    X[:, 300:] = X[:, :300] + 1e-5 * X[:, 300:]
    refined = fit_arrays(X, y, l1=l1, tol=0.0).coef
    assert oracle.compute_duality_gap(X, y, refined, 0.0, l1) < 1e-7
    assert_reaches(oracle.compute_objective(X, y, refined, l1=l1), X, y, l1=l1)


@pytest.mark.parametrize(("l2", "l1"), [(0.0, 0.01), (0.005, 0.005)])
def test_weak_multinomial_lasso_with_outlier_row_takes_few_passes(l2, l1):
    X, y = make_classification(50, 150, 4, correlation=0.95)
    X[17] *= 1e5
    result = fit_arrays(X, y, l2, l1)
    assert result.status is SolverStatus.CONVERGED
    assert result.pass_count < 200
    assert oracle.compute_duality_gap(X, y, result.coef, l2, l1) < 1e-6


@pytest.mark.parametrize("scale", [1, 1000])
@pytest.mark.parametrize("is_separated", [False, True])
def test_rare_indicator_beside_near_duplicates_reports_only_true_separation(is_separated, scale):
    X, y = make_classification(200_000, 20)
    weight = np.random.default_rng(0).lognormal(0, 3, len(y))
    X[:, 0] *= scale
    X[:, 1], X[:, 2] = X[:, 0] + 1e-4 * X[:, 1], 0.0
    X[np.flatnonzero(y == 0)[:14], 2] = 1
    X[np.flatnonzero(y == 1)[:2], 2] = not is_separated
    expected = SolverStatus.SEPARATED if is_separated else SolverStatus.CONVERGED
    assert fit_arrays(X, y, weight=weight).status is expected
