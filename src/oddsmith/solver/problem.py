"""The solver's inputs and results."""

from dataclasses import dataclass
from enum import Enum

import numpy as np


@dataclass(frozen=True)
class Penalty:
    """sum(l2 * w^2 / 2 + l1 * |w|), added to the weighted sum of log losses.

    Each field is a scalar or has one value for each column. The intercept is never penalized.
    """

    l2: float | np.ndarray = 0.0
    l1: float | np.ndarray = 0.0
    nonnegative: bool | np.ndarray = False
    """Constrains a column's coefficients to w >= 0, in every class."""


@dataclass(frozen=True)
class SolverOptions:
    tol: float = 1e-8
    """Bound on the estimated relative suboptimality. Zero means rounding error."""
    max_iter: int = 1000
    intercept: bool = True


class SolverStatus(Enum):
    CONVERGED = "converged"
    SEPARATED = "separated"
    """Complete or quasi-complete separation: unpenalized coefficients diverge."""
    NOT_FINITE = "not finite"
    """A column contains NaN or infinity."""
    OUT_OF_RANGE = "out of range"
    """The squares of a column's values overflow or underflow."""
    MAX_ITER_REACHED = "max_iter reached"
    STALLED = "stalled"
    """The line search found no descent step before `tol` was met."""


@dataclass(frozen=True)
class SolverResult:
    coef: np.ndarray
    """(columns + 1, outputs), with the intercept last. Two classes have one output, for code 1."""
    loss: float
    objective: float
    status: SolverStatus
    iteration_count: int
    pass_count: int
    """Passes over all the rows."""
    column: int | None = None
    """The index of the column that caused the status, if known."""
