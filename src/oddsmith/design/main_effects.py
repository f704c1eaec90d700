"""The schema and the main-effect terms of each column, learned from a sample of rows."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from oddsmith.design.basis import IndicatorBasis, TableBasis, TokenBasis
from oddsmith.design.design import PenaltyGroup, PenaltyType, TermSpec
from oddsmith.design.spline_basis import build_linear_basis, build_ramps, build_spline_basis
from oddsmith.model import (
    CategoricalSchema,
    ColumnSchema,
    DateSchema,
    KnotAxis,
    LevelAxis,
    ModelOptions,
    NumericSchema,
    SeasonAxis,
    TextSchema,
    TokenAxis,
)
from oddsmith.model.axes import Period
from oddsmith.model.lookup import interpolate
from oddsmith.model.tokenization import Vocabulary
from oddsmith.schema import ColumnKind, DateColumn, Frame, LevelCounts

MAX_COLUMN_COEFFICIENTS = 1_000_000  # over all outputs; infrequent levels or tokens give way
MAX_VOCABULARY_SIZE = 200_000
PROBE_ROW_COUNT = 2_000  # the rows on which a term's mean and importance are estimated

_MAX_VOCABULARY_CHARACTERS = 10_000_000  # of the texts that the vocabulary is learned from
_PERCENTILE_RANKS = np.array([0.0525, 0.9475])
_FREQUENT_LEVEL_FRACTION = 0.01
_MAX_POOLED_FRACTION = 0.05
_MAX_RARE_FRACTION = 0.05  # of rows that differ from a column's usual value
# Until a period repeats within the column's range, it is confounded with the trend.
_MIN_SPAN_DAYS: dict[Period, int] = {"month": 400, "weekday": 14, "hour": 2}

type ColumnDesign[Schema] = tuple[Schema, list[TermSpec]]


def build_main_effects(
    sample: Frame,
    kinds: Mapping[str, ColumnKind],
    level_counts: Mapping[str, LevelCounts],
    output_count: int,
    basis_size: int,
    options: ModelOptions,
) -> tuple[list[ColumnSchema], list[TermSpec]]:
    """Return the schemas and the terms of the columns in `kinds`.

    A number or a date gets a line and up to `basis_size` smooth functions. In a linear model it
    gets only a line, which extrapolates. A monotone one gets non-negative ramps and no seasons.
    """
    max_width = MAX_COLUMN_COEFFICIENTS // output_count

    def build_column(name: str, kind: ColumnKind) -> tuple[ColumnSchema, list[TermSpec]]:
        if kind == "number":
            return _build_numeric(name, sample[name].values, basis_size, options)
        if kind == "date":
            return _build_date(name, sample[name], basis_size, options)
        if kind == "text":
            return _build_text(name, sample[name].values, min(max_width, MAX_VOCABULARY_SIZE))
        return _build_categorical(name, level_counts[name], max_width)

    columns = [build_column(name, kind) for name, kind in kinds.items()]
    return [schema for schema, _ in columns], [term for _, terms in columns for term in terms]


def _build_numeric(
    name: str, column: np.ndarray, basis_size: int, options: ModelOptions
) -> ColumnDesign[NumericSchema]:
    """Build a line, its smooth deviations and a missing indicator."""
    values = np.sort(column[np.isfinite(column)])
    missing_count = len(column) - len(values)
    if not len(values):
        values = np.zeros(1)
    median, min_count = float(values[len(values) // 2]), values.searchsorted(values[0], "right")
    is_binary = bool(min_count < len(values) and values[min_count] == values[-1])

    linear, direction = options.linear, options.get_direction(name)
    groups, frequencies = [], None
    if min_count == len(values):
        axis, table = KnotAxis(name, values[:1].copy(), linear), np.empty((2, 0))
    elif is_binary:  # encoded as a category is, so that 0/1 and no/yes give the same model
        axis = KnotAxis(name, values[[0, -1]], linear)
        frequencies = np.array([min_count, len(values) - min_count, missing_count])
        contrast, penalty_type = _build_binary_contrast(*frequencies[:2])
        groups, table = [PenaltyGroup(penalty_type, 1)], np.append(contrast, 0)[:, None]
    else:
        spline = build_linear_basis(values) if linear else build_spline_basis(values, basis_size)
        axis, curves = KnotAxis(name, spline.knots, linear), spline.curves
        if direction and curves.size:
            curves = build_ramps(values, spline.knots)
        table = np.zeros((axis.slot_count, 1 + curves.shape[1]))
        table[:-1, 0], table[:-1, 1:] = spline.line, curves
        table[:-1] -= interpolate(axis, table, np.array([median]))
        groups = [PenaltyGroup(PenaltyType.SLOPE, 1)]
        if curves.size:
            groups.append(PenaltyGroup(PenaltyType.CURVE, curves.shape[1]))
        if options.C is None and _is_rare(np.count_nonzero(values != median) / len(values)):
            # Standardising would stretch the few other values, and so weaken their penalty.
            others = values[values != median]
            scales = np.sqrt(np.mean(interpolate(axis, table, others) ** 2, axis=0))
            table /= np.hypot.reduce(scales) or 1
            groups = [PenaltyGroup(PenaltyType.RARE, table.shape[1])]
    if direction:
        table, groups = direction * table, [replace(group, nonnegative=True) for group in groups]
    if 0 < missing_count < len(column):
        groups.append(_build_missing_group(missing_count / len(column)))
        table = np.column_stack([table, np.arange(len(table)) == len(axis.knots)])

    low, high = values[(_PERCENTILE_RANKS * len(values)).astype(int)].tolist()
    schema = NumericSchema(
        name,
        missing_rate=missing_count / len(column),
        median=median,
        percentile_range=(low, high),
        magnitude_range=_compute_magnitude_range(values),
        is_binary=is_binary,
    )
    return schema, [TermSpec(TableBasis([axis], table, frequencies), groups)]


def _compute_magnitude_range(sorted_values: np.ndarray) -> tuple[float, float]:
    magnitudes = sorted_values[sorted_values.searchsorted(0, "right") :]
    if sorted_values[0] < 0:  # a stable sort merges the two sorted runs
        magnitudes = np.sort(np.abs(sorted_values[sorted_values != 0]), kind="stable")
    if not len(magnitudes):
        return 0.0, 0.0
    tail_count = len(magnitudes) // 100
    return float(magnitudes[tail_count]), float(magnitudes[-1 - tail_count])


def _is_rare(fraction: float) -> bool:
    return bool(fraction < _MAX_RARE_FRACTION)


def _build_missing_group(missing_rate: float) -> PenaltyGroup:
    return PenaltyGroup(PenaltyType.RARE if _is_rare(missing_rate) else PenaltyType.LEVEL, 1)


def _build_binary_contrast(first_count: int, second_count: int) -> tuple[np.ndarray, PenaltyType]:
    """Return the values of the one matrix column that encodes two levels, and its penalty type.

    For balanced levels, a ridge penalty on it equals one on two indicators.
    """
    fraction = min(first_count, second_count) / (first_count + second_count)
    if _is_rare(fraction):
        return np.array([-0.5, 0.5]), PenaltyType.RARE
    balance = 4 * fraction * (1 - fraction)
    return np.array([-1.0, 1.0]) * 0.5**0.5 / balance**0.25, PenaltyType.LEVEL


def _build_date(
    name: str, column: DateColumn, basis_size: int, options: ModelOptions
) -> ColumnDesign[DateSchema]:
    """Build a trend, and a seasonal term for each period that the column spans."""
    numeric, terms = _build_numeric(name, column.days, basis_size, options)
    trend = terms[0].basis
    assert isinstance(trend, TableBasis) and isinstance(trend.axes[0], KnotAxis)
    span = np.ptp(trend.axes[0].knots)
    for period, min_span in () if options.get_direction(name) else _MIN_SPAN_DAYS.items():
        if span < min_span or (period == "weekday" and _is_monthly(column.days)):
            continue
        axis = SeasonAxis(name, period)
        frequencies = np.bincount(axis.find_slots(column), minlength=axis.slot_count)
        if np.count_nonzero(frequencies[:-1]) > 1:
            basis = IndicatorBasis(axis, np.arange(axis.slot_count, dtype=np.int32), frequencies)
            terms.append(TermSpec(basis, [PenaltyGroup(PenaltyType.SEASON, basis.width)]))
    statistics = numeric.missing_rate, numeric.median, numeric.percentile_range, numeric.is_binary
    return DateSchema(name, *statistics), terms


def _is_monthly(days: np.ndarray) -> bool:
    """Return True if each month has one date, in which case the weekday only identifies it."""
    dates = np.unique(np.floor(days[~np.isnan(days)])).astype(np.int64).view("M8[D]")
    return len(np.unique(dates.astype("M8[M]"))) == len(dates)


def _build_categorical(
    name: str, counts: LevelCounts, max_level_count: int
) -> ColumnDesign[CategoricalSchema]:
    """Build an indicator for each level, one for all infrequent levels and one for missing."""
    totals = counts.get_totals()
    keys = _sort_by_count(totals)
    row_counts = np.array([totals[key] for key in keys], int)
    listed_count = min(_count_unpooled_levels(row_counts), max_level_count)
    is_pooled = len(keys) > max(2, listed_count + 1)  # a pool needs two levels or more
    if not is_pooled:
        listed_count = len(keys)
    levels = [[key] for key in keys[:listed_count]] + [keys[listed_count:]] * is_pooled
    axis = LevelAxis(name, levels, is_pooled)
    pooled_counts = [row_counts[listed_count:].sum()] * is_pooled
    frequencies = np.array([*row_counts[:listed_count], *pooled_counts, 0, counts.missing_count])

    observed_count = int(np.count_nonzero(frequencies))
    if len(keys) == 2 or observed_count < 2:
        table = np.zeros((axis.slot_count, max(observed_count - 1, 0)))
        groups = []
        if len(keys) == 2:
            table[:2, 0], penalty_type = _build_binary_contrast(*row_counts)
            table[-1, 1:] = 1
            missing_group = _build_missing_group(counts.missing_count / frequencies.sum())
            groups = [PenaltyGroup(penalty_type, 1), missing_group][: table.shape[1]]
        term = TermSpec(TableBasis([axis], table, frequencies), groups)
    else:
        indices = np.where(frequencies, np.cumsum(frequencies > 0) - 1, -1).astype(np.int32)
        basis = IndicatorBasis(axis, indices, frequencies)
        term = TermSpec(basis, [PenaltyGroup(PenaltyType.LEVEL, basis.width)])

    row_count = int(frequencies.sum())
    is_frequent = row_counts[:listed_count] >= _FREQUENT_LEVEL_FRACTION * row_count
    schema = CategoricalSchema(
        name,
        missing_rate=counts.missing_count / row_count,
        levels={key: _sort_by_count(counts.counts[key]) for key in keys},
        frequent_level_count=int(is_frequent.sum()),
    )
    return schema, [term]


def _count_unpooled_levels(row_counts: np.ndarray) -> int:
    """Pool levels of one row, and those of up to four unless they hold too much of the column."""
    max_pooled_count = _MAX_POOLED_FRACTION * row_counts.sum()
    thresholds = (n for n in (5, 4, 3) if row_counts[row_counts < n].sum() <= max_pooled_count)
    return int(np.count_nonzero(row_counts >= next(thresholds, 2)))


def _sort_by_count(counts: Mapping[str, int]) -> list[str]:
    """Sort the keys by descending count, and ties alphabetically."""
    if len(counts) == 1:
        return list(counts)
    return sorted(sorted(counts), key=counts.__getitem__, reverse=True)


def _build_text(name: str, texts: np.ndarray, max_size: int) -> ColumnDesign[TextSchema]:
    stride = 1 + sum(map(len, texts)) // _MAX_VOCABULARY_CHARACTERS
    vocabulary = Vocabulary.from_texts(texts[::stride], max_size)
    basis = TokenBasis(TokenAxis(name, vocabulary.tokens))
    basis.axis.vocabulary = vocabulary  # fills the cache, which is slow to rebuild
    token_counts = np.diff(vocabulary.transform(texts[:: 1 + len(texts) // PROBE_ROW_COUNT]).indptr)
    schema = TextSchema(name, float(np.mean(texts == "")), float(np.median(token_counts)))
    groups = [PenaltyGroup(PenaltyType.WORD, basis.width)] if basis.width else []
    return schema, [TermSpec(basis, groups)]
