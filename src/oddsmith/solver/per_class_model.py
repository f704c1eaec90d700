"""The quadratic model of a proximal step under `PerClassHessian`."""

from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from oddsmith.solver.cholesky import CholeskyFactor
from oddsmith.solver.hessian_approximation import PerClassHessian
from oddsmith.solver.quadratic_model import BlockDiagonalModel

_NULL_SPACE_CURVATURE = 1e-3  # The fraction that remains, so that the model is positive definite.


class PerClassModel(BlockDiagonalModel):
    """The exponential moving average of the per-class Hessians, plus `l2` for each column.

    Without the average, a step would overshoot the rows that the previous one has saturated.
    """

    def __init__(
        self, hessian: PerClassHessian, l2: np.ndarray, previous: PerClassModel | None
    ) -> None:
        self.column_means, self.loss_blocks = hessian.column_means, hessian.blocks
        if previous:
            self.loss_blocks = (previous.loss_blocks + hessian.blocks) / 2
        super().__init__(self.loss_blocks + np.diag(l2))

    @cached_property
    def null_space_factors(self) -> np.ndarray:
        """F such that B - F'F, like the loss, is flat when all classes change equally.

        With B the loss's blocks and N those directions, F'F = B N (N'BN)^-1 N'B.
        """
        products = self.loss_blocks.copy()
        products[:, -1] += self.column_means * products[:, -1, -1:]  # N, for centered columns.
        curvature = products.sum(axis=0) + self.column_means.T @ products[:, -1]
        factor = CholeskyFactor.from_semidefinite(curvature * (1 + _NULL_SPACE_CURVATURE))
        return solve_triangular(factor.lower, np.vstack(products).T, lower=True, check_finite=False)
