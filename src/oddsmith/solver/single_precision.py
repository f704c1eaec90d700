"""A data pass whose matrix products run in float32, for dense data with many classes.

Such a pass is bound by arithmetic, which BLAS does twice as fast in float32. The loss is then
accurate to about 1e-8, so the solver changes to float64 before it stops.
"""

import numpy as np

from oddsmith.blocks import Block
from oddsmith.blocks.device import DeviceMatrix
from oddsmith.kernels.single_precision import apply_softmax_float32
from oddsmith.solver.cholesky import TINY
from oddsmith.solver.derivatives import EMPTY, PassRequest, PassResult, evaluate_block
from oddsmith.solver.device_derivatives import evaluate_device_block

_CHUNK_SIZE = 1024


def evaluate_block_in_float32(
    coef: np.ndarray, shift: np.ndarray, request: PassRequest, block: Block
) -> PassResult:
    """Approximate `evaluate_block`, for a request without `grams`."""
    if isinstance(block.matrix, DeviceMatrix):
        if request.moments:
            return evaluate_block(coef, shift, request, block)
        return PassResult(*evaluate_device_block(coef, shift, block, dtype=np.float32))
    (class_count, size), dense = coef.shape, block.matrix.dense
    coef, shift = coef.astype(np.float32), shift.astype(dense.dtype)
    loss, gradient = 0.0, np.zeros(coef.shape)
    moments = np.zeros((3, *coef.shape)) if request.moments else EMPTY
    grams = np.zeros((int(request.pooled), size, size))
    is_null = block.offset is None and not coef[:, :-1].any()  # Then all rows have the same logits.
    buffer = np.ones((_CHUNK_SIZE, size), np.float32)
    with np.errstate(all="ignore"):  # The caller checks that the sums are finite.
        for start in range(0, len(block), _CHUNK_SIZE):
            rows = slice(start, start + _CHUNK_SIZE)
            y, weight = block.y[rows], block.targets.weight[rows]
            x = buffer[: len(y)]
            np.subtract(dense[rows], shift, out=x[:, :-1], casting="same_kind")
            logits = np.tile(coef[:, -1], (len(y), 1)) if is_null else x @ coef.T
            if block.offset is not None:
                logits += block.offset[rows]
            curvature = np.empty((len(y) * request.moments, class_count), np.float32)
            loss += apply_softmax_float32(logits, logits.max(axis=1), y, weight, curvature)
            gradient += logits.T @ x
            if request.moments:
                _add_moments(x, curvature, moments, grams, is_null)
    return PassResult(loss, gradient, grams, EMPTY, moments)


def _add_moments(
    x: np.ndarray, curvature: np.ndarray, moments: np.ndarray, grams: np.ndarray, is_rank_one: bool
) -> None:
    scale = np.maximum(x.max(axis=0), -x.min(axis=0))
    x = x / np.where(scale, scale, 1)  # Powers stay in range.
    scale, squares, row_curvature = scale.astype(float), x * x, curvature.sum(axis=1)
    for order, powers in enumerate([x, squares], 1):
        if is_rank_one:
            class_fractions = curvature.sum(axis=0, dtype=float) / (
                row_curvature.sum(dtype=float) + TINY
            )
            sums = np.outer(class_fractions, row_curvature @ powers)
        else:
            sums = curvature.T @ powers
        moments[order - 1] += sums * scale**order
    moments[2, 0] += row_curvature @ (squares * np.abs(x)) * scale**3  # Only the total is used.
    if len(grams):
        x *= np.sqrt(row_curvature)[:, None]
        grams[0] += x.T @ x * np.outer(scale, scale)
