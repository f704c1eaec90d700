"""The log loss and its gradient, in one data pass."""

import numpy as np

from oddsmith.kernels.jit import jit_inline, jit_nonallocating
from oddsmith.kernels.math_functions import exp, log1p
from oddsmith.kernels.matrix_access import (
    MatrixBuffers,
    TargetBuffers,
    add_weighted_rows,
    write_tile_logits,
)

SATURATION_MARGIN = 40.0
"""An incorrect class whose logit is this far below the largest gets probability zero.

The error is below rounding. It removes a saturated row from the Hessian, which an outlier would
otherwise dominate for hundreds of iterations.
"""


@jit_inline
def _apply_sigmoid(
    y: np.ndarray, logits: np.ndarray, probabilities: np.ndarray, start: int, losses: np.ndarray
) -> None:
    """Overwrite `logits` with residuals, and write `probabilities[:, start:]` and `losses`."""
    negative, positive = probabilities[0, start:], probabilities[1, start:]
    for i in range(len(y)):
        margin = logits[0, i] if y[i] else -logits[0, i]
        odds = 0.0 if margin > SATURATION_MARGIN else exp(max(-abs(margin), -SATURATION_MARGIN))
        larger = 1.0 / (1.0 + odds)
        correct = larger if margin > 0 else odds * larger
        incorrect = odds * larger if margin > 0 else larger
        losses[i] = log1p(odds) - (0.0 if margin > 0 else margin)
        logits[0, i] = -incorrect if y[i] else incorrect
        negative[i] = incorrect if y[i] else correct
        positive[i] = correct if y[i] else incorrect


@jit_inline
def _apply_softmax(
    y: np.ndarray, logits: np.ndarray, probabilities: np.ndarray, start: int, work: np.ndarray
) -> None:
    """The multinomial case. The true class is summed separately, to avoid cancellation."""
    losses, maximum, correct, incorrect = work[0], work[1], work[2], work[3]
    for i in range(len(y)):
        maximum[i] = correct[i] = logits[y[i], i]
        logits[y[i], i] = -np.inf
        incorrect[i] = 0.0
    for k in range(len(logits)):
        for i in range(len(y)):
            maximum[i] = max(maximum[i], logits[k, i])
    for k in range(len(logits)):
        for i in range(len(y)):
            shifted = logits[k, i] - maximum[i]
            logits[k, i] = 0.0 if shifted < -SATURATION_MARGIN else exp(shifted)
            incorrect[i] += logits[k, i]
    normalizer = maximum
    for i in range(len(y)):
        shifted = correct[i] - maximum[i]
        correct[i] = exp(max(shifted, -SATURATION_MARGIN))
        losses[i] = log1p(incorrect[i] + (correct[i] - 1.0)) - shifted
        normalizer[i] = 1.0 / (incorrect[i] + correct[i])
    for k in range(len(logits)):
        probability = probabilities[k, start:]
        for i in range(len(y)):
            probability[i] = (correct[i] if y[i] == k else logits[k, i]) * normalizer[i]
            logits[k, i] = (-incorrect[i] if y[i] == k else logits[k, i]) * normalizer[i]


@jit_nonallocating
def add_loss_gradient(
    matrix: MatrixBuffers,
    targets: TargetBuffers,
    shift: np.ndarray,
    coef: np.ndarray,
    gradient: np.ndarray,
    probabilities: np.ndarray,
    leverage: np.ndarray,
    work: np.ndarray,
) -> float:
    """Add the loss's gradient to `gradient` and return the loss. Each tile of rows is read once.

    `probabilities` is an output, (classes, rows); pass one tile's width to discard them.
    A `gradient` without columns is skipped.
    Rows of `coef` beyond `len(gradient)` are random projections, whose squares are added to
    `leverage`. `work` is zeroed scratch, (5 + len(coef), tile size).
    """
    row_count, output_count, tile_size = len(targets.y), len(gradient), work.shape[1]
    losses, totals, logits = work[0], work[4], work[5:]
    for start in range(0, row_count, tile_size):
        stop = min(start + tile_size, row_count)
        y, weight = targets.y[start:stop], targets.weight[start:stop]
        write_tile_logits(matrix, start, stop, shift, coef, logits)
        for k in range(output_count, len(coef)):
            squares = leverage[start:stop]
            for i in range(len(squares)):
                squares[i] += logits[k, i] * logits[k, i]
        if len(targets.offset):
            for k in range(output_count):
                for i in range(len(y)):
                    logits[k, i] += targets.offset[start + i, k]
        output_start = start if probabilities.shape[1] >= row_count else 0
        if output_count == 1:
            _apply_sigmoid(y, logits, probabilities, output_start, losses)
        else:
            _apply_softmax(y, logits[:output_count], probabilities, output_start, work)
        residuals = logits[:output_count]
        for k in range(output_count):
            for i in range(len(weight)):
                residuals[k, i] *= weight[i]
        for i in range(len(y)):
            totals[i] += losses[i] * weight[i] if len(weight) else losses[i]
        if gradient.size:
            add_weighted_rows(matrix, start, stop, shift, residuals, gradient)
    loss = 0.0
    for i in range(tile_size):
        loss += totals[i]
    return loss
