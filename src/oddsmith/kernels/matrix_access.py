"""The buffers that kernels receive, and matrix products on a tile of rows in any storage."""

from typing import Any, NamedTuple

import numpy as np
from numba import from_dtype, types
from numba.extending import typeof_impl

from oddsmith.kernels.jit import jit_inline, jit_nonallocating
from oddsmith.kernels.matmul import add_product, add_transposed_product, assume_contiguous

_ONE = np.uint64(1)
_PREFETCH_STREAMS = 16  # Columns of a column-major tile that are read at once.
_DOUBLES_PER_CACHE_LINE = 8
_GATHER_BATCH_SIZE = 128


class MatrixBuffers(NamedTuple):
    """Dense columns, contiguous along either axis, followed by CSR columns."""

    dense: np.ndarray
    indptr: np.ndarray
    """Relative to indptr[0]. Empty if there are no sparse columns."""
    indices: np.ndarray
    data: np.ndarray


class TargetBuffers(NamedTuple):
    y: np.ndarray
    weight: np.ndarray
    """Empty if every weight is 1."""
    offset: np.ndarray
    """(rows, outputs), or empty."""


@typeof_impl.register(MatrixBuffers)
@typeof_impl.register(TargetBuffers)
def _get_generic_type(arrays: Any, context: Any) -> Any:
    """Type the buffers so that one compilation serves both memory orders and read-only arrays."""
    members = [
        types.Array(from_dtype(a.dtype), a.ndim, "C" if a.ndim == 1 else "A", readonly=True)
        for a in arrays
    ]
    return types.NamedTuple(members, type(arrays))


@jit_inline
def is_row_major(dense: np.ndarray) -> bool:
    return dense.strides[1] == dense.itemsize or dense.shape[1] <= 1


@jit_inline
def get_row_span(matrix: MatrixBuffers, row: int) -> tuple[int, int]:
    """Return the range of a row's sparse entries. It is unsigned, to skip wraparound checks."""
    return matrix.indptr[row] - matrix.indptr[0], matrix.indptr[row + 1] - matrix.indptr[0]


@jit_inline
def write_tile_logits(
    matrix: MatrixBuffers,
    start: int,
    stop: int,
    shift: np.ndarray,
    coef: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[k, i] = coef[k] @ (matrix[start + i] - shift, 1)."""
    tile = matrix.dense[start:stop]
    row_count, dense_count = tile.shape
    for k in range(len(coef)):
        intercept = coef[k, -1]
        for i in range(row_count):
            out[k, i] = intercept
    next_tile_offset = row_count * tile.strides[0]
    if dense_count and is_row_major(tile):
        add_transposed_product(out, coef, tile, None, shift, next_tile_offset)
    else:
        for j in range(0, dense_count, _PREFETCH_STREAMS):
            columns = tile.T[j : j + _PREFETCH_STREAMS]
            add_product(out, coef[:, j:], columns, shift[j:], None, next_tile_offset)
    indptr, indices, data = matrix.indptr[start : stop + 1], matrix.indices, matrix.data
    for k in range(len(coef) if len(indptr) else 0):
        sparse_coef, logits, base = coef[k, dense_count:], out[k], matrix.indptr[0]
        entry = indptr[0] - base
        for i in range(row_count):
            total, last = 0.0, indptr[i + 1] - base
            while entry < last:
                total += data[entry] * sparse_coef[indices[entry]]
                entry += _ONE
            logits[i] += total


@jit_inline
def add_weighted_rows(
    matrix: MatrixBuffers,
    start: int,
    stop: int,
    shift: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[k] += the sum over i of weights[k, i] * (matrix[start + i] - shift, 1)."""
    tile = matrix.dense[start:stop]
    row_count, dense_count = tile.shape
    prefetch_offset = row_count * tile.strides[0] * 3 // 2  # The second half of the next tile.
    if is_row_major(tile):
        add_product(out, weights, tile, None, shift, prefetch_offset)
    else:
        add_transposed_product(out, weights, tile.T, shift, None, prefetch_offset)
    indptr, indices, data = matrix.indptr[start : stop + 1], matrix.indices, matrix.data
    for k in range(len(out)):
        row_weights, total = weights[k], 0.0
        if len(indptr):
            sums, base = out[k, dense_count:], matrix.indptr[0]
            entry = indptr[0] - base
            for i in range(row_count):
                weight, last = row_weights[i], indptr[i + 1] - base
                total += weight
                while entry < last:
                    sums[indices[entry]] += weight * data[entry]
                    entry += _ONE
        else:
            for i in range(row_count):
                total += row_weights[i]
        out[k, -1] += total


@jit_nonallocating
def gather_rows(
    matrix: MatrixBuffers,
    row_indices: np.ndarray,
    shift: np.ndarray,
    scale: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[i] = scale[i] * (matrix.dense[row_indices[i]] - shift)."""
    dense = matrix.dense
    if is_row_major(dense):
        for i in range(len(row_indices)):
            row, factor = assume_contiguous(dense[row_indices[i]]), scale[i]
            for j in range(len(row)):
                out[i, j] = factor * (row[j] - shift[j])
        return
    aligned_count = dense.shape[1] - dense.shape[1] % _DOUBLES_PER_CACHE_LINE
    for first in range(0, len(row_indices), _GATHER_BATCH_SIZE):
        batch = row_indices[first : first + _GATHER_BATCH_SIZE]
        factors, out_rows = scale[first:], out[first:]
        for start in range(0, aligned_count, _DOUBLES_PER_CACHE_LINE):
            for i in range(len(batch)):
                row, factor = np.uint64(batch[i]), factors[i]
                for j in range(_DOUBLES_PER_CACHE_LINE):
                    column = np.uint64(start + j)
                    out_rows[i, column] = factor * (dense[row, column] - shift[column])
        for j in range(aligned_count, dense.shape[1]):
            for i in range(len(batch)):
                out_rows[i, j] = factors[i] * (dense[np.uint64(batch[i]), j] - shift[j])
