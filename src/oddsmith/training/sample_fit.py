"""The fit to a tuning sample that term selection screens, extends and repeats."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from oddsmith.blocks import Block, MemorySource
from oddsmith.design import PenaltyGroup
from oddsmith.model import ModelOptions
from oddsmith.solver import compute_logits, compute_probabilities, solve
from oddsmith.training.marginal_likelihood import TUNING_OPTIONS, MarginalLikelihood
from oddsmith.training.penalized_design import (
    PenalizedDesign,
    expand_mask,
    find_laplace_groups,
    restrict_block,
)
from oddsmith.training.priors import build_hyperprior, get_widths
from oddsmith.training.screening import Residuals
from oddsmith.training.tuning_sample import TuningSample, count_events, thin_block

_MAX_TUNED_COEFFICIENTS = 2_000
_TUNING_STEP_COUNT = 2
_MIN_EVIDENCE_PER_ROW = 1e-4  # so small samples keep marginal pairs, and large ones drop them
_MAX_POPULATION_RATIO = 4.0


class SampleFit:
    """Holds the latest `state`, and the `probabilities` that it gives the rows of `sample`."""

    def __init__(
        self, sample: TuningSample, state: PenalizedDesign, options: ModelOptions, row_count: int
    ) -> None:
        self.sample, self.options, self.row_count = sample, options, row_count
        block = sample.encode(state.design)
        self._solve(sample.shift_intercepts(state, 1), block, block)
        if sample.batch.group is not None:
            scale = sample.information_scale / self._estimate_design_effect()
            self.sample = replace(sample, information_scale=scale)

    def refit(self, state: PenalizedDesign, optional: Collection[PenaltyGroup]) -> None:
        """Retune and fit an extended `state`, less the `optional` groups that lack evidence.

        A score test judges each candidate alone, so a strong term lends evidence to others.
        """
        state, block = self.sample.shift_intercepts(state, 1), self.sample.encode(state.design)
        thinned = thin_block(block, self.probabilities)
        if self.options.C is None and not self.options.l1_ratio:
            state, is_pruned = self._tune_penalties(state, thinned, optional)
            if is_pruned.any():
                kept = np.flatnonzero(expand_mask(state.design.groups, ~is_pruned)[:-1])
                block, thinned = (
                    Block(each.matrix.take_columns(kept), each.y, each.weight)
                    for each in (block, thinned)
                )
                state = state.drop_groups(is_pruned)
        self._solve(state, block, thinned)

    def compute_residuals(self) -> Residuals:
        sample, weight = self.sample, self.sample.weight
        outputs = slice(int(sample.class_count == 2), None)
        probabilities = self.probabilities[:, outputs]
        errors = np.eye(sample.class_count)[sample.batch.y, outputs] - probabilities
        # The mean of the expected and the observed variance. The expected alone is near zero for
        # a confident mistake, which would then pass for evidence of an interaction.
        variances = weight[:, None] * (probabilities * (1 - probabilities) + errors**2 + 1e-12) / 2
        return Residuals(
            weight[:, None] * errors,
            variances.sum(axis=1),
            weight / sample.sampling_fractions[sample.batch.y],
            min(self.row_count / len(weight), _MAX_POPULATION_RATIO),
            variances.sum(axis=0) / variances.sum(),
        )

    def _solve(self, state: PenalizedDesign, block: Block, thinned: Block) -> None:
        sample = self.sample
        penalty = state.get_solver_penalty(self.options.l1_ratio, sample.information_scale)
        source = MemorySource([thinned])
        coef = solve(source, sample.class_count, penalty, state.coef, TUNING_OPTIONS).coef
        self.probabilities = compute_probabilities(compute_logits(block.matrix, coef))
        self.state = sample.shift_intercepts(replace(state, coef=coef), -1)

    def _tune_penalties(
        self, state: PenalizedDesign, block: Block, optional: Collection[PenaltyGroup]
    ) -> tuple[PenalizedDesign, np.ndarray]:
        """Return the tuned state, and the mask of the groups to drop."""
        coef, scale = np.array(state.coef), self.sample.information_scale
        is_tuned = find_laplace_groups(state.design.groups, coef.shape[1], _MAX_TUNED_COEFFICIENTS)
        is_pruned, penalties = np.zeros(len(is_tuned), bool), state.penalties.copy()
        if not is_tuned.any():
            return state, is_pruned
        free = expand_mask(state.design.groups, is_tuned)
        groups = [state.design.groups[index] for index in np.flatnonzero(is_tuned)]
        evidence = MarginalLikelihood(
            restrict_block(block, free, coef), self.sample.class_count, get_widths(groups)
        )
        hyperprior = build_hyperprior(groups, count_events(self.sample.batch.y))
        fit = evidence.fit(np.log(penalties[is_tuned] * scale), coef[free])
        for _ in range(_TUNING_STEP_COUNT):
            step, _ = evidence.compute_newton_step(fit, hyperprior)
            fit = evidence.approximate_fit(fit, fit.log_penalties + step)
        penalties[is_tuned] = np.exp(fit.log_penalties) / scale
        is_optional = np.array([group in optional for group in groups])
        is_pruned[is_tuned], coef[free] = evidence.prune_groups(
            fit, is_optional, _MIN_EVIDENCE_PER_ROW * len(self.sample.batch) - 1
        )
        return PenalizedDesign(state.design, penalties, coef), is_pruned

    def _estimate_design_effect(self) -> float:
        """Return how much correlation within groups inflates the variance of a sum of residuals."""
        gradient = self.compute_residuals().gradient
        groups = np.unique(np.asarray(self.sample.batch.group), return_inverse=True)[1]
        clustered = sum((np.bincount(groups, output) ** 2).sum() for output in gradient.T)
        return max(1.0, clustered / (gradient**2).sum())
