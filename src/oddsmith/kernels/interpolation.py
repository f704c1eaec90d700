"""Kernels on one numeric column: piecewise linear interpolation, and drift statistics."""

import numpy as np

from oddsmith.kernels.jit import jit_ordered

MISSING_COUNT, NONZERO_COUNT, SMALL_COUNT, LARGE_COUNT, SMALL_LOG_SUM, LARGE_LOG_SUM = range(6)


@jit_ordered
def add_interpolated(
    values: np.ndarray, knots: np.ndarray, table: np.ndarray, extrapolate: bool, out: np.ndarray
) -> None:
    """Add to `out[:, i]` the rows of `table`, linearly interpolated at `values[i]`.

    `table` has a row for each knot, and a last row for missing values.
    """
    last = len(knots) - 1
    for i in range(len(values)):
        x = values[i]
        left, right, fraction = 0, 0, 0.0
        if not np.isfinite(x):
            left = right = last + 1
        elif last:
            for k in range(1, last):  # A binary search would mispredict its branches.
                left += x >= knots[k]
            right = left + 1
            fraction = (x - knots[left]) / (knots[right] - knots[left])
            if not extrapolate:
                fraction = min(max(fraction, 0.0), 1.0)
        for j in range(len(out)):
            out[j, i] += table[left, j] + fraction * (table[right, j] - table[left, j])


@jit_ordered
def add_magnitude_statistics(values: np.ndarray, low: float, high: float, out: np.ndarray) -> None:
    """Count missing values. Count, and sum the logs of, magnitudes outside [`low`, `high`]."""
    missing_count = nonzero_count = 0
    for x in values:
        magnitude = abs(x)
        missing_count += not np.isfinite(magnitude)
        nonzero_count += magnitude > 0
        if magnitude > high:
            out[LARGE_COUNT] += 1
            out[LARGE_LOG_SUM] += np.log(magnitude)
        elif (magnitude < low) & (magnitude > 0):
            out[SMALL_COUNT] += 1
            out[SMALL_LOG_SUM] += np.log(magnitude)
    out[MISSING_COUNT] += missing_count
    out[NONZERO_COUNT] += nonzero_count
