"""The loss and its derivatives, summed over one block or over a source."""

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from oddsmith.blocks import Block, BlockSource, Matrix
from oddsmith.blocks.device import DeviceMatrix
from oddsmith.blocks.parallel import run_all, split_rows
from oddsmith.kernels.gram import add_grams, add_moments, symmetrize_grams
from oddsmith.kernels.loss import add_loss_gradient
from oddsmith.solver.device_derivatives import evaluate_device_block

EMPTY = np.empty(0)
_SINGLE_PAIR = np.zeros((1, 2), np.int64)
_WORK_ROW_COUNT = 5  # The scratch rows of `add_loss_gradient`, besides the logits.
_GRAM_BATCH_SIZE, _WIDE_GRAM_BATCH_SIZE, _WIDE_COLUMN_COUNT = 128, 8, 4096
_CACHE_LINE_BYTES, _DOUBLES_PER_CACHE_LINE = 64, 8
_CHUNK_BYTES, _MIN_CHUNK_SIZE = 2**22, 512
_BASE_LEVERAGE = 0.5
_TILE_ENTRIES = 2**13


class PassRequest(NamedTuple):
    """What a data pass computes besides the loss and its gradient."""

    grams: bool = False
    """A weighted Gram matrix for each pair of classes, from which the Hessian is assembled."""
    moments: bool = False
    """Each column's moments, weighted by each class's curvature."""
    pooled: bool = False
    """With `moments`, one Gram matrix weighted by the curvature summed over classes."""
    per_class: bool = False
    """With `moments`, a Gram matrix for each class, weighted by its curvature."""
    projections: np.ndarray | None = None
    """Random projections that estimate leverage. If given, Gram matrices are sampled."""
    sampling_rates: np.ndarray = EMPTY
    """For each pair of classes, the rows to sample per unit of curvature."""
    log2_run_length: int = 0
    gradient: bool = True
    """False lets a pass skip the gradient."""


class PassResult(NamedTuple):
    loss: float
    gradient: np.ndarray
    grams: np.ndarray
    third_moments: np.ndarray
    moments: np.ndarray


@cache
def get_class_pairs(class_count: int) -> np.ndarray:
    return np.column_stack(np.triu_indices(class_count, 1))


def get_tile_size(matrix: Matrix, output_count: int) -> int:
    """Return the rows in a tile: few, to stay in cache, unless columns need long runs."""
    dense = matrix.dense
    if dense.strides[1] != dense.itemsize or not dense.shape[1]:
        return 256 if output_count < 100 else 128
    if dense.shape[1] <= 32 or output_count > 1:
        return 64
    return 4 * min(max(_TILE_ENTRIES // (4 * dense.shape[1]), 1), 8)


def _allocate_scratch(matrix: Matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    dense_count = matrix.dense_count
    size = _GRAM_BATCH_SIZE if dense_count < _WIDE_COLUMN_COUNT else _WIDE_GRAM_BATCH_SIZE
    # Rows are aligned and an odd number of cache lines apart, to avoid conflict misses.
    stride = _DOUBLES_PER_CACHE_LINE * (-(-dense_count // _DOUBLES_PER_CACHE_LINE) | 1)
    buffer = np.empty(size * stride + _DOUBLES_PER_CACHE_LINE)
    start = -buffer.ctypes.data % _CACHE_LINE_BYTES // buffer.itemsize
    batch = buffer[start : start + size * stride].reshape(size, stride)
    return np.empty(size, np.int64), np.empty(size), batch


def evaluate_block(
    coef: np.ndarray, shift: np.ndarray, request: PassRequest, block: Block
) -> PassResult:
    """Read `block` once, minus `shift` in its dense columns. `coef` is (outputs, columns + 1)."""
    if isinstance(block.matrix, DeviceMatrix):
        flags = request.grams, request.moments, request.pooled, request.per_class
        return PassResult(*evaluate_device_block(coef, shift, block, *flags))
    output_count, size = coef.shape
    class_count, tile_size = max(2, output_count), get_tile_size(block.matrix, output_count)
    gradient = np.zeros((output_count, size * request.gradient))
    if not (request.grams or request.moments):
        discarded = np.empty((class_count, tile_size))
        work = np.zeros((_WORK_ROW_COUNT + output_count, tile_size))
        matrix, targets = block.matrix.buffers, block.targets
        loss = add_loss_gradient(matrix, targets, shift, coef, gradient, discarded, EMPTY, work)
        return PassResult(loss, gradient, EMPTY, EMPTY, EMPTY)

    pairs = get_class_pairs(class_count) if request.grams else _SINGLE_PAIR[: request.pooled]
    if request.per_class:
        pairs = np.arange(output_count).repeat(2).reshape(-1, 2)
    grams, third_moments = np.zeros((len(pairs), size, size)), np.zeros(size)
    moments = np.zeros((3, output_count, size)) if request.moments else EMPTY
    sparse_columns = slice(block.matrix.dense_count, size - 1)
    sparse_moments = np.zeros((output_count * request.moments, size - 1 - sparse_columns.start, 3))
    if request.projections is not None:
        coef = np.vstack([coef, request.projections])
    loss, scratch = 0.0, _allocate_scratch(block.matrix)
    # A chunk is still in cache when its probabilities are known and its curvature is summed.
    row_bytes = gradient.itemsize * class_count + block.matrix.nbytes // max(1, len(block))
    chunk_size = max(_MIN_CHUNK_SIZE, _CHUNK_BYTES // row_bytes)
    for start in range(0, len(block), chunk_size):
        chunk = block if chunk_size >= len(block) else block.take(slice(start, start + chunk_size))
        matrix, weight = chunk.matrix.buffers, chunk.weight
        p = np.empty((class_count, len(chunk)))
        work = np.zeros((_WORK_ROW_COUNT + len(coef), tile_size))
        leverage = EMPTY if request.projections is None else np.full(len(chunk), _BASE_LEVERAGE)
        loss += add_loss_gradient(matrix, chunk.targets, shift, coef, gradient, p, leverage, work)
        if request.moments:
            curvature = p[1:] * p[:1] if output_count == 1 else p * (1 - p)
            if weight is not None:
                curvature *= weight
            add_moments(matrix, shift, curvature, moments, sparse_moments, scratch)
            moments[:, :, -1] += curvature.sum(axis=1)
            if not len(pairs):
                continue
            if request.pooled:
                curvature = curvature.sum(axis=0, keepdims=True)
            left = right = np.sqrt(curvature)
        else:
            left, right = p if weight is None else p[:-1] * weight, p
        sampling = request.sampling_rates, request.log2_run_length, leverage
        add_grams(matrix, shift, left, right, pairs, *sampling, grams, third_moments, scratch)
    if request.moments:
        moments[:, :, sparse_columns] = sparse_moments.transpose(2, 0, 1)
    return PassResult(loss, gradient, grams, third_moments, moments)


def assemble_hessian(grams: np.ndarray, output_count: int, dense_count: int) -> np.ndarray:
    """Return the Hessian, from the Gram matrices of a pass.

    diag(p) - pp' is the sum over pairs of classes of p_a p_b (e_a - e_b)(e_a - e_b)'. So the
    result is positive semidefinite even if each pair is summed over its own sample of rows.
    """
    symmetrize_grams(grams, dense_count)
    if output_count == 1:
        return grams[0]
    size = grams.shape[1]
    blocks = np.zeros((output_count, size, output_count, size))

    def fill_classes(classes: slice) -> None:
        for (a, b), gram in zip(get_class_pairs(output_count).tolist(), grams, strict=True):
            for row, column in (a, b), (b, a):
                if classes.start <= row < classes.stop:
                    np.negative(gram, out=blocks[row, :, column])
                    blocks[row, :, row] += gram

    task_count = blocks.nbytes // _CHUNK_BYTES
    run_all([partial(fill_classes, classes) for classes in split_rows(output_count, task_count)])
    return blocks.reshape(output_count * size, -1)


def validate_coef_shape(coef: np.ndarray, column_count: int) -> None:
    if len(coef) != column_count + 1:
        raise ValueError(f"coef has {len(coef) - 1} coefficients for {column_count} columns.")


def _evaluate_unshifted(coef: np.ndarray, request: PassRequest, block: Block) -> PassResult:
    validate_coef_shape(coef, block.matrix.shape[1])
    shift = np.zeros(block.matrix.dense_count)
    return evaluate_block(np.array(coef.T, float, order="C"), shift, request, block)


def _compute_block_derivatives(
    coef: np.ndarray, block: Block
) -> tuple[float, np.ndarray, np.ndarray]:
    result = _evaluate_unshifted(coef, PassRequest(grams=True), block)
    hessian = assemble_hessian(result.grams, coef.shape[1], block.matrix.dense_count)
    return result.loss, result.gradient.T, hessian


def compute_gradient(source: BlockSource, coef: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the unpenalized loss and its gradient. Like `coef`, that is (columns + 1, outputs)."""
    result = PassResult(*source.map_reduce(partial(_evaluate_unshifted, coef, PassRequest())))
    return result.loss, result.gradient.T


def _compute_block_losses(coefs: Sequence[np.ndarray], block: Block) -> np.ndarray:
    request = PassRequest(gradient=False)
    return np.array([_evaluate_unshifted(coef, request, block).loss for coef in coefs])


def compute_losses(source: BlockSource, coefs: Sequence[np.ndarray]) -> np.ndarray:
    """Return the unpenalized loss at each of `coefs`."""
    return source.map_reduce(partial(_compute_block_losses, coefs))


def compute_derivatives(
    source: BlockSource, coef: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the unpenalized loss, its gradient and its Hessian, from one data pass."""
    return source.map_reduce(partial(_compute_block_derivatives, coef))


def compute_hessian(source: BlockSource, coef: np.ndarray) -> np.ndarray:
    """Return the exact Hessian of the unpenalized loss, indexed as `coef.T.ravel()`."""
    return compute_derivatives(source, coef)[2]


def compute_block_hessian(coef: np.ndarray, block: Block) -> np.ndarray:
    """Return one block's contribution to `compute_hessian`."""
    return _compute_block_derivatives(coef, block)[2]
