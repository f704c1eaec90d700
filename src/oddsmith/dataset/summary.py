"""Counts over rows. They add across partitions, so one pass summarises a table of any size."""

from dataclasses import dataclass, field

import numpy as np

from oddsmith.schema import CategoricalColumn, Frame, LevelCounts


@dataclass(frozen=True)
class RowSummary:
    row_count: int = 0
    weight_sum: float = 0.0
    level_counts: dict[str, LevelCounts] = field(default_factory=dict)  # by categorical column

    @staticmethod
    def from_frame(frame: Frame, weight: np.ndarray | None = None) -> RowSummary:
        level_counts = {
            name: LevelCounts.from_column(column)
            for name, column in frame.columns.items()
            if isinstance(column, CategoricalColumn)
        }
        weight_sum = len(frame) if weight is None else weight.sum()
        return RowSummary(len(frame), float(weight_sum), level_counts)

    def __add__(self, other: RowSummary) -> RowSummary:
        level_counts = self.level_counts | other.level_counts
        for name in self.level_counts.keys() & other.level_counts.keys():
            level_counts[name] = self.level_counts[name] + other.level_counts[name]
        return RowSummary(
            self.row_count + other.row_count, self.weight_sum + other.weight_sum, level_counts
        )
