"""Logits from coefficients, and probabilities from logits."""

from collections.abc import Callable
from functools import partial

import numpy as np

from oddsmith.blocks import Matrix
from oddsmith.blocks.parallel import (
    count_compute_bound_tasks,
    count_memory_bound_tasks,
    run_all,
    split_rows,
)
from oddsmith.kernels.prediction import write_logits, write_probabilities
from oddsmith.solver.derivatives import get_tile_size, validate_coef_shape

_MIN_PARALLEL_BYTES = 2**21
_MULTIPLY_ADD_NS = 0.05


def compute_logits(matrix: Matrix, coef: np.ndarray) -> np.ndarray:
    """Return (rows, outputs) logits for `coef`, (columns + 1, outputs). NaN propagates by row."""
    row_count, column_count = matrix.shape
    validate_coef_shape(coef, column_count)
    coef = np.require(coef.T, float, ["C", "W"])
    logits, shift = np.empty((row_count, len(coef))), np.zeros(matrix.dense_count)

    def fill_rows(rows: slice) -> None:
        part = matrix if rows.stop - rows.start == row_count else matrix.take(rows)
        work = np.empty((len(coef), get_tile_size(matrix, len(coef))))
        write_logits(part.buffers, shift, coef, work, logits[rows])

    product_ns = _MULTIPLY_ADD_NS * len(coef) * (matrix.nbytes / logits.itemsize)
    _run_in_parallel(fill_rows, row_count, matrix.nbytes + logits.nbytes, product_ns)
    return logits


def compute_probabilities(logits: np.ndarray) -> np.ndarray:
    """Return (rows, classes) probabilities for (rows, outputs) logits."""
    logits = np.require(logits, float, ["C", "W"])
    row_count, output_count = logits.shape
    probabilities = np.empty((row_count, max(2, output_count)))

    def fill_rows(rows: slice) -> None:
        write_probabilities(logits[rows].ravel(), output_count, probabilities[rows].ravel())

    _run_in_parallel(fill_rows, row_count, probabilities.nbytes)
    return probabilities


def _run_in_parallel(
    fill_rows: Callable[[slice], None], row_count: int, nbytes: int, duration_ns: float = 0.0
) -> None:
    if nbytes < _MIN_PARALLEL_BYTES:
        fill_rows(slice(0, row_count))
    else:
        count = max(count_memory_bound_tasks(nbytes), count_compute_bound_tasks(duration_ns))
        run_all([partial(fill_rows, rows) for rows in split_rows(row_count, count)])
