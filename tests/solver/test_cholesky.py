import numpy as np
import pytest
from numpy.testing import assert_allclose

from oddsmith.solver import CholeskyFactor

ROWS = np.random.default_rng(0).normal(size=(9, 5))
GRAM = ROWS.T @ ROWS


@pytest.mark.parametrize(
    "factorize", [CholeskyFactor.from_positive_definite, CholeskyFactor.from_semidefinite]
)
def test_factor_matches_numpy(factorize):
    factor = factorize(GRAM)
    assert_allclose(factor.solve(ROWS[0]), np.linalg.solve(GRAM, ROWS[0]))
    assert_allclose(factor.compute_inverse(), np.linalg.inv(GRAM))
    assert_allclose(factor.log_determinant, np.linalg.slogdet(GRAM).logabsdet)


@pytest.mark.parametrize("matrix", [np.ones((2, 2)), -GRAM, GRAM * np.nan, np.diag([1, np.inf])])
def test_exact_factorization_rejects_invalid_matrix(matrix):
    with pytest.raises(np.linalg.LinAlgError):
        CholeskyFactor.from_positive_definite(matrix)


def test_semidefinite_factor_solves_consistent_singular_system():
    rows = ROWS[:, [0, 0, 1, 2]] * [1, 1, 1e6, 0]
    matrix, vector = rows.T @ rows, rows.T @ ROWS[:, 3]
    solution = CholeskyFactor.from_semidefinite(matrix).solve(vector + np.array([0, 0, 0, 1]))
    assert_allclose(matrix @ solution, vector)
    assert solution[3] == 0


@pytest.mark.parametrize("size", [1024, 1100])
def test_factorization_by_panels_matches_numpy(size):
    rows = np.random.default_rng(0).normal(size=(20, size))
    factor = CholeskyFactor.from_semidefinite(rows.T @ rows, 1.0)
    expected = np.linalg.cholesky(rows.T @ rows + np.eye(size))
    assert_allclose(np.tril(factor.lower), expected, atol=1e-10)


def test_factorization_by_panels_adds_jitter_after_a_negative_pivot():
    matrix = np.eye(1024)
    matrix[0, 900] = matrix[900, 0] = 1 + 1e-11
    lower = np.tril(CholeskyFactor.from_semidefinite(matrix).lower)
    assert_allclose(lower @ lower.T, matrix, atol=2e-10)
