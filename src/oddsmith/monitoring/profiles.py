"""Profiles of rows: histograms of the columns and of the score, and mean contributions."""

from collections import Counter
from typing import Any

import numpy as np

from oddsmith.dataset.partitioned import LabeledBatch
from oddsmith.decision import DecisionRule
from oddsmith.kernels.histogram import add_bin_counts
from oddsmith.metrics import ClassificationMetrics, count_classes, get_positive_column
from oddsmith.model import AdditiveModel
from oddsmith.model.additive_model import add_effects
from oddsmith.model.reference import Bins, Profile, Reference
from oddsmith.schema import CategoricalColumn, DateColumn, Frame, TextColumn
from oddsmith.solver import compute_probabilities

_DECILES = np.arange(1, 10) / 10
_MAX_QUANTILE_ROWS = 20_000
# A level has its own bin from this share of the rows, and this count. Rarer ones would be chosen
# by chance, and then look rarer in new rows.
_MIN_LEVEL_FRACTION, _MIN_LEVEL_COUNT = 0.02, 10


def build_reference(model: AdditiveModel, rule: DecisionRule, sample: LabeledBatch) -> Reference:
    """Profile the training `sample`, in bins that are its deciles and its frequent levels."""
    frame, design_effect = sample.frame, 1.0
    if sample.group is not None:
        sizes = np.unique_counts(sample.group).counts
        design_effect = float(sizes @ sizes / len(sample))
    subsample = frame.take(slice(None, None, len(frame) // _MAX_QUANTILE_ROWS + 1))
    bins = [_choose_bins(frame[name], subsample[name]) for name in model.kinds]
    score_edges = _find_edges(_get_scores(model.compute_probabilities(subsample)))

    def compute_profile(weight: np.ndarray | None) -> Profile:
        profile = profile_columns(model, bins, frame, weight)
        add_score_profile(profile, model, rule, score_edges, frame, weight)
        return profile

    weighted = None if sample.weight is None else compute_profile(sample.weight)
    return Reference(bins, score_edges, design_effect, compute_profile(None), weighted)


def add_held_out_scores(model: AdditiveModel, probabilities: np.ndarray) -> None:
    """Store the histogram of held-out `probabilities` in the model's reference."""
    assert model.reference is not None
    edges = np.array(model.reference.score_edges)
    counts = np.zeros(len(edges) + 2)
    add_bin_counts(_get_scores(probabilities), edges, np.ones(len(probabilities)), counts)
    model.reference.held_out_score_counts = counts.tolist()


def build_score_reference(performance: ClassificationMetrics) -> Reference:
    """Return what a version 1 model allows: its held-out scores and outcomes, and no columns."""
    row_count, edges, counts = float(performance.row_count), [], np.empty(0)
    if (curve := performance.curve) is not None:
        cdf = 1 - curve.predicted_positive_rate
        indices = np.unique(np.searchsorted(cdf, _DECILES))
        edges = np.nextafter(curve.thresholds[indices], 0).tolist()
        counts = row_count * np.diff([0, 0, *cdf[indices], 1])
    outcome_counts = performance.confusion.sum(axis=0)
    return Reference(
        [], edges, 1.0, Profile(row_count, row_count, np.empty(0), counts, outcome_counts)
    )


def profile_columns(
    model: AdditiveModel, bins: list[Bins], frame: Frame, weight: np.ndarray | None
) -> Profile:
    """Count the rows in each of the columns' `bins`, which is empty if the model has none."""
    weight = np.ones(len(frame)) if weight is None else weight
    bin_count = 2 + max((len(each.edges or each.levels) for each in bins), default=0)
    counts = np.zeros((len(bins), bin_count))
    for schema, column_bins, out in zip(model.columns, bins, counts, strict=False):
        if isinstance(column := frame[schema.name], CategoricalColumn):
            index_by_key = {key: index for index, key in enumerate(column_bins.levels, 1)}
            lookup = [0, *(index_by_key.get(key, len(index_by_key) + 1) for key in column.keys)]
            np.add.at(out, lookup, np.bincount(column.codes + 1, weight, len(lookup)))
        else:
            add_bin_counts(_get_values(column), np.array(column_bins.edges), weight, out)
    return Profile(float(weight.sum()), float(np.square(weight).sum()), counts)


def add_score_profile(
    profile: Profile,
    model: AdditiveModel,
    rule: DecisionRule,
    score_edges: list[float],
    frame: Frame,
    weight: np.ndarray | None,
) -> np.ndarray:
    """Score the rows, fill in the rest of `profile`, and return the probabilities.

    A pair's contribution is split equally between its columns, which is its Shapley value.
    """
    weight = np.ones(len(frame)) if weight is None else weight
    logits = np.repeat(model.intercept[:, None], len(frame), axis=1)
    sums = {name: np.zeros(len(model.intercept)) for name in model.kinds}
    for columns, terms in model.terms_by_columns.items():
        effects = np.zeros_like(logits)
        add_effects(terms, frame, effects)
        logits += effects
        for name in columns:
            sums[name] += np.einsum("ki,i->k", effects, weight) / len(columns)
    probabilities = compute_probabilities(np.ascontiguousarray(logits.T))
    outcome_count = probabilities.shape[1] + rule.action_count
    profile.contribution_sums = np.array(list(sums.values()))
    profile.outcome_counts = np.bincount(
        rule.predict_outcomes(probabilities), weight, outcome_count
    )
    profile.score_counts = np.zeros(len(score_edges) + 2)
    add_bin_counts(_get_scores(probabilities), np.array(score_edges), weight, profile.score_counts)
    return probabilities


def _choose_bins(column: Any, subsample: Any) -> Bins:
    if isinstance(column, CategoricalColumn):
        counts = Counter[str]()
        for key, count in zip(
            column.keys, np.bincount(column.codes + 1)[1:].tolist(), strict=False
        ):
            counts[key] += count
        min_count = max(_MIN_LEVEL_COUNT, _MIN_LEVEL_FRACTION * len(column))
        return Bins(levels=sorted(key for key, count in counts.items() if count >= min_count))
    edges = _find_edges(_get_values(subsample))
    if edges and isinstance(column, DateColumn):  # the last bin is then after every training date
        edges = sorted({*edges, float(np.nanmax(column.values))})
    return Bins(edges)


def _find_edges(values: np.ndarray) -> list[float]:
    """Return the deciles. If ties merge most of them, add those of the distinct values."""
    if not len(values := values[np.isfinite(values)]):
        return []
    edges = np.unique(np.quantile(values, _DECILES, method="inverted_cdf"))
    if len(edges) < len(_DECILES) / 2:
        edges = np.union1d(edges, np.quantile(np.unique(values), _DECILES, method="inverted_cdf"))
    return edges.tolist()


def _get_values(column: Any) -> np.ndarray:
    if isinstance(column, TextColumn):
        return np.fromiter((len(text) or np.nan for text in column.values), float, len(column))
    return column.values


def _get_scores(probabilities: np.ndarray) -> np.ndarray:
    """Return the probability of the positive class, or with more classes, of the likeliest."""
    if count_classes(probabilities) > 2:
        return probabilities.max(axis=1)
    return np.ascontiguousarray(get_positive_column(probabilities))
