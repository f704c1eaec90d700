"""An axis of log-odds, labelled with odds ratios."""

import math
from typing import Any

import numpy as np

from oddsmith.report.theme import NEUTRAL, TIMES, build_axis, set_opacity
from oddsmith.report.traces import encode_numbers

ODDS_HOVER = TIMES + "%{customdata:.3~r}"  # for a trace whose customdata are odds ratios

_TICK_SETS = (  # from fine to coarse
    np.log([0.5, 0.7, 1, 1.5, 2]),
    np.log([0.125, 0.25, 0.5, 1, 2, 4, 8]),
    np.log([0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100]),
)
_MIN_HALF_RANGE = math.log(1.5)  # keeps a weak effect from filling its chart
_MAX_PLAIN_LOG_ODDS = math.log(2000)  # a larger ratio is written as a power of ten
_MAX_EXPONENT = 700  # exp overflows near 709.8


def build_odds_axis(log_odds: np.ndarray, max_ticks: int = 7) -> dict[str, Any]:
    """Build a Plotly axis that covers `log_odds` and 0."""
    low = min(log_odds.min(initial=0), -_MIN_HALF_RANGE)
    high = max(log_odds.max(initial=0), _MIN_HALF_RANGE)
    step = math.log(10) * math.ceil((high - low) / math.log(10) / max_ticks)
    powers_of_ten = step * np.arange(math.ceil(low / step), math.floor(high / step) + 1)
    candidates = (
        ticks[(ticks >= low) & (ticks <= high)]
        for ticks in _TICK_SETS
        if max(-low, high) < 1.3 * ticks[-1]
    )
    ticks = next((ticks for ticks in candidates if len(ticks) <= max_ticks), powers_of_ten)
    padding = 0.05 * (high - low)
    return build_axis(
        range=encode_numbers([low - padding, high + padding]),
        tickvals=encode_numbers(ticks),
        ticktext=[format_multiplier(tick) for tick in ticks],
        tickangle=0,
        ticklabelstandoff=3,
        zeroline=True,
        zerolinecolor=set_opacity(NEUTRAL, 0.7),
    )


def format_multiplier(log_odds: float) -> str:
    """Format exp(`log_odds`) as a multiplier, in Plotly's markup."""
    if abs(log_odds) > _MAX_PLAIN_LOG_ODDS:
        return f"{TIMES}10<sup>{round(log_odds / math.log(10), 1):g}</sup>"
    return f"{TIMES}{float(f'{math.exp(log_odds):.2g}'):,g}"


def encode_odds_ratios(log_odds: np.ndarray) -> list[float | None]:
    return encode_numbers(np.exp(log_odds.clip(-_MAX_EXPONENT, _MAX_EXPONENT)))
