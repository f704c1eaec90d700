"""Logits and probabilities for each row."""

import numpy as np

from oddsmith.kernels.jit import jit_nonallocating
from oddsmith.kernels.math_functions import exp
from oddsmith.kernels.matrix_access import MatrixBuffers, write_tile_logits


@jit_nonallocating
def write_logits(
    matrix: MatrixBuffers, shift: np.ndarray, coef: np.ndarray, work: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out`, (rows, outputs). `work` is scratch, (outputs, tile size)."""
    for start in range(0, len(out), work.shape[1]):
        tile = out[start : start + work.shape[1]]
        write_tile_logits(matrix, start, start + len(tile), shift, coef, work)
        for k in range(len(coef)):
            for i in range(len(tile)):
                tile[i, k] = work[k, i]


@jit_nonallocating
def write_probabilities(logits: np.ndarray, output_count: int, out: np.ndarray) -> None:
    """Apply the softmax, or for one output the sigmoid. Both arrays are flat and row-major."""
    if output_count == 1:
        for i in range(len(logits)):
            odds = exp(-abs(logits[i]))
            larger = 1.0 / (1.0 + odds)
            out[2 * i] = odds * larger if logits[i] > 0 else larger
            out[2 * i + 1] = larger if logits[i] > 0 else odds * larger
        return
    for start in range(0, len(out), output_count):
        row_logits, row = logits[start : start + output_count], out[start : start + output_count]
        maximum = row_logits[0]
        for k in range(output_count):
            maximum = max(maximum, row_logits[k])
        for k in range(output_count):
            row[k] = 0.0 if row_logits[k] == maximum else row_logits[k] - maximum
    for i in range(len(out)):
        out[i] = exp(out[i])
    for start in range(0, len(out), output_count):
        row, total = out[start : start + output_count], 0.0
        for k in range(output_count):
            total += row[k]
        for k in range(output_count):
            row[k] /= total
