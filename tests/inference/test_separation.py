import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.optimize import linprog

from oddsmith.blocks import Block, Matrix, MemorySource
from oddsmith.inference.estimation import fit_maximum_likelihood
from oddsmith.inference.separation import Separation


def fit_blocks(X, y, block_count=1):
    X, y = np.array(X, float).reshape(len(y), -1), np.array(y)
    partitions = np.array_split(range(len(y)), block_count)
    source = MemorySource([Block(Matrix(X[rows]), y[rows]) for rows in partitions])
    return fit_maximum_likelihood(source, y.max() + 1, [[j] for j in range(X.shape[1])])


def count_separable_rows(X, y):
    """Solve one linear program on all rows: maximize the number of margins that reach 1."""
    class_count = y.max() + 1
    identity, X = np.eye(class_count), np.column_stack([X, np.ones(len(y))])
    pairs = [(i, k) for i in range(len(y)) for k in range(class_count) if k != y[i]]
    margins = np.array([np.kron(identity[y[i]] - identity[k], X[i]) for i, k in pairs])
    margin_count, param_count = margins.shape
    result = linprog(
        np.append(np.zeros(param_count), -np.ones(margin_count)),
        np.hstack([-margins, np.eye(margin_count)]),
        np.zeros(margin_count),
        bounds=[(None, None)] * param_count + [(0, 1)] * margin_count,
    )
    slacks = result.x[param_count:]
    return len({i for (i, _), slack in zip(pairs, slacks, strict=True) if slack > 0.5})


@given(st.integers(0, 10**6), st.integers(2, 3), st.integers(1, 4), st.booleans())
def test_detection_matches_full_linear_program(seed, class_count, column_count, has_ties):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rng.integers(8, 40), column_count))
    X = X.round() if has_ties else X
    logits = X @ rng.normal(size=(column_count, class_count)) * rng.choice([0.5, 2, 6])
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    assume(len(set(y)) == class_count and np.linalg.matrix_rank(X - X[0]) == column_count)

    result, expected = fit_blocks(X, y, block_count=3), count_separable_rows(X, y)
    assert isinstance(result, Separation) == (expected > 0)
    if expected:
        assert result.row_count == expected == count_separable_rows(X[:, result.terms], y)


def test_noise_columns_are_not_reported():
    X = np.random.default_rng(0).normal(size=(5000, 6))
    result = fit_blocks(X, (X[:, 1] + X[:, 4] > 0.3).astype(int), block_count=4)
    assert result == Separation([1, 4], 5000, is_complete=True)


def test_single_separated_row_is_detected():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30_000, 3)), rng.integers(0, 2, 30_000)
    X[:, 2] = np.arange(30_000) == 17_001
    assert fit_blocks(X, y, block_count=4) == Separation([2], 1, is_complete=False)


@pytest.mark.parametrize("overlap", [1e-2, 1e-6])
def test_small_overlap_is_not_separation(overlap):
    y = [0, 0, 0, 1, 1, 1]
    assert not isinstance(fit_blocks([-2, -1, overlap, 0, 1, 2], y), Separation)
    assert fit_blocks([-2, -1, 0, 0, 1, 2], y) == Separation([0], 4, is_complete=False)


def test_saturated_outlier_is_not_separation():
    x, y = [0] * 5 + [1] * 5, [1, 0, 0, 0, 0, 1, 1, 1, 0, 0]
    estimate, _ = fit_blocks([*x, 1e9], [*y, 1])
    assert estimate.params == pytest.approx([np.log(6), -np.log(4)], rel=1e-9)


def test_certified_fit_skips_linear_program(monkeypatch):
    monkeypatch.delattr("oddsmith.inference.estimation.find_separation")
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 4))
    y = (8 * X[:, 0] > rng.logistic(size=2000)).astype(int)
    assert not isinstance(fit_blocks(X, y), Separation)
