"""Stricter splits, for a model that depends on a date or on a column that identifies entities.

A random split puts the same people, or the same days, on both sides. Its metrics then overstate
how the model will do on unseen people or on later dates.
"""

from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from oddsmith.dataset.dataset import Dataset, hash_groups
from oddsmith.dataset.partitioned import MAX_SAMPLE_ROWS, LabeledBatch, PartitionedDataset
from oddsmith.decision import DecisionRule
from oddsmith.diagnostics import Diagnostic
from oddsmith.metrics import ClassificationMetrics
from oddsmith.model import AdditiveModel
from oddsmith.results import AlternativeSplit
from oddsmith.validation.cross_validation import Trainer, ValidationResult, train_splits
from oddsmith.validation.folds import FOLD_COUNT, assign_hashed_folds
from oddsmith.validation.leakage import compute_auc, find_repeated_identifiers, sample_contributions
from oddsmith.validation.predictions import Predictions
from oddsmith.validation.splitters import TEST_FRACTION, Split, find_cutoff

type Role = Literal["group", "time"]

# A categorical column may identify entities if it has many levels, each with few rows.
_MIN_ENTITY_COUNT, _MAX_ROWS_PER_ENTITY = 30, 200
_MIN_AUC_DROP = 0.02  # without a column's terms, for the model to count as depending on it


def evaluate_alternative_splits(
    dataset: Dataset,
    rows: PartitionedDataset,
    train: Trainer,
    validation: ValidationResult,
    rule: DecisionRule,
) -> list[AlternativeSplit]:
    """Refit with the most influential entity column as `group`, and likewise a date as `time`."""
    if validation.folds is None:  # a separate test table
        return []
    results, columns = [], _find_influential_columns(dataset, rows, validation)
    if "group" not in columns and (identifiers := find_repeated_identifiers(dataset)):
        # Although it is no feature, the other columns together can identify its entities.
        columns["group"] = identifiers[0]
        rows = dataset.load_rows({identifiers[0]: "category", **validation.models[0][0].kinds})
    for role, column in columns.items():
        splits = (_plan_group_splits if role == "group" else _plan_time_split)(
            dataset, rows, column
        )
        # A split may leave a side without rows, or its training rows without a second class.
        splits = [split for split in splits if _is_usable(split, rows.sample)]
        if splits:
            folds, _ = train_splits(rows, splits, train, "Testing on a stricter split")
            group = column if role == "group" else None
            parts = [
                part
                for model, test_rows in folds
                for part in test_rows.map(partial(_predict_batch, model, group))
            ]
            performance = Predictions.concat(parts).compute_metrics(rule)
            results.append(
                AlternativeSplit(role, column, performance.row_count, performance.metrics)
            )
    return results


def check_alternative_splits(
    splits: list[AlternativeSplit], performance: ClassificationMetrics
) -> list[Diagnostic]:
    """Warn of each split whose confidence interval for AUC is below the reported AUC."""
    reported = performance.metrics["auc"].value or 0
    return [
        Diagnostic(
            "optimistic_split",
            split.column,
            {"role": split.role, "auc": auc.value, "reported_auc": reported},
        )
        for split in splits
        if (auc := split.metrics["auc"]).high is not None and auc.high < reported
    ]


def _find_influential_columns(
    dataset: Dataset, rows: PartitionedDataset, validation: ValidationResult
) -> dict[Role, str]:
    """For each role that is not set, find the column whose ablation lowers the AUC the most."""
    model, candidates = validation.models[0][0], dict[str, Role]()
    for name, kind in model.kinds.items():
        if kind == "date" and not dataset.roles.time:
            candidates[name] = "time"
        elif kind == "category" and not dataset.roles.group:
            level_count = len(rows.level_counts[name].counts)
            if level_count >= max(_MIN_ENTITY_COUNT, dataset.row_count / _MAX_ROWS_PER_ENTITY):
                candidates[name] = "group"
    if not candidates:
        return {}
    y, logits, contributions = sample_contributions(
        validation.models, list(candidates), include_pairs=True
    )
    auc = compute_auc(y, logits)
    drops = {
        name: auc - compute_auc(y, logits - contributions[:, index])
        for index, name in enumerate(candidates)
    }
    ascending = sorted(drops, key=drops.__getitem__)
    return {candidates[name]: name for name in ascending if drops[name] >= _MIN_AUC_DROP}


def _plan_group_splits(dataset: Dataset, rows: PartitionedDataset, column: str) -> list[Split]:
    folds = range(FOLD_COUNT if dataset.row_count <= MAX_SAMPLE_ROWS else 1)
    return [Split.from_test(partial(_is_in_fold, column, dataset.options.seed, k)) for k in folds]


def _plan_time_split(dataset: Dataset, rows: PartitionedDataset, column: str) -> list[Split]:
    days = rows.sample.frame[column].values
    cutoff = find_cutoff(days[~np.isnan(days)], TEST_FRACTION)
    return [
        Split(
            *(partial(_compare_date, test, column, cutoff) for test in (np.less, np.greater_equal))
        )
    ]


def _predict_batch(model: AdditiveModel, group: str | None, batch: LabeledBatch) -> Predictions:
    predictions = Predictions.from_batch(model, batch)
    return (
        replace(predictions, group=hash_groups(batch.frame[group], batch.frame.index))
        if group
        else predictions
    )


def _is_usable(split: Split, sample: LabeledBatch) -> bool:
    return bool(split.test(sample).any()) and len(np.unique(sample.y[split.train(sample)])) > 1


def _is_in_fold(column: str, seed: int, fold: int, batch: LabeledBatch) -> np.ndarray:
    group = hash_groups(batch.frame[column], batch.frame.index)
    return assign_hashed_folds(batch.frame.index, group, seed) == fold


def _compare_date(compare: np.ufunc, column: str, cutoff: float, batch: LabeledBatch) -> np.ndarray:
    return compare(batch.frame[column].values, cutoff)
