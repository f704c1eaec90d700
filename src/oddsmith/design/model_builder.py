"""From the solver's coefficients to a model: each basis is folded into a lookup table."""

import numpy as np

from oddsmith.design.basis import IndicatorBasis, TableBasis, TokenBasis
from oddsmith.design.design import Design
from oddsmith.design.main_effects import PROBE_ROW_COUNT
from oddsmith.model import AdditiveModel, ColumnSchema, KnotAxis, LevelAxis, SeasonAxis, Term
from oddsmith.model.lookup import add_lookup, remove_collinear_knots
from oddsmith.schema import Frame

type LookupBasis = TableBasis | IndicatorBasis | TokenBasis


def build_model(
    design: Design,
    schemas: list[ColumnSchema],
    sample: Frame,
    coef: np.ndarray,
    covariance: np.ndarray | None = None,
    covered: np.ndarray | None = None,
) -> AdditiveModel:
    """Build the model that gives the same logits as `design.encode(frame)` does with `coef`.

    Parameters
    ----------
    sample : Frame
        Training rows, on which importances are estimated.
    coef : ndarray of shape (design.width + 1, outputs)
        The intercept is the last row.
    covariance : ndarray, optional
        Of `coef[covered].T.ravel()`. Each term that it covers entirely gets standard errors.
    covered : ndarray, optional
        A mask over the rows of `coef`. By default, all of them.
    """
    probes = sample.take(np.arange(0, len(sample), 1 + len(sample) // PROBE_ROW_COUNT))
    covered = np.ones(len(coef), bool) if covered is None else covered
    if covariance is not None:
        covariance = covariance.reshape(2 * (coef.shape[1], int(covered.sum())))
    terms, intercept = [], coef[-1].copy()
    for spec, span in zip(design.terms, design.slices, strict=True):
        basis, errors = spec.basis, None
        assert isinstance(basis, TableBasis | IndicatorBasis | TokenBasis)
        if covariance is not None and covered[span].all() and not isinstance(basis, TokenBasis):
            start = np.count_nonzero(covered[: span.start])
            block = slice(start, start + basis.width)
            errors = _compute_standard_errors(basis, covariance[:, block, :, block])
        term, mean = _build_term(basis, coef[span], errors, probes)
        intercept += mean
        # A number or a category keeps its term even with no effect, so that it can be described.
        if term.effects.any() or not (len(term.axes) == 2 or isinstance(term.axes[0], SeasonAxis)):
            terms.append(term)
    return AdditiveModel(schemas, terms, intercept)


def _build_term(
    basis: LookupBasis, coef: np.ndarray, errors: np.ndarray | None, probes: Frame
) -> tuple[Term, np.ndarray]:
    """Return the term, and the mean effect that centring moved from it to the intercept."""
    axes, (effects, mean) = basis.axes, _tabulate_centered(basis, coef)
    if basis.frequencies is not None:
        variance = np.average(effects**2, axis=0, weights=basis.frequencies)
    else:
        # Without extrapolation, so that an outlier cannot overflow the variance.
        clipped = [KnotAxis(a.column, a.knots) if isinstance(a, KnotAxis) else a for a in axes]
        values = np.zeros((coef.shape[1], len(probes)))
        add_lookup(clipped, effects, probes, values)
        variance = values.var(axis=1)
        if isinstance(basis, TokenBasis):
            mean = values.mean(axis=1)
            effects[-1] -= mean
    if len(axes) == 1 and isinstance(axes[0], KnotAxis):
        axis, slots = remove_collinear_knots(axes[0], effects)
        axes, effects, errors = [axis], effects[slots], None if errors is None else errors[slots]
    return Term(axes, effects, float(np.sqrt(variance.mean())), errors), mean


def _tabulate_centered(basis: LookupBasis, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the effects less their training mean, if the basis has frequencies, and that mean."""
    effects, frequencies = basis.tabulate(coef), basis.frequencies
    if frequencies is None:
        return effects, np.zeros(coef.shape[1])
    mean = frequencies @ effects / frequencies.sum()
    effects -= mean
    # A missing value or another level is scored as typical if training had none.
    for slot in (-1, -2) if isinstance(basis.axes[0], LevelAxis) else (-1,):
        if not frequencies[slot]:
            effects[slot] = 0
    return effects, mean


def _compute_standard_errors(basis: LookupBasis, covariance: np.ndarray) -> np.ndarray:
    """`covariance` is (outputs, width, outputs, width)."""
    if len(covariance) > 1:  # softmax identifies only the differences from the mean over classes
        covariance = covariance - covariance.mean(axis=0)
        covariance -= covariance.mean(axis=2, keepdims=True)
    jacobian, _ = _tabulate_centered(basis, np.eye(basis.width))
    blocks = np.einsum("oioj->oij", covariance)
    variances = np.stack([(jacobian @ block * jacobian).sum(axis=-1) for block in blocks], axis=-1)
    return np.sqrt(variances.clip(0))
