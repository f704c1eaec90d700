"""The results of `infer`, as plain data. Field names are the keys of its JSON output."""

import math
from typing import Literal, NamedTuple, Self

import numpy as np
from msgspec import Struct, field
from scipy.special import chdtrc

from oddsmith.diagnostics import Diagnostic
from oddsmith.metrics.intervals import NORMAL_CRITICAL_VALUE
from oddsmith.results import Label

MAX_EXP_ARGUMENT = 709  # math.exp overflows beyond it


class Coefficient(Struct, omit_defaults=True, kw_only=True):
    """One row of the coefficient table.

    Attributes
    ----------
    term : str
    label : Label or None
        The class, if there are three or more.
    coef, se, z, p : float
        The log odds ratio, its standard error, and the Wald test that it is zero.
    low, high : float
        The 95% limits of `coef`.
    odds_ratio, odds_low, odds_high : float or None
        The exponentials of `coef`, `low` and `high`, or None on overflow.
    at : str or None
        For a term that an interaction contains, where the coefficient applies, as in "age=0".
    """

    term: str
    label: Label | None = field(name="class", default=None)
    coef: float
    se: float
    z: float | None
    p: float | None
    low: float
    high: float
    odds_ratio: float | None
    odds_low: float | None
    odds_high: float | None
    at: str | None = None

    @classmethod
    def from_estimate(
        cls, term: str, label: Label | None, at: str | None, values: list[float]
    ) -> Self:
        coef, se, low, high = values
        odds = [math.exp(each) if each < MAX_EXP_ARGUMENT else None for each in (coef, low, high)]
        return cls(
            term=term,
            label=label,
            coef=coef,
            se=se,
            z=coef / se if se else None,
            p=compute_p_value(coef, se),
            low=low,
            high=high,
            odds_ratio=odds[0],
            odds_low=odds[1],
            odds_high=odds[2],
            at=at,
        )


class TermTest(Struct):
    """The chi-square test that all of a term's coefficients are zero.

    `statistic` and `p` are None if there are too few clusters for the term's `df`.
    """

    column: str
    statistic: float | None
    df: int
    p: float | None

    @classmethod
    def from_statistic(cls, term: str, statistic: float, df: int) -> Self:
        if math.isnan(statistic):
            return cls(term, None, df, None)
        return cls(term, statistic, df, float(chdtrc(df, statistic)))


class MarginalEffect(Struct, omit_defaults=True, kw_only=True):
    """The mean change in probability per unit of a number, or from the baseline to a level."""

    term: str
    label: Label | None = field(name="class", default=None)
    effect: float
    se: float
    low: float
    high: float
    p: float | None

    @classmethod
    def from_estimate(cls, term: str, label: Label | None, effect: float, se: float) -> Self:
        margin = NORMAL_CRITICAL_VALUE * se
        low, high, p = effect - margin, effect + margin, compute_p_value(effect, se)
        return cls(term=term, label=label, effect=effect, se=se, low=low, high=high, p=p)


class CrudeEstimate(Struct, omit_defaults=True, kw_only=True):
    """A level's counts and unadjusted odds ratio. A baseline's ratio is 1, and has no limits."""

    term: str
    label: Label | None = field(name="class", default=None)
    rows: int
    events: int
    crude_odds_ratio: float | None
    crude_odds_low: float | None
    crude_odds_high: float | None
    crude_p: float | None

    @property
    def is_baseline(self) -> bool:
        return (self.crude_odds_ratio, self.crude_odds_low) == (1, None)

    @property
    @np.errstate(divide="ignore")
    def log_odds(self) -> list[float]:
        """The estimate and its limits on the log scale. They are infinite after an overflow."""
        odds = self.crude_odds_ratio, self.crude_odds_low, self.crude_odds_high
        return np.log([np.inf if each is None else each for each in odds]).tolist()


class InferenceSummary(Struct, kw_only=True):
    formula: str | None
    has_interactions: bool
    target: str
    classes: list[Label]
    positive: Label | None
    against: Label  # the baseline class
    method: Literal["mle", "firth"]
    errors: Literal["model", "robust", "clustered"]
    intervals: Literal["wald", "profile"]
    test: Literal["wald", "likelihood ratio"]
    rows: int
    observations: int  # the sum of the rows' counts
    weight: str | None
    group: str | None
    groups: int | None
    deviance: float
    null_deviance: float
    aic: float
    df_residual: int
    terms: list[Coefficient]
    tests: list[TermTest]
    margins: list[MarginalEffect] | None = None
    crude: list[CrudeEstimate] | None = None
    baselines: dict[str, str]
    dates: list[str]
    spline_terms: list[str]  # coefficients of splines, which mean little one at a time
    separated: list[str]
    redundant: list[str]
    left_out: list[str]
    warnings: list[str]
    diagnostics: list[Diagnostic]  # `left_out` and then `warnings`, as data


class TableRow(NamedTuple):
    term: str
    label: Label | None
    adjusted: Coefficient | None  # None for a baseline or a redundant term
    crude: CrudeEstimate | None  # None for the intercept or an interaction


def join_crude_estimates(summary: InferenceSummary) -> list[TableRow]:
    """Outer-join `terms` and `crude`. Rows go by class, intercept first, interactions last."""
    adjusted = {(row.term, row.label): row for row in summary.terms}
    crude = {(row.term, row.label): row for row in summary.crude or ()}
    labels = list(dict.fromkeys(label for _, label in adjusted))
    intercepts = [(summary.terms[0].term, label) for label in labels]
    keys = sorted(dict.fromkeys([*intercepts, *crude, *adjusted]), key=lambda k: labels.index(k[1]))
    return [TableRow(*key, adjusted.get(key), crude.get(key)) for key in keys]


def compute_p_value(estimate: float, standard_error: float) -> float | None:
    """Return the two-sided p-value of a Wald test against zero."""
    return math.erfc(abs(estimate / standard_error) / math.sqrt(2)) if standard_error else None
