"""Detection of aliased columns: linear combinations of earlier columns and the intercept."""

from functools import partial

import numpy as np

from oddsmith.blocks import Block, BlockSource
from oddsmith.inference.block_statistics import compute_gram, compute_row_norms

RANK_TOLERANCE = 1e-11  # on the fraction of a column's sum of squares that earlier ones leave
MIN_REPORTED_COEFFICIENT = 1e-5  # of a normalized column, in the combination that is reported
SUBSAMPLE_ROWS_PER_COLUMN = 100
MIN_SUBSAMPLE_DIVISOR = 8  # below this, a trial on a subsample saves too little


def find_aliased_columns(source: BlockSource, order: list[int]) -> dict[int, list[int]]:
    """Map each aliased column to the columns before it in `order` that determine it.

    A constant column maps to an empty list.
    """
    order = [source.column_count, *order]

    def analyze_rows(divisor: int) -> dict[int, list[int]]:
        return _orthogonalize_columns(
            source.map_reduce(partial(_compute_scaled_gram, divisor)), order
        )

    # Full rank on a subsample implies full rank on all rows, which usually saves a data pass.
    divisor = source.row_count // (SUBSAMPLE_ROWS_PER_COLUMN * len(order))
    if divisor > MIN_SUBSAMPLE_DIVISOR and not analyze_rows(divisor):
        return {}
    return analyze_rows(1)


def _compute_scaled_gram(divisor: int, block: Block) -> np.ndarray:
    """Scale rows to unit norm, since one outlier would otherwise make its columns collinear."""
    block = block.take(slice(0, len(block) // divisor))
    return compute_gram(block, compute_row_norms(block.matrix) ** -2.0)


def _orthogonalize_columns(gram: np.ndarray, order: list[int]) -> dict[int, list[int]]:
    """Run Gram-Schmidt on the columns in `order`, and return those with no residual."""
    gram = gram[np.ix_(order, order)]
    norms = np.sqrt(gram.diagonal())
    norms[norms == 0] = 1
    gram = gram / norms / norms[:, None]

    basis = np.zeros_like(gram)  # each row combines the independent columns into a unit vector
    aliased = {}
    for index, column in enumerate(order):
        previous_basis = basis[:index, :index]
        projections = previous_basis @ gram[index, :index]
        coefficients = projections @ previous_basis
        residual = gram[index, index] - projections @ projections
        # The rounding error of the residual grows with the norm of the coefficients.
        if residual > RANK_TOLERANCE * max(1.0, coefficients @ coefficients / 100):
            basis[index, : index + 1] = np.append(-coefficients, 1) / np.sqrt(residual)
        else:
            support = np.flatnonzero(np.abs(coefficients[1:]) > MIN_REPORTED_COEFFICIENT) + 1
            aliased[column] = [order[position] for position in support]
    return aliased
