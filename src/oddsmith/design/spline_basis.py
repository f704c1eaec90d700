"""Knots for a numeric column, and piecewise linear functions on them."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

MAX_DISCRETE_VALUES = 10  # a column with no more distinct values has a knot at each
MIN_POINT_MASS_FRACTION = 0.3

_MIN_SEGMENT_COUNT = 10
_MAX_DISCRETE_RANGE_RATIO = 10  # further than this many trimmed ranges, a value is an outlier
_RANK_WEIGHT = 0.75
_AMPLITUDE_DECAY = 1.5
_RAMP_AMPLITUDE = 2.5  # the ramps' total rise has about the prior variance of the cosines' range


@dataclass(frozen=True)
class Spline:
    """Basis functions, given by their values at the knots."""

    knots: np.ndarray
    line: np.ndarray  # the standardised value
    curves: np.ndarray  # (knots, functions), with smaller amplitudes at higher frequencies


def build_linear_basis(values: np.ndarray) -> Spline:
    """Build only the line. `values` are sorted, and at least two are distinct."""
    _, others = _split_point_mass(values)
    knots = round_knots(list(_compute_trimmed_range(others)))
    return Spline(knots, _standardize_knots(knots, others, *knots), np.empty((2, 0)))


def build_spline_basis(values: np.ndarray, basis_size: int) -> Spline:
    """Build the line and up to `basis_size` cosines of the rank, which is invariant to skew."""
    is_last_of_run = values[1:] != values[:-1]
    if np.count_nonzero(is_last_of_run) < MAX_DISCRETE_VALUES:
        point_mass, others = None, values
        knots = np.append(values[:-1][is_last_of_run], values[-1])
        low, high = _compute_trimmed_range(values)
        # A rare value may carry the signal, so the line is clipped only at extreme outliers.
        margin = _MAX_DISCRETE_RANGE_RATIO * (high - low)
        low, high = knots[(knots >= low - margin) & (knots <= high + margin)][[0, -1]]
        if low == high:
            low, high = knots[0], knots[-1]
    else:
        point_mass, others = _split_point_mass(values)
        segment_count = max(_MIN_SEGMENT_COUNT, 2 * basis_size) if basis_size else 1
        knots = compute_quantile_knots(others, segment_count)
        low, high = knots[0], knots[-1]
        if point_mass is not None:  # knots at both neighbours confine its effect to itself
            index = others.searchsorted(point_mass)
            knots = np.array(sorted({*knots, point_mass, *others[max(index - 1, 0) : index + 1]}))

    line = _standardize_knots(knots.clip(low, high), others, low, high)
    ranks = (others.searchsorted(knots) + others.searchsorted(knots, "right")) / (2 * len(others))
    # Blending in the knot's index gives the tails, where ranks barely change, some resolution.
    phases = _RANK_WEIGHT * ranks + (1 - _RANK_WEIGHT) * np.arange(len(knots)) / (len(knots) - 1)
    frequencies = np.arange(1, min(basis_size, len(knots) - 1) + 1)
    curves = np.cos(np.pi * phases[:, None] * frequencies) / frequencies**_AMPLITUDE_DECAY
    if point_mass is not None and basis_size:
        curves = np.column_stack([curves, knots == point_mass])
    return Spline(knots, line, curves)


def build_ramps(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Return a function that rises across each segment. Non-negative sums of them are monotone."""
    ranks = (values.searchsorted(knots) + values.searchsorted(knots, "right")) / (2 * len(values))
    masses = _RANK_WEIGHT * np.diff(ranks) + (1 - _RANK_WEIGHT) / (len(knots) - 1)
    return np.tri(len(knots), len(knots) - 1, -1) * _RAMP_AMPLITUDE * np.sqrt(masses)


def compute_quantile_knots(values: np.ndarray, segment_count: int) -> np.ndarray:
    """Return knots at Chebyshev-spaced quantiles of sorted `values`, so denser in the tails."""
    low, high = _compute_trimmed_range(values)
    ranks = (1 - np.cos(np.pi / segment_count * np.arange(1, segment_count))) / 2
    quantiles = values[(ranks * len(values)).astype(int)].tolist()
    return round_knots([low, *sorted({knot for knot in quantiles if low < knot < high}), high])


def _split_point_mass(values: np.ndarray) -> tuple[float | None, np.ndarray]:
    """Return a dominant value, such as 0 or 999, and the other values, if those are continuous."""
    quartiles = values[[len(values) // 4, len(values) // 2, 3 * len(values) // 4]]
    starts, ends = values.searchsorted(quartiles), values.searchsorted(quartiles, "right")
    mode = (ends - starts).argmax()
    start, end = starts[mode], ends[mode]
    if end - start >= MIN_POINT_MASS_FRACTION * len(values):
        others = np.concatenate([values[:start], values[end:]])
        if np.count_nonzero(others[1:] != others[:-1]) >= MAX_DISCRETE_VALUES - 1:
            return quartiles[mode], others
    return None, values


def _compute_trimmed_range(values: np.ndarray) -> tuple[float, float]:
    """Return the range of sorted `values` without outliers far beyond percentiles 1 and 99."""
    last = len(values) - 1
    outer = min(max(2, last // 100), last // 4)
    inner = max(min(2 * outer, last // 2), last // 10)
    indices = [0, outer, inner, last - inner, last - outer, last]
    minimum, outer_low, inner_low, inner_high, outer_high, maximum = values[indices].tolist()
    margin = 0.5 + (120 / last) ** 2  # wider in a small sample, whose tails are uncertain
    low = max(minimum, outer_low - margin * (inner_low - outer_low))
    high = min(maximum, outer_high + margin * (outer_high - inner_high))
    if all(value.is_integer() for value in (minimum, inner_low, inner_high, maximum)):
        low, high = low // 1, -(-high // 1)
    return (low, high) if low < high else (minimum, maximum)


def _standardize_knots(
    knots: np.ndarray, values: np.ndarray, low: float, high: float
) -> np.ndarray:
    """Standardise `knots` by the mean and standard deviation of the clipped `values`."""
    span = high - low  # divided out first, so that squaring 1e200 does not overflow
    scaled = (values.clip(low, high) - low) / span
    mean = scaled.mean()
    scaled -= mean
    return ((knots - low) / span - mean) / math.sqrt(scaled @ scaled / len(scaled))


def round_knots(knots: list[float]) -> np.ndarray:
    """Round each increasing knot to two digits of the distance to its nearest neighbour."""
    steps = [after - before for before, after in pairwise(knots)]
    distances = map(min, [steps[0], *steps], [*steps, steps[-1]], strict=True)
    decimals = (1 - math.floor(math.log10(distance)) for distance in distances)
    return np.array(list(map(round, knots, decimals, strict=True)))
