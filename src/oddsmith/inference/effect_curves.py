"""The odds ratio along each column that enters the model through a spline or a transformation."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from oddsmith.errors import InputError
from oddsmith.inference.estimation import Estimate
from oddsmith.inference.regression_design import RegressionDesign
from oddsmith.inference.risk_prediction import FittedRegression
from oddsmith.schema import CategoricalColumn, Frame, NumericColumn

GRID_SIZE = 101
MAX_STRATA = 6  # levels of an interacting category that get a curve each


@dataclass(frozen=True)
class EffectCurve:
    """Log odds ratios against the column's median, with pointwise 95% Wald limits."""

    column: str
    class_name: str
    fixed: dict[str, float | str]  # the other interacting columns, at their median or baseline
    x: np.ndarray
    # By stratum, such as "sex=male". Each has shape (len(x), 3): the estimate and its two limits.
    log_odds: dict[str | None, np.ndarray]


def compute_effect_curves(fitted: FittedRegression) -> Iterator[EffectCurve]:
    design, class_names = fitted.design, fitted.class_names[1:]
    factors = (factor for term in design.terms for factor in term.factors)
    curved = (f.columns[0] for f in factors if not f.is_column and len(f.columns) == 1)
    for column in dict.fromkeys(curved):
        partners = design.select_terms(t for t in design.terms if column in t.columns).columns
        reference = design.baselines | design.medians
        fixed = {name: reference[name] for name in partners if name != column}
        strata: dict[str | None, dict[str, str]] = {None: {}}
        for name in fixed:
            if len(levels := design.levels.get(name, {})) in range(2, MAX_STRATA + 1):
                strata = {f"{name}={label}": {name: key} for key, label in levels.items()}
                del fixed[name]
                break
        x = np.linspace(*design.ranges[column], GRID_SIZE)
        try:
            contrasts = {s: _compare_with_median(design, column, x, strata[s]) for s in strata}
        except InputError:  # a term such as log(a - b) is undefined along `a` at the median of `b`
            continue
        for class_name, selector in zip(class_names, np.eye(len(class_names)), strict=True):
            log_odds = {
                stratum: _estimate_contrasts(fitted.estimate, np.kron(selector, each))
                for stratum, each in contrasts.items()
            }
            yield EffectCurve(column, class_name, fixed, x, log_odds)


def _estimate_contrasts(estimate: Estimate, contrasts: np.ndarray) -> np.ndarray:
    return np.column_stack([contrasts @ estimate.params, estimate.compute_wald_limits(contrasts)])


def _compare_with_median(
    design: RegressionDesign, column: str, x: np.ndarray, keys: dict[str, str]
) -> np.ndarray:
    """`keys` sets categories. The others are at their baseline, and numbers at their median."""
    row_count = len(x) + 1
    codes = np.zeros(row_count, np.int32)
    keys = {name: next(iter(levels)) for name, levels in design.levels.items()} | keys
    columns = (
        {name: CategoricalColumn(codes, [key], [key]) for name, key in keys.items()}
        | {name: NumericColumn(np.full(row_count, each)) for name, each in design.medians.items()}
        | {column: NumericColumn(np.append(x, design.medians[column]))}
    )
    X = design.encode(Frame(np.arange(row_count), columns)).toarray()
    return np.pad(X[:-1] - X[-1], ((0, 0), (0, 1)))
