"""Sign constraints, against SciPy's L-BFGS-B."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import Bounds, minimize

from oddsmith.blocks import Block, Matrix, MemorySource
from oddsmith.solver import Penalty, SolverStatus, solve_path
from tests.solver import oracle
from tests.solver.oracle import fit_arrays, make_classification


def minimize_with_lbfgsb(X, y, l2, l1, nonnegative):
    """Return the least objective. Each coefficient is the difference of two nonnegative parts."""
    shape = (2, X.shape[1] + 1, 1 if y.max() == 1 else y.max() + 1)
    is_penalized = np.append(np.ones(X.shape[1]), 0)[:, None]

    def evaluate(flat):
        parts = flat.reshape(shape)
        coef = parts[0] - parts[1]
        value = oracle.compute_objective(X, y, coef, l2) + l1 * (is_penalized * parts).sum()
        gradient = oracle.compute_gradient(X, y, coef) + l2 * is_penalized * coef
        return value, (np.array([gradient, -gradient]) + l1 * is_penalized).ravel()

    upper = np.full(shape, np.inf)
    upper[1, :-1][nonnegative] = 0
    bounds, options = Bounds(0, upper.ravel()), {"ftol": 1e-14, "gtol": 1e-9}
    return minimize(evaluate, np.zeros(upper.size), jac=True, bounds=bounds, options=options).fun


def assert_matches_lbfgsb(X, y, l2, l1, nonnegative, **keywords):
    result = fit_arrays(X, y, l2, l1, nonnegative=nonnegative, **keywords)
    assert result.status is SolverStatus.CONVERGED
    assert (result.coef[:-1][nonnegative] >= 0).all()
    actual = oracle.compute_objective(X, y, result.coef, l2, l1)
    assert result.objective == pytest.approx(actual, rel=1e-7)
    assert actual == pytest.approx(minimize_with_lbfgsb(X, y, l2, l1, nonnegative), rel=1e-7)


@settings(max_examples=30)
@given(
    seed=st.integers(0, 10_000),
    class_count=st.integers(2, 4),
    l2=st.sampled_from([0.0, 0.01, 10.0]),
    l1=st.sampled_from([0.0, 0.0, 2.0]),
    storage=st.sampled_from(list(oracle.STORAGES)),
    has_start=st.booleans(),
)
def test_constrained_fit_matches_lbfgsb(seed, class_count, l2, l1, storage, has_start):
    X, y = make_classification(200, 8, class_count, seed, correlation=0.7)
    rng = np.random.default_rng(seed)
    start = rng.normal(0, 0.1, (9, 1 if class_count == 2 else class_count)) if has_start else None
    assert_matches_lbfgsb(X, y, l2, l1, rng.random(8) < 0.6, storage=storage, start=start)


@pytest.mark.parametrize(
    ("row_count", "column_count", "class_count", "l1"),
    [(60_000, 8, 2, 0.0), (50, 1500, 2, 0.0), (50, 1500, 2, 2.0), (600, 20, 40, 0.0)],
    ids=["subsample", "diagonal", "working-set", "many-classes"],
)
def test_constraints_hold_in_every_code_path(row_count, column_count, class_count, l1):
    X, y = make_classification(row_count, column_count, class_count)
    assert_matches_lbfgsb(X, y, 5.0, l1, np.arange(column_count) % 3 > 0)


def test_nonnegative_increments_give_isotonic_regression():
    # The event rates are 0.2, 0.6, 0.4 and 0.8, and the two violators pool to 0.5.
    X = np.repeat(np.tri(4, 3, -1), 5, axis=0)
    y = (np.arange(5) < np.array([[1], [3], [2], [4]])).ravel().astype(int)
    coef = fit_arrays(X, y, nonnegative=True).coef
    assert coef[1, 0] == 0
    assert_allclose(np.exp(oracle.compute_log_probabilities(X, coef))[::5, 1], [0.2, 0.5, 0.5, 0.8])


def test_constraint_prevents_separation_only_in_its_direction():
    X, y = np.array([[1.0], [2], [3], [4]]), np.array([0, 0, 1, 1])
    assert fit_arrays(X, y, nonnegative=True).status is SolverStatus.SEPARATED
    result = fit_arrays(-X, y, nonnegative=True)
    assert (result.status, result.coef[0, 0]) == (SolverStatus.CONVERGED, 0)


def test_path_can_add_constraints():
    X, y = make_classification(200, 8)
    penalties = [Penalty(1.0), Penalty(1.0, nonnegative=True)]
    free, constrained = solve_path(MemorySource([Block(Matrix.from_array(X), y)]), 2, penalties)
    assert free.coef[:-1].min() < 0
    assert_allclose(constrained.coef, fit_arrays(X, y, 1.0, nonnegative=True).coef, atol=1e-9)
