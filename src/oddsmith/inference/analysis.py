"""From prepared data to a summary: fit, choose the covariance, then compute limits and tests."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np

from oddsmith.blocks import Block
from oddsmith.dataset.partitioned import BatchLoader, hash_to_uniform
from oddsmith.design.formula import get_variables
from oddsmith.design.formula_bases import ExpressionBasis
from oddsmith.diagnostics import Diagnostic
from oddsmith.diagnostics.inference import format_separation
from oddsmith.errors import InputError, Parameter, format_list
from oddsmith.formatting import format_value
from oddsmith.inference.data_preparation import InferenceData
from oddsmith.inference.estimation import (
    Estimate,
    compute_profile_limits,
    fit_firth,
    fit_maximum_likelihood,
)
from oddsmith.inference.levels import cross_tabulate
from oddsmith.inference.profile_likelihood import BetterOptimumFound, LikelihoodFit
from oddsmith.inference.regression_design import RegressionDesign, RegressionTerm
from oddsmith.inference.results import Coefficient, InferenceSummary
from oddsmith.inference.sandwich import compute_cluster_meat, compute_hc0_meat, sum_cluster_scores
from oddsmith.inference.separation import Separation
from oddsmith.inference.term_tests import compute_term_tests
from oddsmith.model.coefficients import INTERCEPT

MAX_PROFILED_COEFFICIENTS = 500  # each takes two searches
MIN_CLUSTER_COUNT = 30


def analyze_data(data: InferenceData) -> tuple[InferenceSummary, Estimate]:
    if data.options.profile:
        data.validate_coefficient_count(MAX_PROFILED_COEFFICIENTS, t"{Parameter('profile')}")
    term_columns = list(data.design.term_columns.values())
    fitted = fit_maximum_likelihood(data.source, len(data.classes), term_columns)
    separated = []
    if isinstance(fitted, Separation):
        separated = _report_separation(data, fitted)
        fitted = fit_firth(data.source)
    while True:
        try:
            return _summarize_fit(data, *fitted, separated)
        except BetterOptimumFound as better:
            fitted = fit_firth(data.source, better.params)


def _summarize_fit(
    data: InferenceData, estimate: Estimate, fit: LikelihoodFit, separated: list[str]
) -> tuple[InferenceSummary, Estimate]:
    roles, options, design = data.dataset.roles, data.options, data.design
    weight = None if options.has_counts else roles.weight
    param_count, cluster_count, warnings = len(estimate.params), None, list(data.warnings)
    if roles.group:
        meat, cluster_count = _compute_clustered_meat(data, estimate.params)
        estimate = estimate.apply_sandwich(meat)
        if cluster_count < (min_count := max(MIN_CLUSTER_COUNT, param_count + 1)):
            values = {"group_count": cluster_count, "min_group_count": min_count}
            warnings.append(Diagnostic("few_clusters", roles.group, values))
    elif options.robust or weight:
        meat = compute_hc0_meat(data.source, estimate.params, options.has_counts)
        estimate = estimate.apply_sandwich(meat)

    has_sandwich = estimate.sandwich_covariance is not None
    use_profile = options.profile or estimate.is_firth
    use_wald = (options.wald or has_sandwich) and not estimate.is_firth
    splines = (term for term in design.terms if any(factor.spline for factor in term.factors))
    summary = InferenceSummary(
        formula=options.formula.text if options.formula else None,
        has_interactions=any(len(term.factors) > 1 for term in design.terms),
        target=roles.target,
        classes=sorted(data.classes),
        positive=data.classes[1] if len(data.classes) == 2 else None,
        against=data.classes[0],
        method="firth" if estimate.is_firth else "mle",
        errors="clustered" if cluster_count else "robust" if has_sandwich else "model",
        intervals="profile" if use_profile else "wald",
        test="wald" if use_wald else "likelihood ratio",
        rows=data.statistics.summary.row_count,
        observations=data.observation_count,
        weight=weight,
        group=roles.group,
        groups=cluster_count,
        deviance=2 * estimate.loss,
        null_deviance=2 * fit.likelihood.null_loss,
        aic=2 * estimate.loss + 2 * param_count,
        df_residual=data.observation_count * (len(data.classes) - 1) - param_count,
        terms=_compute_coefficients(data, estimate, fit if use_profile else None),
        tests=compute_term_tests(design, estimate, None if use_wald else fit),
        baselines=design.baselines,
        dates=[name for name in design.columns if data.kinds[name] == "date"],
        spline_terms=[name for term in splines for name in term.coefficient_names],
        separated=separated,
        redundant=data.redundant,
        left_out=list(map(str, data.exclusions)),
        warnings=list(map(str, warnings)),
        diagnostics=[*data.exclusions, *warnings],
    )
    return summary, estimate


def _report_separation(data: InferenceData, separation: Separation) -> list[str]:
    """Record a warning and return the separating terms, or raise if Firth's method cannot run."""
    names, levels = [term.name for term in data.design.terms], _find_separated_levels(data)
    blamed = {names[index] for index in separation.terms} | {level["term"] for level in levels}
    terms = [name for name in names if name in blamed]
    values: dict[str, Any] = {
        "terms": terms,
        "row_count": separation.row_count,
        "is_complete": separation.is_complete,
        "levels": levels,
    }
    if len(data.classes) > 2:
        raise InputError(
            t"{format_separation(**values)} Exclude a column with {Parameter('ignore')}, merge "
            t"rare levels, or set one class against the rest with {Parameter('positive')}: "
            t"Firth's method needs two classes."
        )
    method = f"Firth's method (needed for {format_list(terms)})"
    data.validate_coefficient_count(MAX_PROFILED_COEFFICIENTS, method)
    data.warnings.insert(0, Diagnostic("separation", values=values))
    return terms


def _find_separated_levels(data: InferenceData) -> list[dict[str, Any]]:
    """Return the levels of main effects in which some class never occurs."""
    cell_counts, levels = cross_tabulate(data.rows, use_weights=False), []
    for term in data.design.terms:
        column, *others = term.columns
        for key, label in {} if others else data.design.levels.get(column, {}).items():
            row = {name: cell_counts[column, key, i] for i, name in enumerate(data.class_names)}
            if absent := [name for name, count in row.items() if not count]:
                values = {"row_count": sum(row.values()), "absent_classes": absent}
                levels.append({"term": term.name, "name": f"{column}={label}", **values})
    return levels


def _compute_clustered_meat(data: InferenceData, params: np.ndarray) -> tuple[np.ndarray, int]:
    tasks = [partial(_load_cluster_scores, data.design, params, load) for load in data.rows.loaders]
    scores = data.rows.backend.persist_blocks(tasks)
    return compute_cluster_meat(scores, data.statistics.estimate_group_count())


def _load_cluster_scores(design: RegressionDesign, params: np.ndarray, load: BatchLoader) -> Block:
    batch = load()
    block = Block(design.encode(batch.frame), batch.y, batch.weight)
    return sum_cluster_scores(params, block, hash_to_uniform(np.asarray(batch.group), 0))


def _compute_coefficients(
    data: InferenceData, estimate: Estimate, fit: LikelihoodFit | None
) -> list[Coefficient]:
    """Limits are profile-likelihood limits if `fit` is given, and Wald limits otherwise."""
    labels = data.classes[1:] if len(data.classes) > 2 else [None]
    contrasts = np.kron(np.eye(len(labels)), data.design.build_contrasts())
    conditions: list[tuple[str, str | None]] = [(INTERCEPT, None)]
    for term in data.design.terms:
        conditions += product(term.coefficient_names, [_describe_conditions(data, term)])
    keys = [(name, label, at) for label in labels for name, at in conditions]
    if fit:
        limits = compute_profile_limits(estimate, fit, contrasts)
    else:
        limits = estimate.compute_wald_limits(contrasts)
    columns = contrasts @ estimate.params, estimate.compute_standard_errors(contrasts), limits
    rows = np.column_stack(columns).tolist()
    return [Coefficient.from_estimate(*key, row) for key, row in zip(keys, rows, strict=True)]


def _describe_conditions(data: InferenceData, term: RegressionTerm) -> str | None:
    """Return the values of the other factors at which the interactions of `term` vanish."""
    conditions = set()
    for relative in data.design.find_relatives(term):
        for factor, basis in zip(relative.factors, relative.basis.factors, strict=True):
            if get_variables((factor,)) <= term.variables:
                continue
            name, value = factor.name, "0"
            if isinstance(column := factor.expression, str):
                # A spline is zero at its first knot, and a number at 0.
                zero = basis.functions.starts[0] if isinstance(basis, ExpressionBasis) else 0.0
                baseline = data.design.baselines.get(column)
                name, value = column, baseline or format_value(zero, data.kinds[column])
            conditions.add(f"{name}={value}")
    return ", ".join(sorted(conditions)) or None
