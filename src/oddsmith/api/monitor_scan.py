"""The work of `monitor` on one partition. The results of all partitions add up."""

from dataclasses import dataclass
from operator import add

import numpy as np

from oddsmith.dataset.dataset import ColumnRoles, hash_groups, validate_weights
from oddsmith.dataset.label_encoding import MISSING_CODE
from oddsmith.io import Partition
from oddsmith.metrics import get_positive_column
from oddsmith.monitoring.drift import DriftStatistics, compute_drift_statistics
from oddsmith.monitoring.input_checks import InputStatistics
from oddsmith.monitoring.periods import Periods
from oddsmith.monitoring.profiles import add_score_profile
from oddsmith.schema import Frame
from oddsmith.serialization.artifact import ModelArtifact
from oddsmith.validation.folds import compute_split_keys
from oddsmith.validation.predictions import Predictions


@dataclass(frozen=True)
class ScanResult:
    """The lists have an entry for the rows without a period, and then one for each period."""

    parse_failures: InputStatistics
    statistics: list[DriftStatistics]
    predictions: list[list[Predictions]]  # of the labelled rows

    def __add__(self, other: ScanResult) -> ScanResult:
        return ScanResult(
            self.parse_failures + other.parse_failures,
            list(map(add, self.statistics, other.statistics, strict=True)),
            list(map(add, self.predictions, other.predictions, strict=True)),
        )


@dataclass(frozen=True)
class PartitionScanner:
    artifact: ModelArtifact
    score_edges: list[float]
    table_name: str
    roles: ColumnRoles  # `target` is empty if the table has no labels
    periods: Periods
    labelled_fraction: float  # of the labelled rows, the share whose predictions are kept

    def scan(self, partition: Partition) -> ScanResult:
        frame = partition.read()
        frames = iter([frame])
        if self.roles.weight:
            validate_weights(self.table_name, frame, self.roles.weight, np.ones(len(frame), bool))
        if self.roles.time:
            indices = self.periods.assign_rows(frame[self.roles.time])
            frames = (frame.take(indices == index) for index in range(-1, len(self.periods.labels)))
        statistics, predictions = zip(*map(self._scan_rows, frames), strict=True)
        # Every subset of a column keeps its count of parse failures, so an empty one carries it.
        failures = InputStatistics.from_frame(self.artifact.predictor, frame.take(slice(0)))
        return ScanResult(failures, list(statistics), list(predictions))

    def _scan_rows(self, frame: Frame) -> tuple[DriftStatistics, list[Predictions]]:
        model, rule, roles = self.artifact.predictor, self.artifact.evaluation.rule, self.roles
        weight = frame[roles.weight].values if roles.weight else None
        statistics = compute_drift_statistics(model, frame, weight)
        probabilities = add_score_profile(
            statistics.profile, model, rule, self.score_edges, frame, weight
        )
        if not roles.target:
            return statistics, []
        if probabilities.shape[1] == 2:
            probabilities = get_positive_column(probabilities)
        y = self.artifact.labels.encode(frame[roles.target])
        group = hash_groups(frame[roles.group], frame.index) if roles.group else None
        is_kept = compute_split_keys(frame.index, group, seed=0) < self.labelled_fraction
        is_kept &= (y != MISSING_CODE) & (weight is None or weight > 0)
        predictions = Predictions(frame.index, y, probabilities, weight, group)
        return statistics, [predictions.take(is_kept)] if is_kept.any() else []
