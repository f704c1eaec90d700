"""A change of basis for nearly collinear columns.

A Gram matrix squares the condition number, so in float64 it cannot resolve columns that agree to
seven digits. A QR factorization of a few rows can. The Hessian is then summed over the columns
that it orthogonalizes, as in randomized preconditioning for least squares.
"""

from functools import reduce

import numpy as np
from scipy.linalg import qr, solve_triangular

from oddsmith.blocks import Block, BlockSource, Matrix, add_results
from oddsmith.solver.cholesky import CholeskyFactor, invert_diagonal
from oddsmith.solver.data_summary import DataSummary, draw_subsample
from oddsmith.solver.derivatives import PassRequest, PassResult, evaluate_block

MIN_GRAM_PIVOT = 1e-11
"""A Gram matrix resolves a pivot well down to this fraction of its diagonal entry."""
_MIN_RESIDUAL = 1e-11  # Relative to the stored values. A smaller residual is their rounding error.
_SAMPLE_ROWS_PER_COLUMN, _MIN_SAMPLE_SIZE = 4, 200
_CHUNK_ENTRIES = 2**20


def is_nearly_singular(gram: np.ndarray) -> bool:
    """Return True if a pivot is below `MIN_GRAM_PIVOT`."""
    pivots = CholeskyFactor.from_semidefinite(gram).lower.diagonal() ** 2
    return bool((pivots < MIN_GRAM_PIVOT * gram.diagonal()).any())


def find_orthogonal_basis(source: BlockSource, summary: DataSummary) -> np.ndarray | None:
    """Return T such that (X - shift, 1) T is well conditioned, and still ends in a column of ones.

    Columns that are exact combinations of others are left unchanged. Return None if there are no
    other ill-conditioned ones.
    """
    size = max(_MIN_SAMPLE_SIZE, _SAMPLE_ROWS_PER_COLUMN * source.column_count)
    sample = draw_subsample(source, summary, size)
    rows = np.concatenate([_read_shifted(summary, block) for block in sample.blocks])
    # Equalize the rows, or one outlier would make all columns look collinear.
    typical = np.median(np.abs(rows), axis=0)
    row_scale = 1 / np.maximum(np.abs(rows * invert_diagonal(typical)).max(axis=1), 1.0)
    stored_norms = np.linalg.norm((rows + summary.shift[:-1]) * row_scale[:, None], axis=0)
    means = summary.has_intercept * np.average(rows, axis=0, weights=row_scale**2)
    norms = np.linalg.norm(rows * row_scale[:, None], axis=0)
    scale = invert_diagonal(stored_norms)
    upper, order = qr((rows - means) * row_scale[:, None] * scale, mode="r", pivoting=True)
    pivots = np.abs(upper.diagonal())
    kept = order[: np.count_nonzero(pivots > _MIN_RESIDUAL)]
    rank = len(kept)
    if not (pivots[:rank] < np.sqrt(MIN_GRAM_PIVOT) * (norms * scale)[kept]).any():
        return None
    basis = np.eye(source.column_count + 1)
    inverse = solve_triangular(upper[:rank, :rank], np.eye(rank))
    basis[np.ix_(kept, kept)] = scale[kept, None] * inverse
    basis[-1, kept] = -means @ basis[:-1, kept]
    return basis


def evaluate_block_in_basis(
    coef: np.ndarray, basis: np.ndarray, summary: DataSummary, block: Block
) -> PassResult:
    """Return the exact Gram matrices of the columns in `basis`. `coef` is in that basis too."""

    def evaluate_chunk(start: int) -> PassResult:
        chunk = block.take(slice(start, start + chunk_size))
        rows = _read_shifted(summary, chunk) @ basis[:-1, :-1] + basis[-1, :-1]
        chunk = Block(Matrix(rows), chunk.y, chunk.weight, chunk.offset)
        return evaluate_block(coef, np.zeros(rows.shape[1]), PassRequest(grams=True), chunk)

    chunk_size = max(len(basis), _CHUNK_ENTRIES // len(basis))
    return reduce(add_results, map(evaluate_chunk, range(0, max(1, len(block)), chunk_size)))


def _read_shifted(summary: DataSummary, block: Block) -> np.ndarray:
    rows = block.matrix.toarray()
    rows[:, : summary.dense_count] -= summary.shift[: summary.dense_count]
    return rows
