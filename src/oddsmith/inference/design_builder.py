"""Learning a design from the complete cases: levels, baselines, scales and knots."""

from dataclasses import dataclass
from functools import partial
from math import prod
from typing import NamedTuple

import numpy as np

from oddsmith.dataset.partitioned import LabeledBatch, PartitionedDataset, hash_to_uniform
from oddsmith.design import IndicatorBasis, LinearBasis
from oddsmith.design.expressions import evaluate_term
from oddsmith.design.formula import Factor, FormulaTerm, get_variables, prefix_term_errors
from oddsmith.design.formula_bases import ExpressionBasis, FactorBasis, ProductBasis
from oddsmith.design.regression_splines import PiecewisePolynomial
from oddsmith.errors import InputError, Parameter
from oddsmith.inference.complete_cases import ColumnStatistics, subsample_values
from oddsmith.inference.regression_design import RegressionDesign, RegressionTerm

MAX_MAGNITUDE = 1e100  # beyond it, squares can overflow
MAX_KNOT_SAMPLE_ROWS = 1_000_000


class _ValueSample(NamedTuple):
    minimum: float
    maximum: float
    values: np.ndarray
    counts: np.ndarray | None = None  # frequency weights


class _EncodedFactor(NamedTuple):
    basis: FactorBasis
    labels: list[str]
    center: float = 0.0
    scale: float = 1.0


def build_regression_design(
    terms: list[FormulaTerm],
    rows: PartitionedDataset,
    statistics: ColumnStatistics,
    levels: dict[str, dict[str, str]],
    has_counts: bool,
) -> RegressionDesign:
    """`levels` holds each category's {key: label}, with its baseline first."""
    summaries = zip(
        statistics.numeric_names, statistics.ranges.tolist(), statistics.sample, strict=True
    )
    columns = {name: _ValueSample(low, high, sample) for name, (low, high), sample in summaries}
    factors = dict.fromkeys(factor for term in terms for factor in term)
    derived = [factor for factor in factors if not factor.is_column]
    samples = (
        _sample_factors(derived, rows, statistics.summary.row_count, has_counts) if derived else {}
    )
    samples |= {
        f: columns[f.columns[0]] for f in factors if f.is_column and f.columns[0] in columns
    }
    builder = _TermBuilder(levels, samples)
    distinct_terms = {get_variables(term): term for term in terms}  # `C(x)` repeats a category `x`
    return RegressionDesign(
        [builder.build_term(term) for term in distinct_terms.values()],
        levels,
        {name: (sample.minimum, sample.maximum) for name, sample in columns.items()},
        {name: _get_median(sample.values) for name, sample in columns.items()},
    )


@dataclass
class _TermBuilder:
    """Terms must be built in order of increasing degree."""

    levels: dict[str, dict[str, str]]
    samples: dict[Factor, _ValueSample]

    def __post_init__(self) -> None:
        self.previous_terms: list[frozenset[Factor]] = [frozenset()]  # the intercept
        self.splines = {f: _encode_spline(f, each) for f, each in self.samples.items() if f.spline}

    def build_term(self, term: FormulaTerm) -> RegressionTerm:
        encoded = [self._encode_factor(factor, term) for factor in term]
        self.previous_terms.append(get_variables(term))
        bases, labels, centers, scales = zip(*encoded, strict=True)
        return RegressionTerm(term, ProductBasis(bases), list(labels), centers[0], prod(scales))

    def _encode_factor(self, factor: Factor, term: FormulaTerm) -> _EncodedFactor:
        if factor.spline:
            return self.splines[factor]
        if factor in self.samples:
            return _encode_number(factor, self.samples[factor], is_main_effect=len(term) == 1)
        (column,) = factor.columns
        keys = list(self.levels[column])
        if len(keys) == 1:  # a constant, which is then reported as redundant
            return _EncodedFactor(IndicatorBasis.from_levels(column, keys), [column])
        if self._is_spanned(get_variables(term) - get_variables((factor,))):
            del keys[0]  # treatment coding
        labels = [f"{column}={self.levels[column][key]}" for key in keys]
        return _EncodedFactor(IndicatorBasis.from_levels(column, keys), labels)

    def _is_spanned(self, margin: frozenset[Factor]) -> bool:
        """Return whether a previous term is `margin`, or `margin` crossed with categories."""
        return any(
            margin <= previous and all(each.expression in self.levels for each in previous - margin)
            for previous in self.previous_terms
        )


def _encode_number(factor: Factor, sample: _ValueSample, is_main_effect: bool) -> _EncodedFactor:
    """Standardize by the median and the median absolute deviation, which resist outliers."""
    center = _get_median(sample.values)
    deviations = np.abs(sample.values - center)
    max_deviation = max(sample.maximum - center, center - sample.minimum)
    scale = _get_median(deviations[deviations > 0]) if deviations.any() else max_deviation or 1.0
    is_representable = 1 / MAX_MAGNITUDE <= scale <= MAX_MAGNITUDE
    if not (is_representable and max_deviation <= MAX_MAGNITUDE * min(scale, 1.0)):
        raise InputError(
            t"{factor.name!r} runs from {sample.minimum:g} to {sample.maximum:g}, which is too "
            t"large or too small to compute with. Change its units, or declare an extreme value "
            t"missing with {Parameter('missing')}."
        )
    if not is_main_effect:  # centering a factor of a product would change the model
        center, scale = 0.0, abs(center) + scale
    basis: FactorBasis = (
        LinearBasis(factor.columns[0], center, scale)
        if factor.is_column
        else ExpressionBasis(factor, PiecewisePolynomial.from_standardization(center, scale))
    )
    return _EncodedFactor(basis, [factor.name], center, scale)


def _encode_spline(factor: Factor, sample: _ValueSample) -> _EncodedFactor:
    assert factor.spline
    with prefix_term_errors(factor.name):
        knots = factor.spline.place_knots(sample.values, sample.counts, sample[:2])
    basis = ExpressionBasis(factor, factor.spline.build_functions(knots))
    return _EncodedFactor(basis, [f"{factor.name}[{index + 1}]" for index in range(basis.width)])


def _get_median(values: np.ndarray) -> float:
    """Return the upper median, which is one of `values`."""
    return float(np.sort(values)[len(values) // 2])


def _sample_factors(
    factors: list[Factor], rows: PartitionedDataset, row_count: int, has_counts: bool
) -> dict[Factor, _ValueSample]:
    fraction = MAX_KNOT_SAMPLE_ROWS / row_count
    batches = filter(None, rows.map(partial(_sample_batch, factors, fraction, has_counts)))
    samples = {}
    for factor, parts in zip(factors, zip(*batches, strict=True), strict=True):
        minima, maxima, values, counts = zip(*parts, strict=True)
        all_counts = None if counts[0] is None else np.concatenate(counts)
        samples[factor] = _ValueSample(min(minima), max(maxima), np.concatenate(values), all_counts)
    return samples


def _sample_batch(
    factors: list[Factor], fraction: float, has_counts: bool, batch: LabeledBatch
) -> list[_ValueSample]:
    """Rows are sampled by their index, so that knots do not depend on the partitioning."""
    rows = slice(None) if fraction >= 1 else hash_to_uniform(batch.frame.index, 0) < fraction
    counts = np.asarray(batch.weight)[rows].round() if has_counts else None
    samples = []
    for factor in factors if len(batch) else ():
        values = evaluate_term(factor.name, factor.expression, batch.frame)
        sample = (
            (values[rows], counts) if factor.spline else (subsample_values(values).copy(), None)
        )
        samples.append(_ValueSample(float(values.min()), float(values.max()), *sample))
    return samples
