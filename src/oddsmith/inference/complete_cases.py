"""Complete-case analysis: the rows with no missing value, and statistics of their columns."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from oddsmith.dataset.partitioned import (
    BatchLoader,
    LabeledBatch,
    PartitionedDataset,
    hash_to_uniform,
)
from oddsmith.dataset.summary import RowSummary
from oddsmith.errors import InputError, Parameter
from oddsmith.schema import CategoricalColumn, Frame, LevelCounts

MAX_LEVELS = 2_000
SAMPLE_SIZE = 1_024


@dataclass(frozen=True)
class ColumnStatistics:
    """Statistics of the complete rows, which add across partitions."""

    summary: RowSummary
    incomplete_count: int
    missing_counts: np.ndarray  # of each column, then of the group
    failure_examples: dict[str, tuple[str, ...]]
    class_weights: np.ndarray
    numeric_names: list[str]  # of the numbers and dates
    ranges: np.ndarray  # the minimum and the maximum of each number or date
    sample: np.ndarray  # up to SAMPLE_SIZE values of each number or date
    group_sketch: np.ndarray  # the SAMPLE_SIZE smallest hashes of groups

    def __add__(self, other: ColumnStatistics) -> ColumnStatistics:
        summary = self.summary + other.summary
        _validate_level_counts(summary.level_counts)
        ranges = np.hstack([self.ranges, other.ranges])
        return ColumnStatistics(
            summary,
            self.incomplete_count + other.incomplete_count,
            self.missing_counts + other.missing_counts,
            other.failure_examples | self.failure_examples,
            self.class_weights + other.class_weights,
            self.numeric_names,
            np.column_stack([np.fmin.reduce(ranges, axis=1), np.fmax.reduce(ranges, axis=1)]),
            subsample_values(np.hstack([self.sample, other.sample]).T).T,
            np.union1d(self.group_sketch, other.group_sketch)[:SAMPLE_SIZE],
        )

    def estimate_group_count(self) -> int:
        """Return the k-minimum-values estimate, which is exact below SAMPLE_SIZE groups."""
        sketch = self.group_sketch
        return len(sketch) if len(sketch) < SAMPLE_SIZE else int(SAMPLE_SIZE / sketch[-1])


def compute_column_statistics(rows: PartitionedDataset, class_count: int) -> ColumnStatistics:
    summaries = rows.map(partial(_summarize_batch, class_count))
    return sum(summaries, next(summaries))


def select_complete_cases(
    rows: PartitionedDataset, has_missing: bool, class_codes: np.ndarray, weight_scale: float
) -> PartitionedDataset:
    """Drop incomplete rows, map `y` through `class_codes`, and rescale the weights."""
    rows = rows.filter(_is_complete) if has_missing else rows
    loaders = [partial(_recode_batch, class_codes, weight_scale, load) for load in rows.loaders]
    return replace(rows, loaders=loaders)


def find_missing_values(frame: Frame) -> np.ndarray:
    """Return a mask of shape (column_count, row_count)."""
    masks = [
        column.codes < 0 if isinstance(column, CategoricalColumn) else np.isnan(column.values)
        for column in frame.columns.values()
    ]
    return np.array(masks, bool).reshape(len(masks), len(frame))


def subsample_values(values: np.ndarray) -> np.ndarray:
    return values[:: len(values) // SAMPLE_SIZE + 1]


def _recode_batch(class_codes: np.ndarray, weight_scale: float, load: BatchLoader) -> LabeledBatch:
    batch = load()
    weight = None if batch.weight is None else batch.weight * weight_scale
    return replace(batch, y=class_codes[batch.y], weight=weight)


def _find_missing_inputs(batch: LabeledBatch) -> np.ndarray:
    """Append the group's mask. A row with no group has its own index as its digest."""
    group = np.zeros(len(batch), bool) if batch.group is None else batch.group == batch.frame.index
    return np.vstack([find_missing_values(batch.frame), group])


def _is_complete(batch: LabeledBatch) -> np.ndarray:
    return np.logical_not(_find_missing_inputs(batch).any(axis=0))


def _compute_ranges(frame: Frame, names: list[str]) -> np.ndarray:
    """A range is NaN if the column has a missing value or no rows."""
    columns = (frame[name].values for name in names)
    ranges = [(each.min(), each.max()) if len(each) else (np.nan, np.nan) for each in columns]
    return np.reshape(ranges, (-1, 2))


def _summarize_batch(class_count: int, batch: LabeledBatch) -> ColumnStatistics:
    columns, initial_count = batch.frame.columns, len(batch)
    numeric = [name for name, each in columns.items() if not isinstance(each, CategoricalColumn)]
    ranges, missing_counts = _compute_ranges(batch.frame, numeric), np.zeros(len(columns) + 1, int)
    if np.isnan(ranges).any() or len(numeric) < len(columns) or batch.group is not None:
        is_missing = _find_missing_inputs(batch)
        batch, missing_counts = batch.take(~is_missing.any(axis=0)), is_missing.sum(axis=1)
        ranges = _compute_ranges(batch.frame, numeric) if len(batch) < initial_count else ranges

    frame = batch.frame
    summary = RowSummary.from_frame(frame)
    _validate_level_counts(summary.level_counts)
    sample = [subsample_values(frame[name].values) for name in numeric]
    hashes = np.empty(0) if batch.group is None else np.unique(hash_to_uniform(batch.group, 0))
    return ColumnStatistics(
        summary,
        initial_count - len(batch),
        missing_counts,
        {name: columns[name].failure_examples for name in numeric if columns[name].failure_count},
        np.bincount(batch.y, batch.weight, class_count),
        numeric,
        ranges,
        np.array(sample) if numeric else np.empty((0, 0)),
        hashes[:SAMPLE_SIZE],
    )


def _validate_level_counts(levels: dict[str, LevelCounts]) -> None:
    for name, counts in levels.items():
        if len(counts) > MAX_LEVELS:
            raise InputError(
                t"Column {name!r} has more than {MAX_LEVELS:,} levels, and each would need a "
                t"coefficient. Exclude it with {Parameter('ignore', name)}, or cluster the "
                t"standard errors on it with {Parameter('group', name)}."
            )
