import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from oddsmith.blocks import Block, Matrix
from oddsmith.solver import compute_logits

X = np.arange(220.0).reshape(11, 20) % 7
MATRICES = [
    Matrix.from_array(X),
    Matrix.from_array(np.asfortranarray(X, np.float32)),
    Matrix.from_array(X.astype(int)),
    Matrix.from_array(X.astype(">f8")),
    Matrix.from_array(np.repeat(X, 2, axis=1)[:, ::2]),
    Matrix.from_array(X[::-1].copy()[::-1]),
    Matrix.from_array(np.asfortranarray(X[:, ::-1])[:, ::-1]),
    Matrix.from_array(sp.coo_matrix(X.astype(np.int8))),
    Matrix(X[:, :9], sp.csc_array(X[:, 9:])),
]


@pytest.mark.parametrize("matrix", MATRICES)
@pytest.mark.parametrize(
    "rows", [slice(3, 8), slice(5, 2), slice(None, None, -2), [4, 4, 0], [-1], X[:, 0] > 2]
)
def test_take_matches_numpy_indexing(matrix, rows):
    taken = pickle.loads(pickle.dumps(matrix.take(rows)))
    assert_array_equal(taken.toarray(), X[rows])
    coef = np.arange(21.0)[:, None]
    assert_allclose(compute_logits(taken, coef), X[rows] @ coef[:-1] + 20)
    assert_allclose(
        compute_logits(matrix.take(slice(2, 9)).take(slice(1, 4)), coef), X[3:6] @ coef[:-1] + 20
    )


@pytest.mark.parametrize("matrix", MATRICES)
def test_take_columns_spans_dense_and_sparse_parts(matrix):
    assert_array_equal(matrix.take_columns(np.array([1, 8, 9, 19])).toarray(), X[:, [1, 8, 9, 19]])


@pytest.mark.parametrize("array", [X, X.T, X[:, :-1], X.T[2:], X.astype(np.float32)])
def test_float_arrays_are_not_copied(array):
    assert np.shares_memory(Matrix.from_array(array).dense, array)


def test_lengths_and_row_indices_are_validated():
    with pytest.raises(IndexError):
        Matrix.from_array(X).take(np.array([11]))
    with pytest.raises(ValueError, match="one entry for each"):
        Block(Matrix.from_array(X), np.zeros(10))
    with pytest.raises(ValueError, match="dense has 11 rows"):
        Matrix(X, sp.csr_array(X[1:]))
