"""The softmax loss of float32 logits, vectorized over the classes of each row."""

import numpy as np

from oddsmith.kernels.jit import jit_reassociating
from oddsmith.kernels.math_functions import exp_float32

_MIN_LOGIT = np.float32(-30)  # Keeps later products clear of subnormal numbers, which are slow.
_ZERO, _ONE = np.float32(0), np.float32(1)


@jit_reassociating
def apply_softmax_float32(
    logits: np.ndarray, maxima: np.ndarray, y: np.ndarray, weight: np.ndarray, curvature: np.ndarray
) -> float:
    """Overwrite `logits`, (rows, classes), with the weighted residuals, and return the loss.

    `maxima` holds each row's largest logit, and an empty `weight` means 1. Unless `curvature` has
    no rows, it receives weight * p * (1 - p).
    """
    loss = 0.0
    for i in range(len(y)):
        row, maximum = logits[i], maxima[i]
        true_logit = np.float64(row[y[i]]) - maximum
        row[y[i]] = -np.inf  # The true class is summed separately, to avoid cancellation.
        other_odds = _ZERO
        for k in range(len(row)):
            shifted = row[k] - maximum
            row[k] = _ZERO if shifted < _MIN_LOGIT else exp_float32(shifted)
            other_odds += row[k]
        row[y[i]] = -other_odds
        total, row_weight = other_odds + np.exp(true_logit), weight[i] if len(weight) else 1.0
        loss += row_weight * (np.log(total) - true_logit)
        normalizer, scale = np.float32(1 / total), np.float32(row_weight / total)
        for k in range(len(row) if len(curvature) else 0):
            odds = abs(row[k])  # Over `total`, this is p or 1 - p.
            curvature[i, k] = scale * odds * abs(_ONE - normalizer * odds)
        for k in range(len(row)):
            row[k] *= scale
    return loss
