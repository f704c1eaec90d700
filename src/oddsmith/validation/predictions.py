"""Predictions for labelled rows that a model was not trained on."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from oddsmith import progress
from oddsmith.blocks import get_available_memory
from oddsmith.dataset.dataset import Dataset
from oddsmith.dataset.partitioned import LabeledBatch, PartitionedDataset
from oddsmith.decision import DecisionRule
from oddsmith.diagnostics import Diagnostic
from oddsmith.errors import InputError
from oddsmith.metrics import ClassificationMetrics, Segment
from oddsmith.model import AdditiveModel
from oddsmith.monitoring.input_checks import InputStatistics
from oddsmith.validation.folds import compute_split_keys
from oddsmith.validation.segments import Segmentation, evaluate_segments

# The peak memory of computing the metrics, which sort copies of the probabilities.
_BYTES_PER_ROW, _BYTES_PER_PROBABILITY = 150, 24


@dataclass(frozen=True)
class Predictions:
    """Labelled rows, reduced to what their metrics need."""

    index: np.ndarray
    y: np.ndarray
    probabilities: np.ndarray
    weight: np.ndarray | None
    group: np.ndarray | None

    @staticmethod
    def from_batch(model: AdditiveModel, batch: LabeledBatch) -> Predictions:
        frame = batch.frame
        probabilities = model.compute_probabilities(frame)
        if probabilities.shape[1] == 2:
            probabilities = probabilities[:, 1].copy()
        return Predictions(frame.index, batch.y, probabilities, batch.weight, batch.group)

    @staticmethod
    def concat(parts: Sequence[Predictions]) -> Predictions:
        by_field = ([getattr(part, array.name) for part in parts] for array in fields(Predictions))
        arrays: list[Any] = [None if each[0] is None else np.concatenate(each) for each in by_field]
        return Predictions(*arrays)

    def take(self, rows: np.ndarray) -> Predictions:
        weight, group = (None if x is None else x[rows] for x in (self.weight, self.group))
        return Predictions(self.index[rows], self.y[rows], self.probabilities[rows], weight, group)

    def compute_metrics(
        self, rule: DecisionRule, predicted: np.ndarray | None = None
    ) -> ClassificationMetrics:
        return rule.evaluate(self.y, self.probabilities, self.weight, self.group, predicted)

    def evaluate_segments(
        self, segmentations: list[Segmentation], rule: DecisionRule, predicted: np.ndarray
    ) -> list[Segment]:
        """Evaluate each segment. `segmentations` cover every row of the table."""
        own = (segmentation.take(self.index) for segmentation in segmentations)
        arrays = self.y, self.probabilities, self.weight, self.group, predicted
        return list(evaluate_segments(own, rule, *arrays))

    def scatter_probabilities(self, row_count: int) -> np.ndarray:
        """Return the probabilities at their indices among `row_count` rows, and NaN elsewhere."""
        scattered = np.full((row_count, *self.probabilities.shape[1:]), np.nan)
        scattered[self.index] = self.probabilities
        return scattered


def predict_dataset(model: AdditiveModel, rows: PartitionedDataset) -> Predictions:
    return Predictions.concat(list(rows.map(partial(Predictions.from_batch, model))))


def predict_new_table(
    model: AdditiveModel, dataset: Dataset, rows: PartitionedDataset | None = None
) -> tuple[Predictions, list[Diagnostic]]:
    """Score as many rows of `dataset` as fit in memory, and warn of drift."""
    rows, diagnostics = subsample_to_memory(dataset, rows or dataset.load_rows(model.kinds))
    results = rows.map(partial(_predict_with_statistics, model))
    parts, statistics = zip(*progress.track(results, "Scoring", len(rows.loaders)), strict=True)
    predictions = Predictions.concat(parts)
    if not len(predictions.y):
        raise InputError(f"No rows of {dataset.table.name} are left to evaluate the model on.")
    return predictions, [*diagnostics, *reduce(add, statistics).collect_diagnostics(model)]


def subsample_to_memory(
    dataset: Dataset, rows: PartitionedDataset
) -> tuple[PartitionedDataset, list[Diagnostic]]:
    """Return `rows`, or a random sample of them if their metrics would not fit in memory."""
    diagnostics = []
    row_bytes = _BYTES_PER_ROW + _BYTES_PER_PROBABILITY * len(dataset.labels.classes_by_code)
    fraction = (dataset.options.memory or get_available_memory()) / row_bytes / dataset.row_count
    if fraction < 1:
        rows = rows.filter(partial(_has_key_below, fraction))
        values = {"table": dataset.table.name, "fraction": fraction}
        diagnostics.append(Diagnostic("subsampled_evaluation", values=values))
    return rows, diagnostics


def _predict_with_statistics(
    model: AdditiveModel, batch: LabeledBatch
) -> tuple[Predictions, InputStatistics]:
    return Predictions.from_batch(model, batch), InputStatistics.from_frame(
        model, batch.frame, batch.weight
    )


def _has_key_below(fraction: float, batch: LabeledBatch) -> np.ndarray:
    return compute_split_keys(batch.frame.index, batch.group, seed=0) < fraction
