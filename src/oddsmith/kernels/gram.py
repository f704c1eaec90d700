"""Second derivatives of the loss: weighted Gram matrices, or only the column moments."""

import numpy as np

from oddsmith.kernels.jit import jit_inline, jit_nonallocating
from oddsmith.kernels.matmul import PANEL_WIDTH, add_product
from oddsmith.kernels.matrix_access import MatrixBuffers, gather_rows, get_row_span
from oddsmith.kernels.sampling import hash_to_uniform

_PAIR_SEED_STRIDE = 7919  # Gives each pair of classes a different sample.


@jit_inline
def _add_sparse_products(
    matrix: MatrixBuffers,
    row: int,
    sqrt_weight: float,
    scaled_dense: np.ndarray,
    gram: np.ndarray,
    third_moments: np.ndarray,
) -> None:
    """Add each product of two entries once, in either triangle: indices may be unsorted."""
    dense_count = np.uint64(matrix.dense.shape[1])
    first, last = get_row_span(matrix, row)
    for entry in range(first, last):
        j, value = dense_count + matrix.indices[entry], matrix.data[entry]
        gram_row, weighted = gram[j], sqrt_weight * sqrt_weight * value
        gram_row[-1] += weighted
        gram_row[j] += 0.5 * weighted * value
        third_moments[j] += weighted * value * abs(value)
        for other in range(first, entry):
            gram_row[dense_count + matrix.indices[other]] += weighted * matrix.data[other]
        for column in range(dense_count):
            gram_row[column] += sqrt_weight * value * scaled_dense[column]


@jit_inline
def _add_batch(
    matrix: MatrixBuffers,
    row_indices: np.ndarray,
    sqrt_weights: np.ndarray,
    shift: np.ndarray,
    batch: np.ndarray,
    gram: np.ndarray,
    third_moments: np.ndarray,
) -> None:
    row_count, dense_count = len(row_indices), matrix.dense.shape[1]
    gather_rows(matrix, row_indices, shift, sqrt_weights, batch)
    for j in range(0, dense_count, PANEL_WIDTH):
        panel = batch[:row_count, j : min(j + PANEL_WIDTH, dense_count)]
        add_product(gram[j:, j:], batch[:row_count, j:dense_count].T, panel, None, None, None)
    intercept_row = gram[-1]
    for i in range(row_count):
        sqrt_weight, row = sqrt_weights[i], batch[i]
        intercept_row[-1] += sqrt_weight * sqrt_weight
        reciprocal = 1.0 / sqrt_weight
        for j in range(dense_count):
            intercept_row[j] += sqrt_weight * row[j]
            third_moments[j] += row[j] * row[j] * abs(row[j] * reciprocal)
        if len(matrix.indptr):
            _add_sparse_products(matrix, row_indices[i], sqrt_weight, row, gram, third_moments)


@jit_nonallocating
def add_grams(
    matrix: MatrixBuffers,
    shift: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    pairs: np.ndarray,
    sampling_rates: np.ndarray,
    log2_run_length: int,
    leverage: np.ndarray,
    grams: np.ndarray,
    third_moments: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """For each pair (a, b), add the rows' outer products, weighted by left[a] * right[b].

    If `leverage` is not empty, rows are importance-sampled with probability
    weight * leverage * the pair's rate. `third_moments` accumulates each column's weighted sum of
    |x|^3. Call `symmetrize_grams` on the result.
    """
    row_indices, sqrt_weights, batch = scratch
    row_count = left.shape[1]
    for pair in range(len(pairs)):
        a, b = left[pairs[pair, 0]], right[pairs[pair, 1]]
        rate = sampling_rates[pair] if len(leverage) else 0.0
        row = 0
        while row < row_count:
            size = 0
            while row < row_count and size < len(row_indices):
                weight = a[row] * b[row]
                row_indices[size] = row
                if len(leverage):
                    uniform = hash_to_uniform((row >> log2_run_length) + _PAIR_SEED_STRIDE * pair)
                    size += uniform < weight * leverage[row] * rate
                else:
                    size += weight > 0
                row += 1
            for i in range(size):
                weight = a[row_indices[i]] * b[row_indices[i]]
                min_weight = 1.0 / (leverage[row_indices[i]] * rate) if len(leverage) else 0.0
                sqrt_weights[i] = np.sqrt(max(weight, min_weight))
            selected = row_indices[:size]
            _add_batch(matrix, selected, sqrt_weights, shift, batch, grams[pair], third_moments)


@jit_nonallocating
def symmetrize_grams(grams: np.ndarray, dense_count: int) -> None:
    """Complete the partial matrices of `add_grams` in place."""
    size = grams.shape[1]
    for pair in range(len(grams)):
        gram = grams[pair]
        for j in range(size):
            for other in range(j):
                # Above the diagonal, the dense columns' rows hold only duplicates from the panels.
                total = gram[j, other] + (gram[other, j] if other >= dense_count else 0.0)
                gram[j, other] = gram[other, j] = total
            if dense_count <= j < size - 1:
                gram[j, j] *= 2


@jit_nonallocating
def add_moments(
    matrix: MatrixBuffers,
    shift: np.ndarray,
    weights: np.ndarray,
    moments: np.ndarray,
    sparse_moments: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """moments[:, k, j] += the sums of x, x^2 and |x|^3 over column j, weighted by weights[k].

    Those of sparse column j go to sparse_moments[k, j], so that an entry touches one cache line.
    """
    row_indices, ones, batch = scratch
    row_count, dense_count = matrix.dense.shape
    for start in range(0, row_count if dense_count else 0, len(row_indices)):
        size = min(len(row_indices), row_count - start)
        for i in range(size):
            row_indices[i], ones[i] = start + i, 1.0
        gather_rows(matrix, row_indices[:size], shift, ones, batch)
        for order in range(3):
            powers = batch[:size, :dense_count]
            add_product(moments[order], weights[:, start:], powers, None, None, None)
            for i in range(size if order < 2 else 0):
                for j in range(dense_count):
                    x = batch[i, j]
                    batch[i, j] = x * np.sqrt(x) if order else x * x
    for k in range(len(weights) if len(matrix.indptr) else 0):
        sums = sparse_moments[k]
        for row in range(row_count):
            first, last = get_row_span(matrix, row)
            weight = weights[k, row]
            for entry in range(first, last):
                j, x = matrix.indices[entry], matrix.data[entry]
                sums[j, 0] += weight * x
                sums[j, 1] += weight * x * x
                sums[j, 2] += weight * x * x * abs(x)
