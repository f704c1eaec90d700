"""Leakage that makes held-out metrics optimistic."""

import numpy as np

from oddsmith.dataset.dataset import Dataset
from oddsmith.dataset.partitioned import LabeledBatch
from oddsmith.diagnostics import Diagnostic
from oddsmith.metrics import ClassificationMetrics
from oddsmith.model.additive_model import add_effects
from oddsmith.schema import CategoricalColumn, Column, DateColumn, NumericColumn
from oddsmith.solver import compute_probabilities
from oddsmith.validation.cross_validation import Fold

_MIN_LEAKY_COLUMN_AUC = 0.985
_MIN_LEAKY_MODEL_AUC = 0.975
_MAX_ROWS_PER_FOLD = 2_000
_MAX_CELLS_PER_FOLD = 4_000_000

_MIN_DUPLICATE_FRACTION = 0.02
_MIN_LABEL_AGREEMENT = 0.98
_MIN_DISTINCT_ROWS, _MIN_DISTINCT_FRACTION = 20, 0.05


def detect_target_leakage(
    folds: list[Fold], performance: ClassificationMetrics
) -> list[Diagnostic]:
    """Warn of columns whose main effect alone ranks the held-out rows almost perfectly."""
    if (performance.metrics["auc"].value or 0) < _MIN_LEAKY_MODEL_AUC:
        return []
    names = [name for name, kind in folds[0][0].kinds.items() if kind != "text"]
    y, _, contributions = sample_contributions(folds, names, include_pairs=False)
    columns = [
        name
        for index, name in enumerate(names)
        if compute_auc(y, contributions[:, index]) >= _MIN_LEAKY_COLUMN_AUC
    ]
    return [Diagnostic("target_leakage", values={"columns": columns})] if columns else []


def detect_duplicate_rows(sample: LabeledBatch) -> list[Diagnostic]:
    """Warn of duplicates that a split can separate.

    Low-cardinality columns also match by chance, but then the labels often differ, or almost
    every row has a match.
    """
    row_count, feature_hashes = len(sample), np.zeros(len(sample), np.uint64)
    for column in sample.frame.columns.values():
        feature_hashes = _combine_hashes(feature_hashes, _hash_cells(column))
    match_count = row_count - _count_distinct(feature_hashes)
    if match_count < _MIN_DUPLICATE_FRACTION * row_count:
        return []
    row_hashes = _combine_hashes(feature_hashes, sample.y)
    distinct_count = _count_distinct(row_hashes)
    groups = sample.frame.index if sample.group is None else sample.group
    duplicate_count = _count_distinct(_combine_hashes(row_hashes, groups)) - distinct_count
    if (
        row_count - distinct_count < _MIN_LABEL_AGREEMENT * match_count
        or distinct_count < max(_MIN_DISTINCT_ROWS, _MIN_DISTINCT_FRACTION * row_count)
        or duplicate_count < _MIN_DUPLICATE_FRACTION * row_count
    ):
        return []
    values = {"duplicate_count": duplicate_count, "row_count": row_count}
    return [Diagnostic("duplicate_rows", values=values)]


def find_repeated_identifiers(dataset: Dataset) -> list[str]:
    """Return the identifier columns whose values repeat, unless `group` is given."""
    if dataset.roles.group:
        return []
    return [
        name
        for name in dataset.table.names
        if name != dataset.roles.target and dataset.table.infer_profile(name).is_repeated
    ]


def sample_contributions(
    folds: list[Fold], columns: list[str], include_pairs: bool
) -> tuple[np.ndarray, ...]:
    """Return the labels, the logits and each column's terms, for a sample of the held-out rows.

    The last has shape (rows, columns, outputs). With `include_pairs`, a pair counts in both of
    its columns.
    """
    output_count = len(folds[0][0].intercept)
    max_rows = min(_MAX_ROWS_PER_FOLD, _MAX_CELLS_PER_FOLD // (len(columns) * output_count + 1) + 1)
    by_fold = []
    for model, rows in folds:
        sample = _take_balanced(rows.sample, max_rows)
        effects = np.zeros((len(columns), output_count, len(sample)))
        for column, out in zip(columns, effects, strict=True):
            terms = [term for term in model.terms if column in term.columns]
            add_effects((t for t in terms if include_pairs or len(t.axes) == 1), sample.frame, out)
        by_fold.append((sample.y, model.compute_logits(sample.frame), effects.transpose(2, 0, 1)))
    return tuple(map(np.concatenate, zip(*by_fold, strict=True)))


def compute_auc(y: np.ndarray, logits: np.ndarray) -> float:
    """Return the macro one-vs-rest AUC by the Mann-Whitney rank sum, which needs no interval."""
    probabilities = compute_probabilities(np.ascontiguousarray(logits))
    sorted_columns, aucs = np.sort(np.ascontiguousarray(probabilities.T)), []
    for code in np.unique(y):
        scores, column = probabilities[y == code, code], sorted_columns[code]
        mean_rank = (column.searchsorted(scores) + column.searchsorted(scores, "right")).mean() / 2
        aucs.append((mean_rank - len(scores) / 2) / max(len(y) - len(scores), 1))
    return float(np.mean(aucs))


def _take_balanced(batch: LabeledBatch, max_rows: int) -> LabeledBatch:
    """Take equally many rows of each class as far as possible, so as to keep a rare class."""
    order = np.argsort(batch.y, kind="stable")
    rank_in_class = np.arange(len(batch)) - np.searchsorted(batch.y[order], batch.y[order])
    return batch.take(order[np.argsort(rank_in_class, kind="stable")[:max_rows]])


def _hash_cells(column: Column) -> np.ndarray:
    if isinstance(column, CategoricalColumn):
        return np.array([*map(hash, column.keys), 0])[column.codes]
    if isinstance(column, NumericColumn | DateColumn):
        return np.ascontiguousarray(column.values).view(np.int64)
    return np.fromiter(map(hash, column.values), np.int64, len(column))


def _combine_hashes(hashes: np.ndarray, values: np.ndarray) -> np.ndarray:
    mixed = (hashes ^ values.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
    return mixed ^ (mixed >> np.uint64(32))


def _count_distinct(values: np.ndarray) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(values))))
