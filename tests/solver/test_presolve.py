import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from oddsmith.blocks import Block, Matrix, MemorySource
from oddsmith.solver import Penalty, SolverStatus, solve, solve_path
from oddsmith.solver.presolve import SingletonColumnPresolver
from tests.solver import oracle


def make_bag_of_words(class_count=2, seed=0, row_count=150, column_count=5000):
    """A few common columns, and thousands that one row uses or none does."""
    rng = np.random.default_rng(seed)
    common, y = oracle.make_classification(row_count, 6, class_count, seed)
    rare = rng.normal(size=(row_count, column_count)) * (
        rng.random((row_count, column_count)) < 0.3 / row_count
    )
    return np.hstack([common, rare]), y


def make_source(X, y, dense_count=0, boundaries=(), weight=None):
    whole = Block(Matrix(X[:, :dense_count], sp.csr_array(X[:, dense_count:])), y, weight)
    return MemorySource([whole.take(rows) for rows in np.split(np.arange(len(y)), boundaries)])


@settings(max_examples=15)
@given(
    seed=st.integers(0, 10_000),
    class_count=st.integers(2, 4),
    penalty=st.sampled_from([Penalty(0.1), Penalty(3.0), Penalty(0.5, 0.2), Penalty(0.0, 0.5)]),
    dense_count=st.sampled_from([0, 4, 6]),
    boundaries=st.sampled_from([(), (40, 40, 100)]),
    dtype=st.sampled_from([np.float64, np.float32]),
)
def test_presolved_fit_meets_original_kkt_conditions(
    seed, class_count, penalty, dense_count, boundaries, dtype
):
    X, y = make_bag_of_words(class_count, seed)
    X = X.astype(dtype)
    source = make_source(X, y, dense_count, boundaries)
    assert (
        SingletonColumnPresolver.from_source(source, [penalty]).reduced.column_count
        < X.shape[1] / 3
    )
    result = solve(source, class_count, penalty)
    X, coef = X.astype(float), result.coef
    assert result.status is SolverStatus.CONVERGED
    assert result.objective == pytest.approx(
        oracle.compute_objective(X, y, coef, penalty.l2, penalty.l1)
    )
    # The subgradient vanishes in every column, merged or not.
    subgradient = oracle.compute_gradient(X, y, coef)[:-1] + penalty.l2 * coef[:-1]
    subgradient += np.where(
        coef[:-1], penalty.l1 * np.sign(coef[:-1]), np.clip(-subgradient, -penalty.l1, penalty.l1)
    )
    assert abs(subgradient).max() < 5e-3
    assert not coef[:-1][~X.any(axis=0)].any()


def test_weighted_path_matches_fits_without_presolve():
    X, y = make_bag_of_words()
    source = make_source(X, y, weight=np.arange(len(y)) % 3.0)
    strengths = [5.0, 0.2]
    for l2, merged in zip(
        strengths, solve_path(source, 2, list(map(Penalty, strengths))), strict=True
    ):
        by_column = Penalty(np.full(X.shape[1], l2))
        assert SingletonColumnPresolver.from_source(source, [by_column]) is None
        expected = solve(source, 2, by_column)
        assert merged.objective == pytest.approx(expected.objective, rel=1e-7)
        assert_allclose(merged.coef, expected.coef, atol=1e-3)


def test_reduce_coef_preserves_logits():
    X, y = make_bag_of_words(class_count=3)
    presolver = SingletonColumnPresolver.from_source(
        make_source(X, y, dense_count=2), [Penalty(1.0)]
    )
    coef = np.random.default_rng(0).normal(size=(X.shape[1] + 1, 3))
    reduced = presolver.reduced.blocks[0].matrix.toarray()
    assert_allclose(
        oracle.compute_log_probabilities(reduced, presolver.reduce_coef(coef)),
        oracle.compute_log_probabilities(X, coef),
    )


@pytest.mark.parametrize("column", [3, 4321])
@pytest.mark.parametrize(
    ("value", "status"),
    [
        (np.nan, SolverStatus.NOT_FINITE),
        (np.inf, SolverStatus.NOT_FINITE),
        (1e200, SolverStatus.OUT_OF_RANGE),
    ],
)
def test_invalid_value_reports_original_column_index(column, value, status):
    X, y = make_bag_of_words()
    X[:, 4321] = 0.0
    X[7, column] = value
    result = solve(make_source(X, y), 2, Penalty(1.0))
    assert (result.status, result.column) == (status, column)


def test_all_empty_columns_give_intercept_only_model():
    y = np.array([0, 1, 1, 1])
    result = solve(make_source(np.zeros((4, 3000)), y), 2, Penalty(1.0))
    assert_allclose(result.coef[:, 0], [*np.zeros(3000), np.log(3)])
