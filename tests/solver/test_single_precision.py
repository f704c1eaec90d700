import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from oddsmith.blocks import Block, Matrix
from oddsmith.solver import SolverStatus
from oddsmith.solver.derivatives import PassRequest
from oddsmith.solver.single_precision import evaluate_block_in_float32
from tests.solver import oracle
from tests.solver.oracle import fit_arrays, make_classification


@pytest.mark.parametrize("is_null", [False, True])
@pytest.mark.parametrize("scale", [1.0, 1e-25, 1e25])
def test_float32_pass_matches_numpy(scale, is_null):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1500, 7)) * scale, rng.integers(37, size=1500)
    weight, offset = rng.random(1500), rng.normal(size=(1500, 37))
    units = np.append(np.full(7, scale), 1.0)
    coef = rng.normal(size=(37, 8)) / units
    if is_null:
        coef[:, :-1], offset = 0.0, None
    request, block = PassRequest(moments=True, pooled=True), Block(Matrix(X), y, weight, offset)
    result = evaluate_block_in_float32(coef, np.zeros(7), request, block)

    design = np.column_stack([X, np.ones(1500)]) / units
    p = softmax(design @ (coef * units).T + (0 if is_null else offset), axis=1)
    curvature = weight[:, None] * p * (1 - p)
    assert result.loss == pytest.approx(-weight @ np.log(p[np.arange(1500), y]), rel=1e-7)
    expected_gradient = oracle.compute_gradient(X, y, coef.T, weight, offset).T
    assert_allclose(result.gradient / units, expected_gradient / units, atol=1e-4)
    assert_allclose(result.moments[0] / units, curvature.T @ design, atol=1e-4)
    assert_allclose(result.moments[1] / units**2, curvature.T @ design**2, rtol=1e-5)
    row_curvature = curvature.sum(axis=1)
    third_moments = result.moments[2].sum(axis=0) / units**3
    assert_allclose(third_moments, row_curvature @ np.abs(design) ** 3, rtol=1e-5)
    gram = result.grams[0] / np.outer(units, units)
    assert_allclose(gram, design.T * row_curvature @ design, atol=1e-3)


def test_unpenalized_dependent_columns_do_not_drift_in_float32():
    X, y = make_classification(9000, 30, 150)
    dependent = np.column_stack([X, X[:, :5] + X[:, 5:10] + 3, np.zeros(9000), np.ones(9000)])
    expected, result = fit_arrays(X, y), fit_arrays(dependent, y)
    assert result.status is SolverStatus.CONVERGED
    assert result.objective == pytest.approx(expected.objective, rel=1e-7)
    assert np.abs(result.coef).max() < 10
