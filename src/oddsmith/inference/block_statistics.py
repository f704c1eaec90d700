"""Statistics of one block of rows, which add across blocks.

Throughout this package, `params` is a flat vector that holds, for each class after the first, one
coefficient per matrix column and then the intercept. The logit of the first class is zero.
"""

import numpy as np

from oddsmith.blocks import Block, Matrix
from oddsmith.kernels.batched_loss import add_batched_losses, write_leverages
from oddsmith.solver import compute_block_hessian, compute_logits, compute_probabilities

TILE_ROWS = 256  # keeps a tile's logits in the CPU cache between the two products that use them


def reshape_params(params: np.ndarray, column_count: int) -> np.ndarray:
    """Return `params` in the solver's layout: shape (column_count + 1, class_count - 1)."""
    return np.ascontiguousarray(params.reshape(-1, column_count + 1).T)


def compute_class_logits(params: np.ndarray, matrix: Matrix) -> np.ndarray:
    """Return the logits of every class, including the first: shape (row_count, class_count)."""
    logits = compute_logits(matrix, reshape_params(params, matrix.shape[1]))
    return np.hstack([np.zeros((len(logits), 1)), logits])


def get_weights(block: Block) -> np.ndarray:
    return np.ones(len(block)) if block.weight is None else block.weight


def compute_row_norms(matrix: Matrix) -> np.ndarray:
    """Return each row's infinity norm, intercept included. Sparse entries must be 0 or 1."""
    return np.maximum(matrix.dense.max(axis=1, initial=1), -matrix.dense.min(axis=1, initial=0))


def multiply_transposed(matrix: Matrix, values: np.ndarray) -> np.ndarray:
    """Return `[matrix, 1].T @ values`."""
    products = [part.T @ values for part in (matrix.dense, matrix.sparse) if part is not None]
    return np.vstack([*products, np.ones(len(values)) @ values])


def compute_gram(block: Block, weight: np.ndarray) -> np.ndarray:
    """Return the Gram matrix of `[block.matrix, 1]` under a non-negative `weight`."""
    origin = np.zeros((block.matrix.shape[1] + 1, 1))  # where p * (1 - p) is 1/4 for every row
    return 4 * compute_block_hessian(origin, Block(block.matrix, np.zeros(len(block)), weight))


def compute_residuals(params: np.ndarray, block: Block) -> np.ndarray:
    """Return the probability minus the indicator of each class after the first."""
    probabilities = compute_probabilities(compute_class_logits(params, block.matrix))
    return probabilities[:, 1:] - (block.y[:, None] == np.arange(1, probabilities.shape[1]))


def compute_losses(params_batch: np.ndarray, block: Block) -> tuple[np.ndarray, np.ndarray]:
    """Return the loss and the gradient at each row of `params_batch`, in one data pass."""
    matrix = block.matrix
    coef = np.array(params_batch.reshape(-1, matrix.shape[1] + 1), order="C")
    gradients, losses = np.zeros_like(coef), np.zeros((len(params_batch), TILE_ROWS))
    workspace, shift = np.ones((3 + len(coef), TILE_ROWS)), np.zeros(matrix.dense.shape[1])
    add_batched_losses(matrix.buffers, block.targets, shift, coef, gradients, losses, workspace)
    return losses.sum(axis=1), gradients.reshape(params_batch.shape)


def compute_leverages(matrix: Matrix, inverse: np.ndarray) -> np.ndarray:
    """Return `x @ inverse @ x` for each row `x` of `[matrix, 1]`."""
    row_count, dense_count = matrix.dense.shape
    leverages, workspace = np.empty(row_count), np.empty((dense_count, TILE_ROWS))
    inverse = np.ascontiguousarray(inverse)
    write_leverages(matrix.buffers, np.zeros(dense_count), inverse, workspace, leverages)
    return leverages
