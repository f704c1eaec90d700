"""The population stability index (PSI) of histograms, and whether a shift is more than chance."""

import math

import numpy as np

from oddsmith.model.reference import Profile, Reference

# A shift must be both this large and significant. The level is for all of a run's tests together.
_MIN_PSI = 0.05
_SIGNIFICANCE_LEVEL = 0.01
_MIN_ROWS = 50  # effective rows; the chi-squared approximation is poor with fewer
_MIN_BIN_FRACTION = 1e-4  # stands in for an empty bin, whose PSI would be infinite


def compute_psi(expected: np.ndarray, actual: np.ndarray) -> float:
    """Return the PSI between two histograms: their symmetrised Kullback-Leibler divergence."""
    p, q = (np.maximum(counts / counts.sum(), _MIN_BIN_FRACTION) for counts in (expected, actual))
    return float((q - p) @ np.log(q / p))


def compute_effective_size(profile: Profile, reference: Reference) -> float:
    """Return Kish's effective sample size. New rows are assumed to be grouped as in training."""
    return profile.weight_sum**2 / (profile.squared_weight_sum or 1) / reference.design_effect


def is_shifted(
    histograms: tuple[np.ndarray, np.ndarray],
    sizes: tuple[float, float],
    test_count: int,
    min_psi: float = _MIN_PSI,
) -> bool:
    """Return whether the training and the new histogram differ materially and significantly.

    `sizes` are their effective sample sizes. This is a two-sample G-test, with a Bonferroni
    correction for `test_count` tests.
    """
    if sizes[1] < _MIN_ROWS or compute_psi(*histograms) < min_psi:
        return False
    table = np.array([size * x / x.sum() for x, size in zip(histograms, sizes, strict=True)])
    table = table[:, table.any(axis=0)]
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    statistic = 2 * table[table > 0] @ np.log(table[table > 0] / expected[table > 0])
    # The Chernoff bound on the chi-squared tail, which spares importing SciPy.
    degrees = table.shape[1] - 1
    if (ratio := statistic / degrees) <= 1:
        return False
    return degrees / 2 * (math.log(ratio) + 1 - ratio) < math.log(_SIGNIFICANCE_LEVEL / test_count)
