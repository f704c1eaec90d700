"""The horizontal scale shared by the threshold slider, the histograms and the cost curve."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from oddsmith.formatting import format_number
from oddsmith.metrics import ThresholdCurve
from oddsmith.report.theme import build_axis
from oddsmith.report.traces import encode_numbers

# The scale is logit if _SKEWED_FRACTION of the rows are within _EDGE_WIDTH of 0, or of 1.
_EDGE_WIDTH, _SKEWED_FRACTION = 0.05, 0.9
_TAIL_FRACTION = 0.02  # of each class, at each end, may fall outside a logit scale
_MIN_PROBABILITY = 1e-6
_MAX_TICKS = 5
_DECADES = 10.0 ** np.arange(-6, 0)
_TICKS = np.array([*_DECADES, 0.5, *(1 - _DECADES[::-1])])


@dataclass(frozen=True)
class ProbabilityScale:
    """Maps probabilities to positions in [0, 1]: linearly, or over `logit_range` if that is set."""

    logit_range: tuple[float, float] | None = None

    @classmethod
    def from_curve(cls, curve: ThresholdCurve, *thresholds: float) -> Self:
        """Choose a scale that spreads out the curve's probabilities and covers `thresholds`."""
        edges = np.searchsorted(curve.thresholds, [_EDGE_WIDTH, 1 - _EDGE_WIDTH])
        above_lower, above_upper = curve.predicted_positive_rate[edges]
        if max(1 - above_lower, above_upper) < _SKEWED_FRACTION:
            return cls()
        covered = list(thresholds)
        for counts in (curve.true_positives, curve.false_positives):
            fraction = counts / (counts[0] or np.inf)
            is_bulk = (fraction > _TAIL_FRACTION) & (fraction < 1 - _TAIL_FRACTION)
            covered += curve.thresholds[is_bulk].tolist()
        median_index = np.count_nonzero(curve.predicted_positive_rate >= 0.5) - 1
        covered.append(curve.thresholds[median_index])
        logits = logit(np.clip(covered, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY))
        return cls((np.floor(logits.min() - 0.5), np.ceil(logits.max() + 0.5)))

    def compute_positions(self, probabilities: ArrayLike) -> np.ndarray:
        clipped = np.clip(probabilities, 0, 1)
        if self.logit_range is None:
            return clipped
        return np.asarray(np.interp(logit(clipped), self.logit_range, [0, 1]))

    def compute_stops(self, count: int) -> list[float]:
        """Return about `count` evenly spaced round probabilities, from 0 to 1."""
        if self.logit_range is None:
            return np.linspace(0, 1, count).round(12).tolist()
        logits = np.linspace(*self.logit_range, count)[1:-1]
        margins = np.array([float(f"{margin:.2g}") for margin in expit(-np.abs(logits))])
        return [0, *np.unique(np.where(logits < 0, margins, 1 - margins).round(12)).tolist(), 1]

    def build_axis(self, title: str, **attributes: Any) -> dict[str, Any]:
        """Build a Plotly axis whose coordinates are positions and labels probabilities."""
        if self.logit_range is not None:
            low, high = expit(self.logit_range)
            ticks = _TICKS[(low <= _TICKS) & (high >= _TICKS)]
            if len(ticks) < 3:
                ticks = np.array(self.compute_stops(_MAX_TICKS + 1)[1:-1])
            ticks = ticks[:: -int(np.ceil(len(ticks) / _MAX_TICKS))]
            attributes["tickvals"] = encode_numbers(self.compute_positions(ticks))
            attributes["ticktext"] = [format_number(tick) for tick in ticks]
        return build_axis(title, tickangle=0, **attributes)
