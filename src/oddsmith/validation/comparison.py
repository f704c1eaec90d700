"""Several models' metrics on the same rows, and each later model's differences from the first."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oddsmith.decision import DecisionRule
from oddsmith.diagnostics import Diagnostic
from oddsmith.metrics import METRICS, Difference, Estimate, ScoredSample, ThresholdCurve
from oddsmith.metrics.calibration import compute_calibration_error
from oddsmith.metrics.comparison import compute_difference
from oddsmith.metrics.curves import compute_threshold_curve
from oddsmith.metrics.ranking import compute_ranking_statistics
from oddsmith.metrics.statistic import MaybeStatistic, Statistic, to_estimate
from oddsmith.results import Label
from oddsmith.validation.sample_size import check_sample_size


@dataclass(frozen=True)
class Candidate:
    """A model's probabilities and its rule, or without a rule, scores that only rank the rows."""

    name: str
    scores: np.ndarray
    rule: DecisionRule | None


@dataclass(frozen=True)
class ComparedModel:
    """One of the models in a comparison.

    Attributes
    ----------
    name : str
    threshold : float or None
    metrics : dict of Estimate
    differences : dict of Difference
        This model minus the first, for each metric that both have. Empty for the first model.
    curve : ThresholdCurve or None
        With two classes, the counts behind the ROC curve.
    """

    name: str
    threshold: float | None
    metrics: dict[str, Estimate]
    differences: dict[str, Difference]
    curve: ThresholdCurve | None


@dataclass(frozen=True)
class ComparisonResult:
    target: str
    classes_by_code: list[Label]
    row_count: int
    models: list[ComparedModel]
    diagnostics: list[Diagnostic]


def compare_candidates(
    candidates: Sequence[Candidate],
    target: str,
    classes_by_code: list[Label],
    y: np.ndarray,
    weight: np.ndarray | None,
    group: np.ndarray | None,
) -> ComparisonResult:
    """Evaluate each of `candidates` on the labels `y`. Two are in memory at a time."""
    diagnostics = check_sample_size(y, weight, classes_by_code)
    models: list[ComparedModel] = []
    first: dict[str, MaybeStatistic] = {}
    for candidate in candidates:
        if (rule := candidate.rule) is None:
            sample, is_reversed = _rank_scores(candidate.scores, y, weight, group)
            values = {"is_reversed": is_reversed}
            diagnostics.append(Diagnostic("ranking_only_score", candidate.name, values))
            statistics, estimates = compute_ranking_statistics(sample.scores), {}
        else:
            outcomes = rule.predict_outcomes(candidate.scores)
            sample = ScoredSample(
                y,
                candidate.scores,
                outcomes,
                weight,
                group,
                rule.cost_matrix,
                rule.action_count,
                keep_order=True,
            )
            statistics = dict(sample.compute_statistics())
            error = compute_calibration_error(sample.scores)
            estimates = {"calibration_error": Estimate(error, baseline=0.0)}
        estimates |= {name: to_estimate(statistic) for name, statistic in statistics.items()}
        is_cost_comparable = _get_costs(rule) == _get_costs(candidates[0].rule)
        differences = {
            name: compute_difference(before, after, sample.design)
            for name in METRICS
            if isinstance(before := first.get(name), Statistic)
            and isinstance(after := statistics.get(name), Statistic)
            and (name != "cost" or is_cost_comparable)
        }
        metrics = {name: estimates[name] for name in METRICS if name in estimates}
        curve = compute_threshold_curve(sample.scores) if sample.class_count == 2 else None
        threshold = rule.threshold if rule else None
        models.append(ComparedModel(candidate.name, threshold, metrics, differences, curve))
        first = first or statistics
    return ComparisonResult(target, classes_by_code, len(sample.y), models, diagnostics)


def _rank_scores(
    scores: np.ndarray, y: np.ndarray, weight: np.ndarray | None, group: np.ndarray | None
) -> tuple[ScoredSample, bool]:
    """Replace `scores` by their ranks in [0, 1], reversed if positives have the lower scores."""
    distinct, ranks = np.unique(scores, return_inverse=True)
    fractions, predicted = (ranks + 0.5) / len(distinct), np.zeros_like(y)
    sample = ScoredSample(y, fractions, predicted, weight, group, keep_order=True)
    auc = compute_ranking_statistics(sample.scores, names=["auc"])["auc"]
    if isinstance(auc, str) or auc.value >= 0.5:
        return sample, False
    return ScoredSample(y, 1 - fractions, predicted, weight, group, keep_order=True), True


def _get_costs(rule: DecisionRule | None) -> list[list[float]] | None:
    return None if rule is None or rule.costs is None else rule.costs.tolist()
