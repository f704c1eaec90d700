"""Class weights, and deterministic importance sampling of rows."""

import numpy as np

from oddsmith.kernels.jit import jit_inline, jit_nonallocating
from oddsmith.kernels.matrix_access import TargetBuffers

_FIBONACCI_MULTIPLIER = np.uint32(2654435769)  # 2^32 / the golden ratio
ACCUMULATOR_COUNT = 4  # Independent sums, so that one addition does not wait for the last.


@jit_inline
def hash_to_uniform(index: int) -> float:
    """Fibonacci hashing to (0, 1): a low-discrepancy sequence with no short period."""
    return (np.uint32(np.uint32(index) * _FIBONACCI_MULTIPLIER) + 0.5) * 2.0**-32


@jit_nonallocating
def add_class_weights(targets: TargetBuffers, totals: np.ndarray) -> float:
    """Add to `totals`, (ACCUMULATOR_COUNT, classes), and return the least positive weight."""
    min_weight = np.inf
    for i in range(len(targets.y)):
        weight = targets.weight[i] if len(targets.weight) else 1.0
        totals[i & (ACCUMULATOR_COUNT - 1), targets.y[i]] += weight
        if 0 < weight < min_weight:
            min_weight = weight
    return min_weight


@jit_nonallocating
def sample_rows(
    targets: TargetBuffers,
    rates: np.ndarray,
    log2_run_length: int,
    row_indices: np.ndarray,
    weights: np.ndarray,
) -> int:
    """Select rows with probability weight * rates[class], and return how many were selected.

    Writes their `row_indices` and inverse-probability `weights`. Each run of 2^log2_run_length
    consecutive rows shares one uniform variate.
    """
    count = 0
    for i in range(len(targets.y)):
        weight = targets.weight[i] if len(targets.weight) else 1.0
        row_indices[count] = i
        count += hash_to_uniform(i >> log2_run_length) < weight * rates[targets.y[i]]
    for i in range(count):
        weight = targets.weight[row_indices[i]] if len(targets.weight) else 1.0
        weights[i] = max(weight, 1.0 / rates[targets.y[row_indices[i]]])
    return count
