"""The content of a model's summary and report. It contains no rows of the data."""

from typing import Literal

import numpy as np
from msgspec import Struct

from oddsmith.decision import DecisionRule
from oddsmith.diagnostics import Diagnostic
from oddsmith.metrics import ClassificationMetrics, Estimate, Segment

type Label = bool | int | float | str


class ColumnNote(Struct):
    name: str
    kind: str  # number, category, text, date or ignored
    diagnostics: list[Diagnostic]  # how the model treats it, or why it is ignored

    @property
    def note(self) -> str:
        return "; ".join(map(str, self.diagnostics))


class AlternativeSplit(Struct):
    """The metrics of a refit in which `column` decides the split, as `group` or `time` would."""

    role: Literal["group", "time"]
    column: str
    row_count: int
    metrics: dict[str, Estimate]


class EvaluationResult(Struct, kw_only=True):
    target: str
    classes: list[Label]  # sorted
    positive: Label | None  # None with three or more classes
    row_count: int
    exclusions: list[Diagnostic] = []  # why any rows were not used
    validation_method: Diagnostic  # which rows the metrics come from
    columns: list[ColumnNote] = []
    diagnostics: list[Diagnostic] = []
    rule: DecisionRule
    performance: ClassificationMetrics
    segments: list[Segment] = []
    alternative_splits: list[AlternativeSplit] = []
    command: str = ""  # how to reproduce it

    @property
    def warnings(self) -> list[str]:
        return list(map(str, self.diagnostics))

    @property
    def classes_by_code(self) -> list[Label]:
        """The classes in the order of their codes, where the positive one is last."""
        return sorted(self.classes, key=lambda label: label == self.positive)

    @property
    def confusion(self) -> np.ndarray:
        """True by predicted class, in the order of `classes`."""
        counts = np.asarray(self.performance.confusion)
        if np.array_equal(counts, counts.round()):
            counts = counts.astype(np.int64)
        return counts if self.classes_by_code == self.classes else counts[::-1, ::-1]
