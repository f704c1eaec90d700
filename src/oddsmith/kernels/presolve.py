"""Merges each sparse row's singleton columns into one. `solver/presolve.py` has the derivation."""

import numpy as np

from oddsmith.kernels.jit import jit_nonallocating
from oddsmith.kernels.matrix_access import MatrixBuffers, get_row_span


@jit_nonallocating
def merge_singleton_columns(
    matrix: MatrixBuffers,
    entry_counts: np.ndarray,
    column_map: np.ndarray,
    scales: np.ndarray,
    column_count: int,
    out: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> int:
    """Append a column for each row that has singleton entries, and return the new `column_count`.

    Other entries move to `column_map[column]`. For a singleton column, this sets `column_map` and
    `scales`. `out` receives the CSR arrays (data, indices, indptr).
    """
    data, indices, indptr = out
    dense_count, size = matrix.dense.shape[1], 0
    for row in range(len(matrix.dense)):
        first, last = get_row_span(matrix, row)
        squared_norm = 0.0
        for entry in range(first, last):
            j, x = matrix.indices[entry], np.float64(matrix.data[entry])
            is_singleton = entry_counts[j] == 1
            indices[size], data[size] = column_map[j] - dense_count, x
            size += not is_singleton
            squared_norm += x * x if is_singleton else 0.0
        if squared_norm != 0:
            norm = np.sqrt(squared_norm)
            for entry in range(first, last):
                j = matrix.indices[entry]
                if entry_counts[j] == 1:
                    column_map[j], scales[j] = column_count, matrix.data[entry] / norm
            indices[size], data[size] = column_count - dense_count, norm
            size, column_count = size + 1, column_count + 1
        indptr[row + 1] = size
    return column_count
