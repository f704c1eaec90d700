"""Probabilities for new rows, with Wald limits that are computed on the logit scale."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit, logsumexp, softmax

from oddsmith.blocks import Matrix
from oddsmith.diagnostics import Diagnostic
from oddsmith.errors import InputError, suggest_name
from oddsmith.formatting import format_value
from oddsmith.inference.block_statistics import compute_class_logits
from oddsmith.inference.complete_cases import find_missing_values
from oddsmith.inference.estimation import Estimate
from oddsmith.inference.regression_design import RegressionDesign
from oddsmith.metrics.intervals import NORMAL_CRITICAL_VALUE
from oddsmith.schema import ColumnKind, Frame, ReadOptions

MAX_GRADIENT_CELLS = 2**20  # in memory at once
QUANTITIES = ("probability", "low", "high")


@dataclass(frozen=True)
class InputCounts:
    """Rows with missing or out-of-range values, by column. Adds across partitions."""

    incomplete_count: int = 0
    missing: Counter[str] = field(default_factory=Counter)
    out_of_range: Counter[str] = field(default_factory=Counter)

    def __add__(self, other: InputCounts) -> InputCounts:
        return InputCounts(
            self.incomplete_count + other.incomplete_count,
            self.missing + other.missing,
            self.out_of_range + other.out_of_range,
        )


@dataclass(frozen=True, eq=False)
class FittedRegression:
    """All that is needed to predict. It holds no rows of the data."""

    design: RegressionDesign
    estimate: Estimate
    class_names: list[str]  # the baseline first
    kinds: dict[str, ColumnKind]
    read_options: ReadOptions

    def compute_covariance(self) -> np.ndarray:
        """Return the covariance of the coefficients as reported, in the columns' own units."""
        contrasts = np.kron(np.eye(len(self.class_names) - 1), self.design.build_contrasts())
        covariance = contrasts @ self.estimate.covariance @ contrasts.T
        np.fill_diagonal(covariance, self.estimate.compute_standard_errors(contrasts) ** 2)
        return (covariance + covariance.T) / 2

    def predict_frame(self, frame: Frame) -> tuple[dict[str, np.ndarray], InputCounts]:
        """Return the output columns. They are NaN in a row that has a missing value."""
        is_missing = find_missing_values(frame)
        complete_rows = np.flatnonzero(~is_missing.any(axis=0))
        frame, row_count = frame.take(complete_rows), len(frame)
        self._validate_levels(frame)
        classes = dict(enumerate(f"_{name}" for name in self.class_names))
        classes = classes if len(classes) > 2 else {1: ""}
        results = np.full((len(classes), len(QUANTITIES), row_count), np.nan)
        tile_rows = MAX_GRADIENT_CELLS // len(self.estimate.params)
        for start in range(0, len(frame), tile_rows):
            rows = slice(start, start + tile_rows)
            matrix = self.design.encode(frame.take(rows))
            for result, code in zip(results, classes, strict=True):
                result[:, complete_rows[rows]] = self._predict_class(matrix, code)
        names = [quantity + suffix for suffix in classes.values() for quantity in QUANTITIES]
        missing = Counter(dict(zip(frame.columns, is_missing.sum(axis=1).tolist(), strict=True)))
        counts = InputCounts(row_count - len(frame), missing, self._count_out_of_range(frame))
        return dict(zip(names, results.reshape(len(names), row_count), strict=True)), counts

    def check_inputs(self, counts: InputCounts) -> list[Diagnostic]:
        values = {"row_count": counts.incomplete_count, "missing_counts": dict(counts.missing)}
        diagnostics = [Diagnostic("rows_not_predicted", values=values)] if counts.missing else []
        for name, row_count in counts.out_of_range.items():
            low, high = (format_value(each, self.kinds[name]) for each in self.design.ranges[name])
            values = {"row_count": row_count, "low": low, "high": high}
            diagnostics.append(Diagnostic("prediction_extrapolates", name, values))
        return diagnostics

    def _count_out_of_range(self, frame: Frame) -> Counter[str]:
        counts: Counter[str] = Counter()
        for name in filter(self.design.ranges.__contains__, self.kinds):
            values = frame[name].values
            counts[name] = int(np.count_nonzero(values != values.clip(*self.design.ranges[name])))
        return counts

    def _predict_class(self, matrix: Matrix, code: int) -> np.ndarray:
        """Apply the delta method to the log-odds of one class against all the others."""
        logits = compute_class_logits(self.estimate.params, matrix)
        own_logit = logits[:, code].copy()
        logits[:, code] = -np.inf
        derivatives = np.eye(logits.shape[1])[code] - softmax(logits, axis=1)
        X = np.pad(matrix.toarray(), ((0, 0), (0, 1)), constant_values=1)
        gradients = (derivatives[:, 1:, None] * X[:, None]).reshape(len(X), -1)
        errors = self.estimate.compute_standard_errors(gradients)
        margins = NORMAL_CRITICAL_VALUE * np.outer([0, -1, 1], errors)
        return expit(own_logit - logsumexp(logits, axis=1) + margins)

    def _validate_levels(self, frame: Frame) -> None:
        for name in self.design.baselines:
            column, levels = frame[name], self.design.levels[name]
            is_unseen = np.array([key not in levels for key in column.keys], bool)[column.codes]
            if is_unseen.any():
                row = int(is_unseen.argmax())
                label = column.raw_labels[column.codes[row]]
                term = next(term.name for term in self.design.terms if name in term.columns)
                raise InputError(
                    f"Term {term!r} has no coefficient for the level {label!r} in row "
                    f"{frame.index[row] + 1:,}: no row of the fit had it. "
                    + suggest_name(label, levels.values())
                )
