"""`evaluate_block` for a block on a device, in array API operations on bounded chunks of rows.

Probabilities saturate as in the compiled kernels. Gram matrices use all rows, not a sample.
"""

from typing import Any

import numpy as np

from oddsmith.blocks import Block
from oddsmith.blocks.device import DeviceMatrix, to_host
from oddsmith.kernels.loss import SATURATION_MARGIN


def evaluate_device_block(
    coef: np.ndarray,
    shift: np.ndarray,
    block: Block,
    grams: bool = False,
    moments: bool = False,
    pooled: bool = False,
    per_class: bool = False,
    dtype: type = np.float64,
) -> tuple[Any, ...]:
    """Return the fields of a `PassResult`, on the host. The flags are those of `PassRequest`.

    Each chunk is shifted in float64, evaluated in `dtype`, and accumulated in float64.
    """
    matrix = block.matrix
    assert isinstance(matrix, DeviceMatrix)
    xp, (output_count, size) = matrix.xp, coef.shape
    class_count = max(2, output_count)
    other_count = class_count - 1
    gram_count = output_count if per_class else int(pooled)
    shapes = {
        "loss": (),
        "gradient": coef.shape,
        "grams": (other_count * size,) * 2 if grams else (gram_count, size, size),
        "third_moments": (size,),
        "moments": (3, output_count * moments, size),
    }
    sums = {k: xp.zeros(s, dtype=xp.float64, device=matrix.device) for k, s in shapes.items()}
    device_coef, device_shift = matrix.to_device(coef.astype(dtype)), matrix.to_device(shift)
    for rows, chunk in matrix.iterate_chunks(class_count * (size if grams else 1)):
        y = matrix.to_device(block.y[rows, None].astype(np.int64))
        ones = xp.ones_like(y, dtype=device_coef.dtype)
        weight = ones
        if block.weight is not None:
            weight = matrix.to_device(block.weight[rows, None].astype(dtype))
        x = xp.concat([xp.astype(chunk - device_shift, ones.dtype, copy=False), ones], axis=1)
        logits = x @ device_coef.T
        if block.offset is not None:
            logits += matrix.to_device(block.offset[rows].astype(dtype))
        if output_count == 1:
            logits = xp.concat([xp.zeros_like(logits), logits], axis=1)
        losses, residuals, p = _compute_softmax_loss(xp, logits, y, weight, grams or moments)
        sums["loss"] += xp.sum(losses, dtype=xp.float64)
        sums["gradient"] += residuals[:, -output_count:].T @ x
        if grams:
            _add_pair_grams(xp, sums, x, p, weight)
        elif moments:
            curvature = weight * (p[:, :1] * p[:, 1:] if output_count == 1 else p * (1 - p))
            sums["moments"] += xp.stack(
                [curvature.T @ power for power in (x, x * x, x * x * abs(x))]
            )
            if pooled:
                curvature = xp.sum(curvature, axis=1, keepdims=True)
            for k in range(gram_count):
                sums["grams"][k, ...] += (x * curvature[:, k : k + 1]).T @ x
    loss, gradient, gram, third_moments, column_moments = map(to_host, sums.values())
    if grams:
        first, second = np.triu_indices(other_count)  # the pairs (first, second + 1)
        gram = gram.reshape(other_count, size, other_count, size)[first, :, second]
    return float(loss), gradient, np.array(gram, ndmin=3, order="C"), third_moments, column_moments


def _compute_softmax_loss(
    xp: Any, logits: Any, y: Any, weight: Any, with_probabilities: bool
) -> tuple[Any, Any, Any]:
    """Return the weighted losses, the weighted residuals and optionally the probabilities.

    The true class is summed apart from the others, so that 1 - p does not cancel.
    """
    logits -= xp.max(logits, axis=1, keepdims=True)
    true_logit = xp.take_along_axis(logits, y, axis=1)
    is_true = y == xp.arange(logits.shape[1], device=y.device)
    odds = xp.where(is_true | (logits < -SATURATION_MARGIN), 0.0, xp.exp(logits))
    true_odds = xp.exp(xp.clip(true_logit, -SATURATION_MARGIN, None))
    other_odds = xp.sum(odds, axis=1, keepdims=True)
    total = true_odds + other_odds
    losses = weight * (xp.log1p(other_odds + (true_odds - 1)) - true_logit)
    residuals = xp.where(is_true, -other_odds, odds)
    residuals *= weight / total
    p = xp.where(is_true, true_odds, odds) / total if with_probabilities else None
    return losses, residuals, p


def _add_pair_grams(xp: Any, sums: dict[str, Any], x: Any, p: Any, weight: Any) -> None:
    """Add the Gram matrices of all pairs of classes, as blocks of one matrix product."""
    earlier, later = weight * p[:, :-1], p[:, 1:]
    left, right = (
        xp.reshape(factor[:, :, None] * x[:, None, :], (x.shape[0], -1))
        for factor in (earlier, later)
    )
    sums["grams"] += left.T @ right
    pair_curvature = xp.sum(xp.cumulative_sum(earlier, axis=1) * later, axis=1)
    sums["third_moments"] += pair_curvature @ (x * x * abs(x))
