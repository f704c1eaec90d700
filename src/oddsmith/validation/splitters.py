"""Splitters: which rows a model is trained on, and which it is evaluated on.

A split is a pair of row predicates, so it applies to partitions on disk or on a cluster.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from oddsmith.dataset.dataset import Dataset
from oddsmith.dataset.partitioned import (
    MAX_SAMPLE_ROWS,
    LabeledBatch,
    PartitionedDataset,
    RowPredicate,
)
from oddsmith.diagnostics import Diagnostic
from oddsmith.errors import InputError, Parameter
from oddsmith.validation.folds import assign_stratified_folds, compute_split_keys

TEST_FRACTION = 0.2
MAX_EXPECTED_TEST_ROWS = 990_000  # with sampling noise, still under a million


@dataclass(frozen=True)
class Split:
    train: RowPredicate
    test: RowPredicate

    @staticmethod
    def from_test(test: RowPredicate) -> Split:
        return Split(partial(_negate_predicate, test), test)

    def __and__(self, other: Split) -> Split:
        train = partial(_conjoin_predicates, self.train, other.train)
        return Split(train, partial(_conjoin_predicates, self.test, other.test))


@dataclass(frozen=True)
class SplitPlan:
    method: Diagnostic
    splits: list[Split]
    diagnostics: list[Diagnostic]


def plan_splits(dataset: Dataset) -> SplitPlan:
    """Plan k-fold cross-validation, a holdout for a large table, or a temporal holdout."""
    roles, seed = dataset.roles, dataset.options.seed
    sample = dataset.load_rows({}).sample  # no feature influences the split
    fraction = min(TEST_FRACTION, MAX_EXPECTED_TEST_ROWS / dataset.row_count)
    if sample.group is not None and len(np.unique(sample.group)) < 2:
        raise InputError(
            t"{Parameter('group', roles.group)} has one group, so none can be held out."
        )

    if dataset.row_count > MAX_SAMPLE_ROWS:
        method = Diagnostic("holdout", roles.group, {"fraction": fraction})
        cutoff = find_cutoff(compute_split_keys(sample.frame.index, sample.group, seed), fraction)
        splits = [Split.from_test(partial(has_key_from, seed, cutoff))]
    else:
        folds = assign_stratified_folds(sample.y, sample.group, seed)
        indices = [sample.frame.index[folds == fold] for fold in range(folds.max() + 1)]
        method = Diagnostic("cross_validation", roles.group, {"fold_count": len(indices)})
        splits = [Split.from_test(partial(_has_index_in, each)) for each in indices]
    if sample.time is None:
        return SplitPlan(method, splits, [])

    times = sample.time[~np.isnan(sample.time)]
    if len(np.unique(times)) < 2:
        raise InputError(t"{Parameter('time', roles.time)} needs dates or numbers, not all equal.")
    cutoff, missing_rate = find_cutoff(times, fraction), 1 - len(times) / len(sample)
    values = {
        "fraction": float(np.mean(times >= cutoff)),
        "time": roles.time,
        "latest_time": float(times.max()),
    }
    temporal = Split(partial(_is_before, cutoff), partial(_is_from, cutoff))
    return SplitPlan(
        Diagnostic("temporal_holdout", roles.group, values),
        [temporal & split for split in splits] if roles.group else [temporal],
        [Diagnostic("missing_times", roles.time, {"rate": missing_rate})] if missing_rate else [],
    )


def exclude_overlapping_rows(
    rows: PartitionedDataset, test: Dataset, training: Dataset
) -> tuple[PartitionedDataset, list[Diagnostic]]:
    """Drop the `rows` of `test` whose group is in `training`, or whose time is not after it."""
    diagnostics, training_rows = [], training.load_rows({})
    for role in ("group", "time"):
        column = getattr(training.roles, role)
        if column is None:
            continue
        if getattr(test.roles, role) is None:
            raise InputError(
                t"{test.table.name} has no column {column!r}, which {Parameter(role)} needs."
            )
        is_disjoint: RowPredicate
        if role == "group":
            groups = np.unique(np.concatenate(list(training_rows.map(_get_groups))))
            is_disjoint = partial(_has_group_not_in, groups)
        else:
            latest_time = max(training_rows.map(_get_latest_time))
            is_disjoint = partial(_is_from, np.nextafter(latest_time, np.inf))
        rows = rows.filter(is_disjoint)
        overlap_count = test.row_count - test.load_rows({}).filter(is_disjoint).row_count
        if overlap_count == test.row_count:
            raise InputError(
                t"All {overlap_count:,} test rows overlap the training table in {column!r}. "
                t"Drop {Parameter(role)}, or {Parameter('test')}."
            )
        if overlap_count:
            values = {"role": role, "row_count": overlap_count}
            diagnostics.append(Diagnostic("overlapping_test_rows", column, values))
    return rows, diagnostics


def count_rows_until(dataset: Dataset, latest_time: float) -> int:
    """Count the rows of `dataset` whose time is `latest_time` or earlier."""
    is_covered = partial(_is_before, np.nextafter(latest_time, np.inf))
    return dataset.load_rows({}).filter(is_covered).row_count if dataset.roles.time else 0


def find_cutoff(values: np.ndarray, fraction: float) -> float:
    """Return the value with closest to `fraction` of `values` at or above it."""
    distinct, counts = np.unique(values, return_counts=True)
    fraction_above = 1 - counts.cumsum()[:-1] / len(values)
    return distinct[1 + np.abs(fraction_above - fraction).argmin()]


def has_key_from(seed: int, cutoff: float, batch: LabeledBatch) -> np.ndarray:
    return compute_split_keys(batch.frame.index, batch.group, seed) >= cutoff


def _negate_predicate(predicate: RowPredicate, batch: LabeledBatch) -> np.ndarray:
    return ~predicate(batch)


def _conjoin_predicates(
    first: RowPredicate, second: RowPredicate, batch: LabeledBatch
) -> np.ndarray:
    return first(batch) & second(batch)


def _has_index_in(indices: np.ndarray, batch: LabeledBatch) -> np.ndarray:
    return np.isin(batch.frame.index, indices)


def _has_group_not_in(groups: np.ndarray, batch: LabeledBatch) -> np.ndarray:
    return ~np.isin(np.asarray(batch.group), groups)


def _is_before(cutoff: float, batch: LabeledBatch) -> np.ndarray:
    return np.asarray(batch.time) < cutoff


def _is_from(cutoff: float, batch: LabeledBatch) -> np.ndarray:
    return np.asarray(batch.time) >= cutoff


def _get_groups(batch: LabeledBatch) -> np.ndarray:
    groups = np.asarray(batch.group)
    return np.unique(groups[groups != batch.frame.index])  # a missing group is the row index


def _get_latest_time(batch: LabeledBatch) -> float:
    return np.fmax.reduce(np.asarray(batch.time), initial=-np.inf)
