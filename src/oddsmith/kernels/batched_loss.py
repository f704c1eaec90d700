"""Kernels for inference: the losses of many models in one data pass, and leverages."""

import numpy as np

from oddsmith.kernels.jit import jit_inline, jit_nonallocating
from oddsmith.kernels.loss import SATURATION_MARGIN
from oddsmith.kernels.math_functions import exp, log1p
from oddsmith.kernels.matrix_access import (
    MatrixBuffers,
    TargetBuffers,
    add_weighted_rows,
    get_row_span,
    write_tile_logits,
)


@jit_inline
def _add_binary_losses(
    y: np.ndarray, weight: np.ndarray, logits: np.ndarray, losses: np.ndarray
) -> None:
    """Overwrite one model's `logits` with weighted residuals, and add to `losses` by row."""
    for i in range(len(y)):
        margin = logits[i] if y[i] else -logits[i]
        odds = 0.0 if abs(margin) > SATURATION_MARGIN else exp(-abs(margin))
        error = (odds if margin > 0 else 1.0) / (1.0 + odds)
        losses[i] += weight[i] * (log1p(odds) - (0.0 if margin > 0 else margin))
        logits[i] = weight[i] * (-error if y[i] else error)


@jit_inline
def _add_softmax_losses(
    y: np.ndarray, weight: np.ndarray, logits: np.ndarray, losses: np.ndarray, work: np.ndarray
) -> None:
    """The multinomial case. Class 0 is the reference: its logit is zero and is not stored."""
    maximum, total = work[0], work[1]
    for i in range(len(y)):
        maximum[i] = 0.0
    for k in range(len(logits)):
        for i in range(len(y)):
            maximum[i] = max(maximum[i], logits[k, i])
    for i in range(len(y)):
        losses[i] += weight[i] * (maximum[i] - (logits[y[i] - 1, i] if y[i] else 0.0))
    for i in range(len(y)):
        total[i] = 0.0 if maximum[i] > SATURATION_MARGIN else exp(-maximum[i])
    for k in range(len(logits)):
        for i in range(len(y)):
            shifted = logits[k, i] - maximum[i]
            logits[k, i] = 0.0 if shifted < -SATURATION_MARGIN else exp(shifted)
            total[i] += logits[k, i]
    for i in range(len(y)):
        losses[i] += weight[i] * log1p(total[i] - 1.0)
    for k in range(len(logits)):
        for i in range(len(y)):
            logits[k, i] = weight[i] * (logits[k, i] / total[i] - (y[i] == k + 1))


@jit_nonallocating
def add_batched_losses(
    matrix: MatrixBuffers,
    targets: TargetBuffers,
    shift: np.ndarray,
    coef: np.ndarray,
    gradient: np.ndarray,
    losses: np.ndarray,
    work: np.ndarray,
) -> None:
    """Add each model's gradient, and its partial losses to `losses`, (models, tile size).

    `coef` has a row for each class after the first, model by model.
    `work` is scratch filled with ones, (3 + len(coef), tile size).
    """
    output_count, tile_size, logits = len(coef) // len(losses), work.shape[1], work[3:]
    for start in range(0, len(targets.y), tile_size):
        stop = min(start + tile_size, len(targets.y))
        y, weight = targets.y[start:stop], work[2]
        for i in range(len(y) if len(targets.weight) else 0):
            weight[i] = targets.weight[start + i]
        write_tile_logits(matrix, start, stop, shift, coef, logits)
        for model in range(len(losses)):
            if output_count == 1:
                _add_binary_losses(y, weight, logits[model], losses[model])
            else:
                model_logits = logits[model * output_count : (model + 1) * output_count]
                _add_softmax_losses(y, weight, model_logits, losses[model], work)
        add_weighted_rows(matrix, start, stop, shift, logits, gradient)


@jit_nonallocating
def write_leverages(
    matrix: MatrixBuffers, shift: np.ndarray, inverse: np.ndarray, work: np.ndarray, out: np.ndarray
) -> None:
    """out[i] = x' inverse x, for x = (row i, 1). `work` is scratch, (dense columns, tile size)."""
    (row_count, dense_count), tile_size = matrix.dense.shape, work.shape[1]
    dense_part = MatrixBuffers(matrix.dense, matrix.indptr[:0], matrix.indices, matrix.data)
    for start in range(0, row_count, tile_size):
        stop = min(start + tile_size, row_count)
        write_tile_logits(dense_part, start, stop, shift, inverse[:dense_count], work)
        totals = out[start:stop]
        for i in range(len(totals)):
            totals[i] = inverse[-1, -1]
        for j in range(dense_count):
            column, intercept_entry = matrix.dense[start:stop, j], inverse[j, -1]
            for i in range(len(totals)):
                totals[i] += column[i] * (work[j, i] + intercept_entry)
        for row in range(start, stop if len(matrix.indptr) else 0):
            first, last = get_row_span(matrix, row)
            for entry in range(first, last):
                index, value = matrix.indices[entry], matrix.data[entry]
                inverse_row = inverse[dense_count:][index]
                sparse_part = inverse_row[dense_count:]
                product = inverse_row[-1] + 0.5 * value * sparse_part[index]
                for j in range(dense_count):
                    product += inverse_row[j] * matrix.dense[row, j]
                for other in range(first, entry):
                    product += sparse_part[matrix.indices[other]] * matrix.data[other]
                out[row] += 2 * value * product
