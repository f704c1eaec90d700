"""The classes of `y`, and their weights."""

import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils.validation import column_or_1d

from oddsmith.blocks.device import to_host
from oddsmith.diagnostics import Diagnostic, warn
from oddsmith.errors import InputError, format_list
from oddsmith.estimators.parameters import ClassWeight
from oddsmith.factorization import factorize, to_label_array

_MAX_UNQUESTIONED_CLASSES = 20


def encode_labels(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted distinct labels, and each row's index into them."""
    if y is None:
        raise InputError("Fitting requires y to be passed, but the target y is None.")
    labels = to_label_array(to_host(y))
    if labels.ndim != 1 or labels.dtype.kind == "c":
        labels = column_or_1d(labels, warn=True)
    classes, codes = factorize(labels, "y")
    if classes.dtype == object and not all(isinstance(label, str) for label in classes):
        classes = np.array(classes.tolist())
    if classes.dtype.kind == "f":
        if np.isinf(classes).any():
            raise InputError("y contains infinity.")
        if (classes % 1).any():
            raise InputError("Unknown label type: continuous. y must contain discrete classes.")
    return classes, codes


def validate_class_count(classes: np.ndarray, row_count: int) -> None:
    if len(classes) < 2:
        raise InputError(
            f"Fitting requires at least 2 classes, but y has one class: {format_list(classes)}."
        )
    if len(classes) > max(_MAX_UNQUESTIONED_CLASSES, row_count / 2):
        values = {"class_count": len(classes), "row_count": row_count}
        warn([Diagnostic("y_resembles_regression_target", values=values)])


def compute_class_weights(
    class_weight: ClassWeight, labels: np.ndarray, totals: np.ndarray
) -> np.ndarray:
    """Return each label's weight multiplier. `totals` is each label's total sample weight."""
    if class_weight is None:
        return np.ones(len(labels))
    if not isinstance(class_weight, Mapping):
        mean_total = totals.sum() / np.count_nonzero(totals)
        return np.divide(mean_total, totals, out=np.zeros(len(labels)), where=totals > 0)
    known = labels.tolist()
    # A fold may lack a class, so an unknown key is an error only if some label has no key.
    if (unknown := class_weight.keys() - known) and set(known) - class_weight.keys():
        raise InputError(f"class_weight names {unknown.pop()!r}, but y has {reprlib.repr(known)}.")
    weights = np.array([class_weight.get(label, 1) for label in known], float)
    if not np.all(np.isfinite(weights) & (weights >= 0)):
        raise InputError("class_weight must contain finite, non-negative numbers.")
    return weights
