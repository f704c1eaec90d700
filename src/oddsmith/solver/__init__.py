"""The one solver. It sees only sums over blocks of rows."""

from oddsmith.solver.cholesky import CholeskyFactor
from oddsmith.solver.derivatives import (
    compute_block_hessian,
    compute_derivatives,
    compute_gradient,
    compute_hessian,
    compute_losses,
)
from oddsmith.solver.driver import solve, solve_path
from oddsmith.solver.linear_predictor import compute_logits, compute_probabilities
from oddsmith.solver.problem import Penalty, SolverOptions, SolverResult, SolverStatus

__all__ = [
    "CholeskyFactor",
    "Penalty",
    "SolverOptions",
    "SolverResult",
    "SolverStatus",
    "compute_block_hessian",
    "compute_derivatives",
    "compute_gradient",
    "compute_hessian",
    "compute_logits",
    "compute_losses",
    "compute_probabilities",
    "solve",
    "solve_path",
]
