"""Warnings that the evaluated rows are too few for their metrics."""

import numpy as np

from oddsmith.dataset.label_encoding import check_class_counts
from oddsmith.diagnostics import Diagnostic
from oddsmith.metrics.intervals import compute_effective_class_sizes
from oddsmith.results import Label

# With skewed weights, the sandwich variance is too small below this effective size of a class.
_MIN_EFFECTIVE_SIZE = 100
_MIN_DESIGN_EFFECT = 2  # the ratio of rows to effective rows from which weights count as skewed


def check_sample_size(
    y: np.ndarray, weight: np.ndarray | None, classes: list[Label]
) -> list[Diagnostic]:
    """Warn of small classes, and of weights that leave a class few effective rows."""
    if weight is None:
        return check_class_counts(y, classes)
    diagnostics = check_class_counts(y[weight > 0], classes)
    counts = np.bincount(y[weight > 0], minlength=len(classes))
    sizes = compute_effective_class_sizes(y, weight, len(classes))
    if len(
        skewed := np.flatnonzero(
            sizes < np.minimum(_MIN_EFFECTIVE_SIZE, counts / _MIN_DESIGN_EFFECT)
        )
    ):
        code = skewed[sizes[skewed].argmin()]
        values = {
            "label": str(classes[code]),
            "row_count": int(counts[code]),
            "size": float(sizes[code]),
        }
        diagnostics.append(Diagnostic("small_effective_sample", values=values))
    return diagnostics
