import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from oddsmith.blocks import Block, Matrix, MemorySource
from oddsmith.solver import compute_gradient, compute_hessian, compute_logits, compute_probabilities
from tests.solver import oracle


@pytest.mark.parametrize("storage", oracle.STORAGES)
@given(
    row_count=st.integers(0, 600),
    column_count=st.integers(1, 70),
    output_count=st.sampled_from([1, 3, 4, 6]),
    dtype=st.sampled_from([np.float64, np.float32]),
    has_weights=st.booleans(),
)
def test_derivatives_match_numpy_for_every_shape_and_storage(
    storage, row_count, column_count, output_count, dtype, has_weights
):
    rng = np.random.default_rng(row_count)
    stored = (
        rng.normal(size=(row_count, column_count)) * (rng.random((row_count, column_count)) < 0.5)
    ).astype(dtype)
    X, matrix = stored.astype(float), oracle.STORAGES[storage](stored)
    y, coef = (
        rng.integers(max(2, output_count), size=row_count),
        rng.normal(size=(column_count + 1, output_count)),
    )
    weight = (
        rng.random(row_count) * (rng.random(row_count) < 0.8) if has_weights else np.ones(row_count)
    )
    offset = rng.normal(size=(row_count, output_count)) if has_weights else None
    source = MemorySource([Block(matrix, y, weight if has_weights else None, offset)])

    loss, gradient = compute_gradient(source, coef)
    assert_allclose(loss, oracle.compute_loss(X, y, coef, weight, offset), rtol=1e-13)
    assert_allclose(gradient, oracle.compute_gradient(X, y, coef, weight, offset), atol=1e-11)
    assert_allclose(
        compute_hessian(source, coef), oracle.compute_hessian(X, coef, weight, offset), atol=1e-11
    )
    expected = np.exp(oracle.compute_log_probabilities(X, coef))
    assert_allclose(compute_probabilities(compute_logits(matrix, coef)), expected, rtol=1e-12)


def test_derivatives_match_numpy_across_threads_and_chunks():
    X, y = oracle.make_classification(60_000, 20)
    coef = np.linspace(-1, 1, 21)[:, None]
    for store in oracle.STORAGES.values():
        source = MemorySource([Block(store(X), y)])
        assert len(source.blocks) > 1
        assert_allclose(compute_hessian(source, coef), oracle.compute_hessian(X, coef), atol=1e-8)
        assert_allclose(compute_logits(store(X), coef), X @ coef[:-1] + coef[-1], atol=1e-13)


def test_noncanonical_csr_is_read_without_modification():
    indices, starts = np.array([2, 0, 2, 1, 1, 0], np.int64), np.array([0, 3, 3, 6], np.int64)
    X = sp.csr_array((np.arange(1.0, 7.0), indices.copy(), starts), shape=(3, 3))
    coef = np.array([[0.1], [-0.2], [0.3], [0.4]])
    actual = compute_hessian(MemorySource([Block(Matrix.from_array(X), np.array([0, 1, 0]))]), coef)
    assert_allclose(
        actual, oracle.compute_hessian(np.array([[2, 0, 4], [0, 0, 0], [6, 9, 0]]), coef)
    )
    assert X.indices.tolist() == indices.tolist()


def test_probabilities_handle_extreme_logits():
    z = np.array([[-np.inf], [-1e300], [-700.0], [0.0], [np.inf]])
    assert_allclose(compute_probabilities(z)[:, 1], [0, 0, np.exp(-700), 0.5, 1], rtol=1e-14)
    assert compute_probabilities(np.array([[1e300, 0, -1e300]])).tolist() == [[1, 0, 0]]
    assert np.isnan(compute_probabilities(np.array([[np.nan]]))).all()
    assert np.isnan(compute_probabilities(np.array([[0, np.nan, 1]]))).all()


def test_mismatched_coef_shape_is_rejected():
    with pytest.raises(ValueError, match="2 coefficients for 3 columns"):
        compute_logits(Matrix.from_array(np.ones((1, 3))), np.ones((3, 1)))
