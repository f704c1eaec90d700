"""Classification metrics, their confidence intervals and curves."""

from oddsmith.metrics.classification import (
    ScoredSample,
    count_classes,
    get_likeliest_classes,
    get_positive_column,
)
from oddsmith.metrics.comparison import Difference
from oddsmith.metrics.results import (
    MAX_THRESHOLD,
    METRICS,
    CalibrationCurve,
    ClassificationMetrics,
    Estimate,
    OperatingPoint,
    PerClassMetrics,
    ThresholdCurve,
)
from oddsmith.metrics.segments import Segment

__all__ = [
    "MAX_THRESHOLD",
    "METRICS",
    "CalibrationCurve",
    "ClassificationMetrics",
    "Difference",
    "Estimate",
    "OperatingPoint",
    "PerClassMetrics",
    "ScoredSample",
    "Segment",
    "ThresholdCurve",
    "count_classes",
    "get_likeliest_classes",
    "get_positive_column",
]
