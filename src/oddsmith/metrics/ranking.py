"""One sort of the scores, from which the ranking metrics and every curve are computed."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from oddsmith.metrics.intervals import RunLengths, SampleDesign, dot
from oddsmith.metrics.statistic import MaybeStatistic, Statistic

RANKING_METRICS = ("auc", "average_precision", "ks")

# A maximum over thresholds converges at the cube-root rate, with a bias of the order of
# error * (error / curvature) ** (1 / 3). The peak of TPR - FPR is flat for a KS near 0 or 1.
# Both factors are set by simulation (benchmarks/coverage.py).
_KS_BIAS_FACTOR = 1.2
_KS_TEMPERATURE = 0.3  # of the softmax, as a multiple of the bias
_KS_FRACTIONS = np.arange(1, 64) / 64


class ScoreDistribution:
    """The weighted empirical distribution of one class's scores, which are sorted ascending."""

    def __init__(self, scores: np.ndarray, weight: np.ndarray | None) -> None:
        self.scores = scores
        self.weight = weight
        self.row_count = len(scores)
        self.total_weight = float(self.row_count if weight is None else self._suffix_sums[0])

    @cached_property
    def _suffix_sums(self) -> np.ndarray:
        assert self.weight is not None
        sums = np.zeros(self.row_count + 1)
        np.cumsum(self.weight[::-1], out=sums[-2::-1][: self.row_count])
        return sums

    def sum_weight_from(self, indices: np.ndarray) -> np.ndarray:
        """Return the weight of the rows from each of `indices` to the end."""
        if self.weight is None:
            return np.subtract(self.row_count, indices, dtype=float)
        return self._suffix_sums[indices]

    def sum_weight_above(self, thresholds: np.ndarray | float) -> np.ndarray:
        """Return the weight of the rows that score at or above each of `thresholds`."""
        return self.sum_weight_from(np.asarray(np.searchsorted(self.scores, thresholds)))

    def get_upper_quantiles(self, fractions: np.ndarray) -> np.ndarray:
        """Return the highest scores with at least `fractions` of the weight at or above them."""
        if not self.row_count:
            return np.empty(0)
        if self.weight is None:
            counts = np.ceil(fractions * self.total_weight).astype(int)
        else:
            counts = np.searchsorted(self._suffix_sums[::-1], fractions * self.total_weight)
        return self.scores[self.row_count - counts.clip(1, self.row_count)]


class SortedScores:
    """The negatives by ascending score, followed by the positives by ascending score.

    The rows of a simple random sample are exchangeable, so unless `keep_order` is set only their
    scores are sorted, which is several times faster than an argsort.
    """

    def __init__(
        self, y_true: np.ndarray, scores: np.ndarray, design: SampleDesign, keep_order: bool = False
    ) -> None:
        negative_count = len(y_true) - np.count_nonzero(y_true)
        slices, masks = (slice(negative_count), slice(negative_count, None)), (~y_true, y_true)
        if design.is_simple and not keep_order:
            order, self.scores = None, np.empty(len(scores))
            for part, mask in zip(slices, masks, strict=True):
                np.compress(mask, scores, out=self.scores[part]).sort()
        else:
            by_class = map(np.flatnonzero, masks)
            order = np.concatenate([rows[np.argsort(scores[rows])] for rows in by_class])
            self.scores = scores[order]
        self.design = design.permute_rows(order)
        weight = self.design.weight
        self.by_class = self.negative, self.positive = [
            ScoreDistribution(self.scores[part], None if weight is None else weight[part])
            for part in slices
        ]


def compute_ranking_statistics(
    scores: SortedScores, subject: str = "positive", names: Sequence[str] = RANKING_METRICS
) -> dict[str, MaybeStatistic]:
    """Return the ranking metrics in `names`. `subject` names the positive class in a reason."""
    if not scores.positive.row_count or not scores.negative.row_count:
        reason = f"{'every' if scores.positive.row_count else 'no'} row is {subject}"
        return dict.fromkeys(names, reason)
    steps = _RecallSteps(scores)
    methods = steps.compute_auc, steps.compute_average_precision, steps.compute_ks
    return {name: methods[RANKING_METRICS.index(name)]() for name in names}


class _RecallSteps:
    """The distinct scores of the positives, which are the thresholds at which recall changes.

    Influence is constant on three kinds of run: the negatives between two steps, the negatives
    tied with a step, and the positives on a step.
    """

    def __init__(self, sorted_scores: SortedScores) -> None:
        self.negative, self.positive = negative, positive = sorted_scores.by_class
        scores = positive.scores
        bounds = np.flatnonzero(np.concatenate([[True], scores[1:] != scores[:-1], [True]]))
        self.steps = steps = scores if len(bounds) > len(scores) else scores[bounds[:-1]]
        starts = np.searchsorted(negative.scores, steps)
        self.tied = np.flatnonzero(negative.scores.take(starts, mode="clip") == steps)
        ends = np.searchsorted(negative.scores, steps[self.tied], side="right")
        between_counts = np.diff(starts, prepend=0, append=negative.row_count)
        tie_counts = ends - starts[self.tied]
        between_counts[self.tied + 1] -= tie_counts
        lengths = self._interleave_runs(between_counts, tie_counts, np.diff(bounds))
        self.runs = RunLengths(lengths, sorted_scores.design)
        self.true_positives = positive.sum_weight_from(bounds)  # at each step, then 0
        self.false_positives = negative.sum_weight_from(starts)
        self.tied_weight = self.false_positives[self.tied] - negative.sum_weight_from(ends)
        self.sample_size = min(positive.row_count, negative.row_count, self.runs.design.group_count)

    def compute_auc(self) -> Statistic:
        """Return AUC. The influences are the centered placement values of DeLong et al. (1988)."""
        negative, positive, tied = self.negative, self.positive, self.tied
        on_step = negative.total_weight - self.false_positives
        on_step[tied] += self.tied_weight / 2
        on_step /= negative.total_weight
        value = abs(dot(np.diff(self.true_positives), on_step)) / positive.total_weight
        on_step -= value
        on_step *= _get_delong_scale(positive)
        between = self.true_positives / positive.total_weight
        between -= value
        between *= _get_delong_scale(negative)
        influence = self._interleave_runs(between, (between[tied] + between[tied + 1]) / 2, on_step)
        return Statistic(value, influence, self.runs, 0.5, self.sample_size, interval_method="wald")

    def compute_average_precision(self) -> Statistic:
        """Return average precision. A row influences every step at or below its score."""
        total, true_positives = self.positive.total_weight, self.true_positives[:-1]
        precision = true_positives / (true_positives + self.false_positives)
        leverage = np.diff(self.true_positives) / -total
        value = dot(leverage, precision)
        leverage /= true_positives + self.false_positives
        between = np.zeros(len(self.true_positives))
        np.cumsum(-leverage * precision, out=between[1:])
        on_step = np.cumsum(leverage, out=leverage)
        on_step += between[1:]
        on_step += (precision - value) / total
        del precision  # on ten million rows, allocation costs more than the arithmetic
        influence = self._interleave_runs(between, between[self.tied + 1], on_step)
        prevalence = total / (total + self.negative.total_weight)
        return Statistic(value, influence, self.runs, prevalence, self.sample_size)

    def compute_ks(self) -> Statistic:
        """Return the two-sample Kolmogorov-Smirnov statistic: the largest |TPR - FPR|.

        The best threshold is itself noisy, so the influence is a softmax average over thresholds,
        and the interval allows for the upward bias of a maximum.
        """
        recall = self.true_positives / self.positive.total_weight
        false_positive_rate = self.false_positives / self.negative.total_weight
        at_step = recall[:-1] - false_positive_rate
        false_positive_rate[self.tied] -= self.tied_weight / self.negative.total_weight
        above_step = np.subtract(false_positive_rate, recall[1:], out=false_positive_rate)
        if at_step.max() >= above_step.max():
            threshold, sign, value = self.steps[at_step.argmax()], 1, at_step.max()
        else:
            threshold = np.nextafter(self.steps[above_step.argmax()], np.inf)
            sign, value = -1, above_step.max()
        best = self._compute_rate_difference(np.array([threshold]), np.ones(1), sign)
        error, curvature = best.standard_error, value * (1 - value)
        if not (error and curvature > 0):
            return best
        bias = _KS_BIAS_FACTOR * error * (error / curvature) ** (1 / 3)
        thresholds = np.union1d(self.positive.get_upper_quantiles(_KS_FRACTIONS), threshold)
        rates = [
            each.sum_weight_above(thresholds) / each.total_weight
            for each in (self.positive, self.negative)
        ]
        weights = np.exp((sign * (rates[0] - rates[1]) - value) / (_KS_TEMPERATURE * bias))
        smoothed = self._compute_rate_difference(thresholds, weights / weights.sum(), sign)
        # The rule of three: a rate near 1 has too few misses to show its own variance.
        margin = 3 / self._compute_minority_size()
        return replace(smoothed, value=value, bias=bias, extra_margins=(margin, margin))

    def _compute_minority_size(self) -> float:
        """Return the effective sample size of the class that has the smaller one."""
        design = self.runs.design
        if design.is_simple:
            return self.sample_size
        is_positive = np.arange(design.row_count) >= self.negative.row_count
        return min(map(design.compute_effective_size, (is_positive, ~is_positive)))

    def _compute_rate_difference(
        self, thresholds: np.ndarray, weights: np.ndarray, sign: int
    ) -> Statistic:
        """Return `sign` times the weighted mean of TPR - FPR at the ascending `thresholds`."""
        value, lengths, influence = 0.0, [], []
        for distribution, class_sign in ((self.negative, -sign), (self.positive, sign)):
            total, bounds = distribution.total_weight, distribution.scores.searchsorted(thresholds)
            rate = weights @ distribution.sum_weight_from(bounds) / total
            value += class_sign * rate
            lengths.append(np.diff(bounds, prepend=0, append=distribution.row_count))
            influence.append(class_sign * (np.append(0, weights.cumsum()) - rate) / total)
        runs = RunLengths(np.concatenate(lengths), self.runs.design)
        return Statistic(value, np.concatenate(influence), runs, 0.0, self.sample_size)

    def _interleave_runs(
        self, between: np.ndarray, on_tie: np.ndarray, on_step: np.ndarray
    ) -> np.ndarray:
        """Return one value for each run, in the order of the sorted rows."""
        negatives = np.insert(between, self.tied + 1, on_tie) if len(on_tie) else between
        return np.concatenate([negatives, on_step])


def _get_delong_scale(distribution: ScoreDistribution) -> float:
    """Return the factor that applies Bessel's correction within a class, as DeLong does."""
    count = distribution.row_count
    return math.sqrt(count / max(count - 1, 1)) / distribution.total_weight
