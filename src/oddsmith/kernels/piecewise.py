"""Evaluation of piecewise polynomials."""

import numpy as np

from oddsmith.kernels.jit import jit_ordered


@jit_ordered
def evaluate_piecewise(
    starts: np.ndarray, coefficients: np.ndarray, x: np.ndarray, out: np.ndarray
) -> None:
    """Write function `j` at `x[i]` to `out[j, i]`, by Horner's rule.

    `coefficients[piece, power, j]` multiplies `(x - starts[piece]) ** power`. The first piece
    applies below `starts[1]`.
    """
    for i in range(len(x)):
        piece = 0
        for k in range(1, len(starts)):  # a binary search would mispredict its branches
            piece += x[i] >= starts[k]
        offset = x[i] - starts[piece]
        for j in range(len(out)):
            value = 0.0
            for power in range(coefficients.shape[1] - 1, -1, -1):
                value = value * offset + coefficients[piece, power, j]
            out[j, i] = value
