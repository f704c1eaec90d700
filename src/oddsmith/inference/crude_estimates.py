"""Unadjusted odds ratios, and the counts of each level, for the table of a paper."""

from oddsmith.inference.analysis import analyze_data
from oddsmith.inference.data_preparation import InferenceData
from oddsmith.inference.levels import cross_tabulate
from oddsmith.inference.regression_design import RegressionTerm
from oddsmith.inference.results import CrudeEstimate
from oddsmith.model.coefficients import INTERCEPT


def compute_crude_estimates(data: InferenceData) -> list[CrudeEstimate]:
    """Fit each column's main effects alone, on the rows and with the errors of the full model."""
    main_effects: dict[tuple[str, ...], list[RegressionTerm]] = {}
    for term in data.unreduced_design.terms:
        if len(term.factors) == 1:
            main_effects.setdefault(term.columns, []).append(term)
    cell_counts = cross_tabulate(data.rows, data.options.has_counts)

    estimates = []
    for (column, *_), terms in main_effects.items():
        summary, _ = analyze_data(data.select_terms(terms))
        levels = data.design.levels.get(column, {})
        cells = {f"{column}={label}": (column, key) for key, label in levels.items()}
        for row in summary.terms:
            is_baseline = row.term == INTERCEPT  # the baseline level takes the intercept's row
            if is_baseline and len(cells) < 2:
                continue
            name = next(iter(cells)) if is_baseline else row.term
            cell = cells.get(name, ("", ""))
            counts = [cell_counts[*cell, code] for code in range(len(data.classes))]
            events = counts[1 if row.label is None else data.classes.index(row.label)]
            estimates.append(
                CrudeEstimate(
                    term=name,
                    label=row.label,
                    rows=sum(counts),
                    events=events,
                    crude_odds_ratio=1.0 if is_baseline else row.odds_ratio,
                    crude_odds_low=None if is_baseline else row.odds_low,
                    crude_odds_high=None if is_baseline else row.odds_high,
                    crude_p=None if is_baseline else row.p,
                )
            )
    return estimates
