"""Training and scoring on each split of the rows, or on a separate test table."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from oddsmith import progress
from oddsmith.blocks import MemoryBackend, map_ordered
from oddsmith.dataset.dataset import Dataset
from oddsmith.dataset.partitioned import PartitionedDataset, RowPredicate
from oddsmith.decision import DecisionOptions, DecisionRule, tune_threshold
from oddsmith.diagnostics import Diagnostic
from oddsmith.model import AdditiveModel
from oddsmith.validation.folds import assign_hashed_folds
from oddsmith.validation.predictions import Predictions, predict_dataset, predict_new_table
from oddsmith.validation.splitters import Split, exclude_overlapping_rows, plan_splits

type Trainer = Callable[..., AdditiveModel]  # `train_model`, with all arguments but the rows bound
type Fold = tuple[AdditiveModel, PartitionedDataset]  # a model and its test rows

_MAX_PARALLEL_FOLD_ROWS = 50_000  # a larger fit uses every core by itself


@dataclass(frozen=True)
class ValidationResult:
    method: Diagnostic
    predictions: Predictions
    table_row_count: int
    models: list[Fold]
    folds: np.ndarray | None = None  # for cross-fitting a tuned threshold; None for a test table
    diagnostics: list[Diagnostic] = field(default_factory=list)

    def tune_rule(
        self, options: DecisionOptions
    ) -> tuple[DecisionRule, np.ndarray, list[Diagnostic]]:
        rows = self.predictions
        return tune_threshold(options, rows.y, rows.probabilities, rows.weight, self.folds)


def cross_validate(
    dataset: Dataset, rows: PartitionedDataset, train: Trainer
) -> tuple[ValidationResult, AdditiveModel]:
    """Train on each split and score its test rows. Also return the model of all rows."""
    plan = plan_splits(dataset)
    description = "Fitting, and testing on held-out rows"
    models, [final_model] = train_splits(
        rows, plan.splits, train, description, partial(train, rows)
    )
    parts = [predict_dataset(*fold) for fold in models]
    predictions = Predictions.concat(parts)
    if len(parts) > 1:
        folds = np.repeat(np.arange(len(parts)), [len(part.y) for part in parts])
    else:
        folds = assign_hashed_folds(predictions.index, predictions.group, dataset.options.seed + 1)
    result = ValidationResult(
        plan.method, predictions, dataset.table.row_count, models, folds, [*plan.diagnostics]
    )
    return result, final_model


def train_splits(
    rows: PartitionedDataset,
    splits: list[Split],
    train: Trainer,
    description: str,
    *other_fits: Callable[[], AdditiveModel],
) -> tuple[list[Fold], list[AdditiveModel]]:
    """Train a model for each split. `other_fits` share their threads and their progress bar."""
    train_fold = partial(train, approximate=True)  # no metric shows the last digits
    tasks: list[Callable[[], AdditiveModel]] = [
        *(partial(_train_on_subset, train_fold, rows, split.train) for split in splits),
        *other_fits,
    ]
    is_small = rows.table_row_count < _MAX_PARALLEL_FOLD_ROWS and isinstance(
        rows.backend, MemoryBackend
    )
    results = map_ordered(tasks) if is_small else (task() for task in tasks)
    models = list(progress.track(results, description, len(tasks)))
    folds = [(model, rows.filter(split.test)) for model, split in zip(models, splits, strict=False)]
    return folds, models[len(splits) :]


def evaluate_test_set(test: Dataset, model: AdditiveModel, training: Dataset) -> ValidationResult:
    """Score the rows of `test` that do not overlap `training`."""
    rows, diagnostics = exclude_overlapping_rows(test.load_rows(model.kinds), test, training)
    predictions, drift = predict_new_table(model, test, rows)
    table = test.table
    diagnostics += [
        Diagnostic("test_table_exclusion", values={"table": table.name, "exclusion": str(each)})
        for each in test.exclusions
    ]
    method = Diagnostic("test_table", values={"table": table.name if table.files else None})
    return ValidationResult(
        method, predictions, table.row_count, [(model, rows)], None, [*diagnostics, *drift]
    )


def _train_on_subset(
    train: Trainer, rows: PartitionedDataset, predicate: RowPredicate
) -> AdditiveModel:
    return train(rows.filter(predicate))  # filtered here, so that its sample is freed at once
