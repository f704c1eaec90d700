"""Weighted histograms of one numeric column."""

import numpy as np

from oddsmith.kernels.jit import jit_ordered


@jit_ordered
def add_bin_counts(
    values: np.ndarray, edges: np.ndarray, weight: np.ndarray, out: np.ndarray
) -> None:
    """Add each row's weight to `out[0]` if it is missing, else to `out[1 + edges below it]`."""
    for i in range(len(values)):
        x, index = values[i], 1
        for k in range(len(edges)):  # A binary search would mispredict its branches.
            index += x > edges[k]
        out[index * np.isfinite(x)] += weight[i]
