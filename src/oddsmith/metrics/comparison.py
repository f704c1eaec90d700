"""Paired differences between the statistics of two models on the same rows."""

import math

import numpy as np
from msgspec import Struct

from oddsmith.metrics.intervals import SampleDesign
from oddsmith.metrics.statistic import Statistic


class Difference(Struct, frozen=True):
    """A later model's metric minus the first model's.

    Attributes
    ----------
    value : float
    low, high : float or None
        The paired 95% confidence limits. None if the standard error cannot be estimated.
    p : float or None
        The two-sided p-value for no difference.
    """

    value: float
    low: float | None = None
    high: float | None = None
    p: float | None = None


def compute_difference(first: Statistic, second: Statistic, design: SampleDesign) -> Difference:
    """Return `second` minus `first`. For AUC this is the paired test of DeLong et al. (1988).

    The influence function of a difference is the difference of the influence functions. Both
    statistics must have kept the order of their rows, which is that of `design`.
    """
    influence = np.zeros(design.row_count)
    first.add_influence_to(influence)
    influence *= -1
    second.add_influence_to(influence)
    value = float(second.value - first.value)
    error = math.sqrt(design.compute_variance(influence))
    if design.group_count == 1 or (value and not error):
        return Difference(value)
    margin = design.critical_value * error
    p_value = design.compute_p_value(value / error if error else 0.0)
    return Difference(value, value - margin, value + margin, p_value)
