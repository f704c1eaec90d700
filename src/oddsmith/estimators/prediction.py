"""Logits and their transforms, for matrices on the host or on a device."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from oddsmith.blocks import Matrix
from oddsmith.blocks.device import DeviceMatrix, get_namespace, to_host
from oddsmith.errors import InputError
from oddsmith.estimators.convergence import make_column_error
from oddsmith.estimators.input_validation import validate_offset_shape, validate_row_values
from oddsmith.solver import SolverStatus, compute_logits, compute_probabilities

type LogitTransform = Callable[[Any], Any]


def predict_matrix(
    transform: LogitTransform, coef: np.ndarray, matrix: Matrix, offset: Any, feature_names: Any
) -> Any:
    """Return `transform(logits)`, on the device of `matrix`."""
    row_count, column_count = matrix.shape
    if column_count != len(coef) - 1:
        raise InputError(f"X has {column_count} features, but the model has {len(coef) - 1}.")
    if offset is not None:
        offset = validate_row_values(offset, "offset", row_count)
        validate_offset_shape(offset, coef.shape[1])
        offset = offset.reshape(row_count, coef.shape[1])
    results = []
    for rows, logits in _iterate_logits(matrix, coef):
        if not (is_finite := np.isfinite(to_host(logits[:, 0]))).all():
            raise _make_row_error(matrix, rows.start + int(is_finite.argmin()), feature_names)
        if offset is not None:
            logits += get_namespace(logits).asarray(offset[rows].copy(), device=logits.device)
        results.append(transform(logits))
    return results[0] if len(results) == 1 else get_namespace(results[0]).concat(results)


def _iterate_logits(matrix: Matrix, coef: np.ndarray) -> Iterator[tuple[slice, Any]]:
    if not isinstance(matrix, DeviceMatrix):
        yield slice(0, None), compute_logits(matrix, coef)
        return
    weights, intercept = matrix.to_device(coef[:-1]), matrix.to_device(coef[-1])
    for rows, chunk in matrix.iterate_chunks(coef.shape[1]):
        yield rows, chunk @ weights + intercept


def _make_row_error(matrix: Matrix, row_index: int, feature_names: Any) -> InputError:
    row = matrix.take(np.array([row_index])).toarray()[0]
    status = SolverStatus.OUT_OF_RANGE if np.isfinite(row).all() else SolverStatus.NOT_FINITE
    return make_column_error(status, feature_names, int(np.abs(row).argmax()))  # also finds NaN


def squeeze_binary(logits: Any) -> Any:
    return logits[:, 0] if logits.shape[1] == 1 else logits


def select_labels(classes: np.ndarray, logits: Any) -> Any:
    """Return the most probable labels. A device holds only numbers: others stay on the host."""
    xp = get_namespace(logits)
    codes = logits[:, 0] > 0 if logits.shape[1] == 1 else xp.argmax(logits, axis=1)
    labels = np.take(classes, to_host(codes))
    return xp.asarray(labels, device=logits.device) if labels.dtype.kind in "biuf" else labels


def compute_log_probabilities(logits: Any) -> Any:
    xp = get_namespace(logits)
    if logits.shape[1] == 1:
        return -xp.logaddexp(xp.zeros_like(logits), xp.concat([logits, -logits], axis=1))
    shifted = logits - xp.max(logits, axis=1, keepdims=True)
    return shifted - xp.log(xp.sum(xp.exp(shifted), axis=1, keepdims=True))


def convert_to_probabilities(logits: Any) -> Any:
    if isinstance(logits, np.ndarray):
        return compute_probabilities(logits)
    return get_namespace(logits).exp(compute_log_probabilities(logits))
