"""Updates a Cholesky factor in O(n^2) when a coordinate leaves the active set."""

import numpy as np

from oddsmith.kernels.jit import jit_ordered


@jit_ordered
def decouple_coordinate(upper: np.ndarray, index: int) -> None:
    """Update U in A = U'U in place, so that row and column `index` of A become the identity's.

    Givens rotations fold row `index` of U into the rows below it.
    """
    folded = upper[index]
    for k in range(index + 1, len(upper)):
        if folded[k] != 0:
            norm = np.hypot(upper[k, k], folded[k])
            cosine, sine = upper[k, k] / norm, folded[k] / norm
            row, rest = upper[k, k:], folded[k:]
            for j in range(len(row)):
                row[j], rest[j] = cosine * row[j] + sine * rest[j], cosine * rest[j] - sine * row[j]
    for k in range(len(upper)):
        upper[k, index] = upper[index, k] = k == index
