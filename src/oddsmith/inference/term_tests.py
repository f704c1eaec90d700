"""Type II tests: each term, given every other term that does not contain it (as `car::Anova`)."""

import numpy as np

from oddsmith.inference.estimation import Estimate, compute_likelihood_ratios
from oddsmith.inference.profile_likelihood import LikelihoodFit
from oddsmith.inference.regression_design import RegressionDesign, RegressionTerm
from oddsmith.inference.results import TermTest

STATISTIC_RTOL = 3e-8


def compute_term_tests(
    design: RegressionDesign, estimate: Estimate, fit: LikelihoodFit | None
) -> list[TermTest]:
    """Return likelihood-ratio tests if `fit` is given, and Wald tests otherwise.

    A term's statistic is that of the term together with the interactions that contain it, minus
    that of those interactions alone.
    """
    offsets = np.arange(0, len(estimate.params), design.design.width + 1)

    def get_indices(terms: frozenset[RegressionTerm]) -> np.ndarray:
        columns = sorted(index for term in terms for index in design.term_columns[term])
        return np.add.outer(offsets, columns).ravel()

    relatives = {term: design.find_relatives(term) for term in design.terms}
    hypotheses = {
        terms: get_indices(terms)
        for term, others in relatives.items()
        for terms in (others | {term}, others)
        if terms
    }
    if fit:
        # A small difference of two large statistics needs absolute accuracy.
        rtol = 0.0 if any(relatives.values()) else STATISTIC_RTOL
        values = compute_likelihood_ratios(fit, list(hypotheses.values()), rtol)
    else:
        values = list(map(estimate.compute_wald_statistic, hypotheses.values()))
    statistics = dict(zip(hypotheses, values, strict=True))

    tests = []
    for term, others in relatives.items():
        indices = get_indices(frozenset({term}))
        statistic = np.maximum(statistics[others | {term}] - statistics.get(others, 0.0), 0.0)
        statistic /= estimate.compute_design_effect(indices) if fit else 1.0
        tests.append(TermTest.from_statistic(term.name, float(statistic), len(indices)))
    return tests
