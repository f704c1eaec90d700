"""Checks for drift from the training data in missing values, levels, units or distribution."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsmith.diagnostics import Diagnostic
from oddsmith.kernels import interpolation
from oddsmith.kernels.interpolation import MISSING_COUNT
from oddsmith.model import AdditiveModel, CategoricalSchema, ColumnSchema, NumericSchema
from oddsmith.model.reference import Profile
from oddsmith.monitoring.profiles import profile_columns
from oddsmith.monitoring.stability import compute_effective_size, compute_psi, is_shifted
from oddsmith.schema import Frame

_UNSEEN_COUNT = interpolation.LARGE_LOG_SUM + 1  # follows the statistics that the kernel writes
_MAX_EXAMPLES = 3
_MIN_MISSING_RATE_INCREASE = 0.1
_MIN_MISSING_ALERT_RATE, _MIN_MISSING_ALERT_COUNT = 0.05, 5
_MIN_LATER_DATE_RATE = 0.5
_SIGNIFICANCE_LEVEL = 1e-4
_MIN_OUTLIER_COUNT, _MIN_MAGNITUDE_RATIO, _EXTREME_MAGNITUDE_RATIO = 5, 1.25, 30


@dataclass(slots=True, eq=False)
class DriftStatistics:
    """Counts for each column. Those of a table's partitions add up to those of the table."""

    row_count: int
    counts: np.ndarray  # (columns, statistics)
    unseen_examples: list[list[str]]
    profile: Profile
    is_weighted: bool

    def __add__(self, other: DriftStatistics) -> DriftStatistics:
        pairs = zip(self.unseen_examples, other.unseen_examples, strict=True)
        examples = [list(dict.fromkeys(first + second))[:_MAX_EXAMPLES] for first, second in pairs]
        row_count = self.row_count + other.row_count
        return DriftStatistics(
            row_count,
            self.counts + other.counts,
            examples,
            self.profile + other.profile,
            self.is_weighted,
        )


def compute_drift_statistics(
    model: AdditiveModel, frame: Frame, weight: np.ndarray | None = None
) -> DriftStatistics:
    counts = np.zeros((len(model.columns), _UNSEEN_COUNT + 1))
    columns = zip(model.columns, counts, strict=True)
    examples = [_count_column(schema, frame[schema.name], out) for schema, out in columns]
    profile = profile_columns(model, model.reference.bins if model.reference else [], frame, weight)
    return DriftStatistics(len(frame), counts, examples, profile, weight is not None)


def check_drift(
    model: AdditiveModel, statistics: DriftStatistics, batch_count: int = 1
) -> list[Diagnostic]:
    """Check each column. `batch_count` is the number of batches that share the false alerts."""
    diagnostics: list[Diagnostic] = []
    for index, schema in enumerate(model.columns):
        counts = statistics.counts[index].tolist()
        found = list(_check_missing_rate(schema, int(counts[MISSING_COUNT]), statistics.row_count))
        if isinstance(schema, NumericSchema):
            found += _check_magnitude(schema, counts)
        elif counts[_UNSEEN_COUNT]:
            values = {
                "count": int(counts[_UNSEEN_COUNT]),
                "examples": statistics.unseen_examples[index],
            }
            found.append(Diagnostic("unseen_levels", schema.name, values))
        if not any(map(is_alert, found)):  # those name a cause, which a shift does not
            found += _check_distribution(model, statistics, index, batch_count * len(model.columns))
        diagnostics += found
    return diagnostics


def is_alert(diagnostic: Diagnostic) -> bool:
    """Return whether `diagnostic` shows drift. Any sample may have a few odd values."""
    if diagnostic.code == "missing_rate_increase":
        count, row_count = diagnostic.values["count"], diagnostic.values["row_count"]
        return count >= max(_MIN_MISSING_ALERT_COUNT, _MIN_MISSING_ALERT_RATE * row_count)
    return diagnostic.code in ("magnitude_shift", "distribution_shift", "later_dates")


def get_max_unreported_magnitude(schema: NumericSchema) -> float:
    """Return a magnitude up to which `check_drift` reports nothing about a single value."""
    return _EXTREME_MAGNITUDE_RATIO * schema.magnitude_range[1] * (1 - 1e-9)  # log and exp round


def _count_column(schema: ColumnSchema, column: Any, out: np.ndarray) -> list[str]:
    """Write the column's statistics to `out`, and return examples of its unseen levels."""
    if isinstance(schema, NumericSchema):
        interpolation.add_magnitude_statistics(column.values, *schema.magnitude_range, out)
    elif not isinstance(schema, CategoricalSchema):
        is_missing = np.isnan(column.days) if schema.kind == "date" else column.values == ""
        out[MISSING_COUNT] = np.count_nonzero(is_missing)
    else:
        out[MISSING_COUNT] = np.count_nonzero(column.codes < 0)
        if unseen := [code for code, key in enumerate(column.keys) if key not in schema.levels]:
            row_counts = np.bincount(column.codes + 1, minlength=len(column.keys) + 1)[1:]
            out[_UNSEEN_COUNT] = row_counts[unseen].sum()
            return [column.raw_labels[code] for code in unseen if row_counts[code]][:_MAX_EXAMPLES]
    return []


def _check_distribution(
    model: AdditiveModel, statistics: DriftStatistics, index: int, test_count: int
) -> Iterator[Diagnostic]:
    if (reference := model.reference) is None:
        return
    schema, profile = model.columns[index], statistics.profile
    training = reference.get_profile(statistics.is_weighted)
    histograms = training.bin_counts[index], profile.bin_counts[index]
    sizes = compute_effective_size(training, reference), compute_effective_size(profile, reference)
    if not is_shifted(histograms, sizes, test_count):
        return
    edges = reference.bins[index].edges
    if schema.kind == "date" and edges:
        later_rate = float(histograms[1][len(edges) + 1] / profile.weight_sum)
        if later_rate >= _MIN_LATER_DATE_RATE:
            yield Diagnostic(
                "later_dates", schema.name, {"rate": later_rate, "last_day": edges[-1]}
            )
            return
    yield Diagnostic("distribution_shift", schema.name, {"psi": compute_psi(*histograms)})


def _check_missing_rate(schema: ColumnSchema, count: int, row_count: int) -> Iterator[Diagnostic]:
    if not count:
        return
    rate, expected = count / row_count, schema.missing_rate
    if expected:
        if count < 2 or rate < min(expected + _MIN_MISSING_RATE_INCREASE, (1 + expected) / 2):
            return
        # By the Chernoff bound, the p-value is at most exp(-row_count * the KL divergence).
        outcomes = (rate, expected), (1 - rate, 1 - expected)
        divergence = sum(p * math.log(p / q) for p, q in outcomes if p)
        if row_count * divergence < -math.log(_SIGNIFICANCE_LEVEL):
            return
    values = {"count": count, "row_count": row_count, "training_rate": expected}
    yield Diagnostic("missing_rate_increase", schema.name, values)


def _check_magnitude(schema: NumericSchema, counts: list[float]) -> Iterator[Diagnostic]:
    """Most values must be outside the training magnitudes: several of them, or a few by far."""
    low, high = schema.magnitude_range
    for count, log_sum in (
        (counts[interpolation.LARGE_COUNT], counts[interpolation.LARGE_LOG_SUM]),
        (counts[interpolation.SMALL_COUNT], counts[interpolation.SMALL_LOG_SUM]),
    ):
        if not high or not count or count < counts[interpolation.NONZERO_COUNT] / 2:
            continue
        magnitude = math.exp(log_sum / count)
        ratio = max(magnitude / high, low / magnitude)
        is_shifted = count >= _MIN_OUTLIER_COUNT and ratio > _MIN_MAGNITUDE_RATIO
        if is_shifted or magnitude > _EXTREME_MAGNITUDE_RATIO * high:
            values = {"magnitude": magnitude, "low": low, "high": high}
            yield Diagnostic("magnitude_shift", schema.name, values)
            return
