"""Cyclic coordinate descent on a quadratic with an L1 penalty and sign constraints."""

import numpy as np

from oddsmith.kernels.jit import jit_reassociating


@jit_reassociating
def run_coordinate_descent(
    matrix: np.ndarray,
    factors: np.ndarray,
    signs: np.ndarray,
    diagonal: np.ndarray,
    l1: np.ndarray,
    nonnegative: np.ndarray,
    gradient: np.ndarray,
    coef: np.ndarray,
    projection: np.ndarray,
    max_sweeps: int,
    tol: float,
) -> bool:
    """Update `coef` in place. Return True once a sweep adds under `tol` of the total decrease.

    The Hessian is B + factors diag(signs) factors'. B is block diagonal, and `matrix` holds its
    square blocks one below the other. If `matrix` is empty, B is diag(diagonal).
    `gradient` (without the low-rank part) and `projection` (signs * factors' step) are updated
    too: the complete gradient is gradient + factors @ projection.
    """
    total_decrease = 0.0
    for _ in range(max_sweeps):
        decrease = 0.0
        for j in range(len(coef)):
            slope, curvature = gradient[j], diagonal[j]
            for r in range(len(signs)):
                slope += factors[j, r] * projection[r]
                curvature += factors[j, r] * factors[j, r] * signs[r]
            target = coef[j] * curvature - slope  # Soft-thresholded below.
            if target <= l1[j] if nonnegative[j] else abs(target) <= l1[j] and l1[j] > 0:
                step = -coef[j]
            elif curvature > 0:
                step = -(slope + (l1[j] if target > 0 else -l1[j])) / curvature
                if nonnegative[j]:  # Rounding must not cross the bound.
                    step = max(step, -coef[j])
            else:
                continue
            if step == 0:
                continue
            coef[j] += step
            decrease += curvature * step * step
            for r in range(len(signs)):
                projection[r] += step * signs[r] * factors[j, r]
            if len(matrix):
                block_gradient = gradient[j - j % matrix.shape[1] :]
                for other in range(matrix.shape[1]):
                    block_gradient[other] += step * matrix[j, other]
            else:
                gradient[j] += step * diagonal[j]
        total_decrease += decrease
        if decrease <= tol * total_decrease:
            return True
    return False
