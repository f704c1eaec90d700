"""Evaluation of each segment of the rows, for `by`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from oddsmith.decision import DecisionRule
from oddsmith.errors import InputError, Parameter
from oddsmith.metrics import Segment, count_classes
from oddsmith.metrics.intervals import compute_effective_class_sizes
from oddsmith.metrics.segments import assign_ratios

if TYPE_CHECKING:
    from oddsmith.dataset.dataset import Dataset

MAX_SEGMENTS = 200
# A segment is small under this many effective rows, or with two classes, this many of either.
_MIN_ROWS, _MIN_CLASS_ROWS = 100, 30


@dataclass(frozen=True)
class Segmentation:
    """A column's levels, and each row's index among them. A missing value is -1."""

    column: str
    levels: list[str]
    codes: np.ndarray

    def __post_init__(self) -> None:
        _validate_level_count(self.column, len(self.levels))

    def take(self, rows: np.ndarray) -> Segmentation:
        return Segmentation(self.column, self.levels, self.codes[rows])


def read_segmentations(dataset: Dataset) -> list[Segmentation]:
    """Read the `by` columns for every row of the table, at two bytes a row."""
    table, segmentations = dataset.table, []
    for name in dict.fromkeys(map(table.resolve_name, dataset.options.by)):
        partitions = table.create_partitions({name: "category"})
        code_by_key: dict[str, int] = {}
        labels: dict[str, str] = {}
        codes = np.full(table.row_count, -1, np.int16)
        tasks = [partition.read for partition in partitions]
        for frame in dataset.backend.run_tasks(tasks):
            column = frame[name]
            lookup = [code_by_key.setdefault(key, len(code_by_key)) for key in column.keys]
            _validate_level_count(name, len(code_by_key))
            labels |= {
                key: label
                for key, label in zip(column.keys, column.raw_labels, strict=True)
                if key not in labels
            }
            codes[frame.index] = np.array([*lookup, -1])[column.codes]
        segmentations.append(Segmentation(name, list(labels.values()), codes))
    return segmentations


def evaluate_segments(
    segmentations: Iterable[Segmentation],
    rule: DecisionRule,
    y: np.ndarray,
    probabilities: np.ndarray,
    weight: np.ndarray | None,
    group: np.ndarray | None,
    predicted: np.ndarray,
) -> Iterator[Segment]:
    """Yield each column's segments, largest first. All arrays describe the same rows."""
    class_count = count_classes(probabilities)
    for segmentation in segmentations:
        segments = []
        for code, level in [*enumerate(segmentation.levels), (-1, None)]:
            rows = np.flatnonzero((segmentation.codes == code) & (weight is None or weight > 0))
            if not len(rows):
                continue
            own_weight, own_group = (None if x is None else x[rows] for x in (weight, group))
            performance = rule.evaluate(
                y[rows], probabilities[rows], own_weight, own_group, predicted[rows]
            )
            sizes = compute_effective_class_sizes(y[rows], own_weight, class_count)
            is_small = sizes.sum() < _MIN_ROWS or (
                class_count == 2 and sizes.min() < _MIN_CLASS_ROWS
            )
            segments.append(
                Segment(segmentation.column, level, len(rows), bool(is_small), performance.metrics)
            )
        segments.sort(key=lambda segment: (-segment.row_count, segment.level or ""))
        assign_ratios(segments)
        yield from segments


def _validate_level_count(column: str, level_count: int) -> None:
    if level_count > MAX_SEGMENTS:
        raise InputError(
            t"{Parameter('by', column)} has more than {MAX_SEGMENTS} levels, too many to report "
            t"one by one. Group its values into bands first."
        )
