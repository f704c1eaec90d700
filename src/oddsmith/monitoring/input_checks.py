"""Checks of rows that are about to be scored: parse failures and drift."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsmith.diagnostics import Diagnostic
from oddsmith.model import AdditiveModel
from oddsmith.monitoring.drift import DriftStatistics, check_drift, compute_drift_statistics
from oddsmith.schema import DateColumn, Frame, NumericColumn

_NO_ROWS = np.empty(0, np.intp)


@dataclass(frozen=True)
class InputStatistics:
    """Statistics that add across partitions, so that each warning is issued once."""

    drift: DriftStatistics
    failed_columns: dict[str, Any]  # the columns with parse failures, without their rows

    @staticmethod
    def from_frame(
        model: AdditiveModel, frame: Frame, weight: np.ndarray | None = None
    ) -> InputStatistics:
        return InputStatistics(
            compute_drift_statistics(model, frame, weight), _find_failed_columns(frame)
        )

    def __add__(self, other: InputStatistics) -> InputStatistics:
        first, second = self.failed_columns, other.failed_columns
        failed_columns = first | second
        for name in first.keys() & second.keys():
            failed_columns[name] = first[name].concat([first[name], second[name]])
        return InputStatistics(self.drift + other.drift, failed_columns)

    def collect_diagnostics(self, model: AdditiveModel) -> list[Diagnostic]:
        return _report_failures(self.failed_columns) + check_drift(model, self.drift)


def check_parse_failures(frame: Frame) -> list[Diagnostic]:
    """Report each numeric or date column that has cells which could not be parsed."""
    return _report_failures(_find_failed_columns(frame))


def _find_failed_columns(frame: Frame) -> dict[str, Any]:
    return {
        name: column.take(_NO_ROWS)
        for name, column in frame.columns.items()
        if isinstance(column, NumericColumn | DateColumn) and column.failure_count
    }


def _report_failures(failed_columns: dict[str, Any]) -> list[Diagnostic]:
    return [
        Diagnostic(
            "parse_failures",
            name,
            {
                "count": column.failure_count,
                "kind": "date" if isinstance(column, DateColumn) else "number",
                "examples": list(column.failure_examples),
            },
        )
        for name, column in failed_columns.items()
    ]
