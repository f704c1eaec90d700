"""The effect of dates after the training data."""

import numpy as np
from msgspec import structs

from oddsmith.model import KnotAxis, Term
from oddsmith.model.lookup import interpolate
from oddsmith.schema.two_digit_years import is_birth_date_name

_MAX_SPAN_DAYS = 30 * 365  # a longer range is taken for birth dates, whatever the column's name
_POINT_COUNT = 200  # across the training range; the next three are in such points
_WINDOWS = (1, 12, 25, 50, 100, 200)
_FIRST_ORIGIN = 20
_HORIZON = 40


def append_forecast(trend: Term) -> Term:
    """Continue `trend` at its trailing mean, from the day after its last knot.

    The window is the one that best forecast the trend from earlier dates. It is short if changes
    have lasted, and long if they have passed. The effect of a birth date is one of age, not a time
    series, so it stays at its last value.
    """
    axis = trend.axes[0]
    assert isinstance(axis, KnotAxis)
    is_birth_date = is_birth_date_name(axis.column) or np.ptp(axis.knots) > _MAX_SPAN_DAYS
    if is_birth_date or len(axis.knots) < 3:
        return trend
    dates = np.linspace(axis.knots[0], axis.knots[-1], _POINT_COUNT)
    sums = np.pad(interpolate(axis, trend.effects, dates).cumsum(axis=0), ((1, 0), (0, 0)))

    def compute_means(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        starts = np.maximum(starts, 0)
        return (sums[stops] - sums[starts]) / (stops - starts)[:, None]

    origins = np.arange(_FIRST_ORIGIN, _POINT_COUNT)
    ends = np.minimum(origins + _HORIZON, _POINT_COUNT)
    actual = compute_means(origins, ends)
    window = min(
        _WINDOWS,
        key=lambda window: (
            (ends - origins)
            @ ((compute_means(origins - window, origins) - actual) ** 2).sum(axis=1)
        ),
    )
    if window == 1:
        return trend
    errors, last = trend.standard_errors, len(axis.knots) - 1
    return structs.replace(
        trend,
        axes=[KnotAxis(axis.column, np.append(axis.knots, np.floor(axis.knots[-1]) + 1))],
        effects=np.insert(trend.effects, -1, (sums[-1] - sums[-1 - window]) / window, axis=0),
        standard_errors=None if errors is None else np.insert(errors, -1, errors[last], axis=0),
    )
