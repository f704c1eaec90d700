"""The metrics of segments of the rows, and their ratios to the most favoured segment."""

import math
from collections.abc import Sequence

from msgspec import Struct

from oddsmith.metrics.results import METRICS, Estimate


class Segment(Struct):
    """The rows that share one level of a column.

    Attributes
    ----------
    column : str
    level : str or None
        None for the rows in which the column is missing.
    row_count : int
    is_small : bool
        Whether the segment has too few effective rows for reliable metrics.
    metrics : dict of Estimate
    ratios : dict of Estimate
        Each metric divided by that of the segment in which it is best. "flagged" is relative to
        the highest flagged rate, and "not_flagged" to the highest rate of the other class.
    """

    column: str
    level: str | None
    row_count: int
    is_small: bool
    metrics: dict[str, Estimate]
    ratios: dict[str, Estimate] = {}


def assign_ratios(segments: Sequence[Segment]) -> None:
    """Set the `ratios` of one column's segments. A small segment is a reference only if all are."""
    by_name = {
        name: [segment.metrics[name] for segment in segments]
        for name in segments[0].metrics
        if METRICS[name].has_ratio
    }
    if "flagged" in by_name:
        by_name["not_flagged"] = list(map(_get_complement, by_name["flagged"]))
    for name, estimates in by_name.items():
        sign = 1 if name not in METRICS or METRICS[name].higher_is_better else -1
        defined = [
            pair for pair in zip(segments, estimates, strict=True) if pair[1].value is not None
        ]
        if not defined:
            continue
        _, best = max(defined, key=lambda pair: (not pair[0].is_small, sign * (pair[1].value or 0)))
        for segment, estimate in defined if best.value else ():
            segment.ratios[name] = (
                Estimate(1.0) if estimate is best else _divide_estimates(estimate, best)
            )


def _get_complement(rate: Estimate) -> Estimate:
    value, low, high = (None if x is None else 1 - x for x in (rate.value, rate.high, rate.low))
    return Estimate(value, low, high)


def _divide_estimates(numerator: Estimate, denominator: Estimate) -> Estimate:
    """Divide independent estimates, combining their intervals on the log scale (MOVER)."""
    ratio = (numerator.value or 0) / (denominator.value or 1)
    top, bottom = _get_log_margins(numerator), _get_log_margins(denominator)
    if top is None or bottom is None:
        return Estimate(ratio)
    below, above = math.hypot(top[0], bottom[1]), math.hypot(top[1], bottom[0])
    return Estimate(ratio, ratio / math.exp(below), ratio * math.exp(above))


def _get_log_margins(estimate: Estimate) -> tuple[float, float] | None:
    if not (estimate.low and estimate.value and estimate.high):
        return None
    return math.log(estimate.value / estimate.low), math.log(estimate.high / estimate.value)
