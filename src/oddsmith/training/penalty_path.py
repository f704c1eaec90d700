"""Penalty selection by validation loss, for a lasso and for designs too wide for a Hessian."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from oddsmith.blocks import Block, MemorySource
from oddsmith.design import Design, PenaltyType
from oddsmith.solver import SolverOptions, compute_gradient, solve
from oddsmith.training.marginal_likelihood import get_output_count
from oddsmith.training.penalized_design import PenalizedDesign, expand_mask
from oddsmith.training.priors import get_widths, has_type
from oddsmith.training.tuning_sample import rank_within_class

_FOLD_COUNT = 4
_MIN_VALIDATION_ROWS = 250  # folds are used until they hold this many
_PENALTY_RATIO = 3.0  # between neighbours on the path
_MAX_STEP_COUNT = 10
_MIN_RELATIVE_IMPROVEMENT = 1e-3
_MIN_LASSO_START, _MAX_PENALTY = 1e-3, 1e8
_FALSE_POSITIVE_COUNT = 0.1  # expected among the strong columns of a table of noise
_PATH_OPTIONS = SolverOptions(tol=1e-3)


class PenaltyPath:
    """Warm-started fits on stratified folds of a block.

    Penalties and masks of groups have a row for each fold, and a last row for the whole block.
    """

    def __init__(self, block: Block, class_count: int, design: Design, l1_ratio: float) -> None:
        self.block, self.class_count = block, class_count
        self.design, self.l1_ratio = design, l1_ratio
        ranks = rank_within_class(block.y)
        # A class's first row is never held out, so every training fold has every class.
        folds = np.where(ranks, (ranks - 1) % _FOLD_COUNT, -1)
        fold_count = min(-(-_MIN_VALIDATION_ROWS * _FOLD_COUNT // len(block)), _FOLD_COUNT)
        self.splits = [
            [block.take(np.flatnonzero(mask)) for mask in (folds != fold, folds == fold)]
            for fold in range(min(fold_count, max(folds.max() + 1, 1)))
        ]
        counts, output_count = np.bincount(block.y, block.weight), get_output_count(class_count)
        null_coef = np.zeros((design.width + 1, output_count))
        null_coef[-1] = np.log(counts / counts[0])[-output_count:]
        self.coefs = [null_coef] * len(self.splits)

    def tune(self, penalties: np.ndarray, is_tuned: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Scale the penalties of the `is_tuned` groups. Return all penalties, and a fold's fit.

        Words share one factor, strong columns a second, and the other groups a third.
        """
        blocks = [*(train for train, _ in self.splits), self.block]
        is_word = np.tile(has_type(self.design.groups, PenaltyType.WORD), (len(blocks), 1))
        is_strong = is_tuned & [self._find_strong_columns(block) for block in blocks]
        masks = [is_word, is_strong, is_tuned & ~is_word & ~is_strong]
        masks = [mask for mask in masks if mask[-1].any()]
        for mask in masks if self.l1_ratio else ():
            start = self._compute_max_penalty(mask[-1]) / _PENALTY_RATIO**2
            penalties = np.where(mask, start, penalties)
        for mask in masks:
            penalties = self._scale_penalties(penalties, mask)
        return penalties[-1], self.coefs[0]

    def _find_strong_columns(self, block: Block) -> np.ndarray:
        """Return the mask of the groups of one dense column that pass a score test on their own.

        A ridge penalty shared with thousands of noise columns would shrink them to nothing.
        """
        is_strong, widths = np.zeros(self.design.width, bool), get_widths(self.design.groups)
        if block.matrix.dense_count and not self.l1_ratio:
            from scipy.special import chdtri  # slow to import, and most fits never need it

            dense = block.matrix.dense
            weight = np.ones(len(block)) if block.weight is None else block.weight
            centered = dense - weight @ dense / weight.sum()
            class_sums = csr_array((weight, (block.y, np.arange(len(block))))) @ centered
            between = 1 / np.bincount(block.y, weight) @ class_sums**2
            variance = np.einsum("r,rc,rc->c", weight, centered, centered) / weight.sum()
            threshold = chdtri(self.class_count - 1, _FALSE_POSITIVE_COUNT / len(variance))
            is_strong[: len(variance)] = between > threshold * variance
        return (widths == 1) & is_strong[widths.cumsum() - 1]

    def _compute_max_penalty(self, mask: np.ndarray) -> float:
        """Return the least lasso penalty that keeps these groups at zero in the null model."""
        gradient = compute_gradient(MemorySource([self.splits[0][0]]), self.coefs[0])[1]
        return max(
            np.abs(gradient[expand_mask(self.design.groups, mask)][:-1]).max(), _MIN_LASSO_START
        )

    def _scale_penalties(self, penalties: np.ndarray, mask: np.ndarray) -> np.ndarray:
        fits: dict[int, list[np.ndarray]] = {}

        def get_penalties(step: float) -> np.ndarray:
            return np.minimum(penalties * _PENALTY_RATIO ** (step * mask), _MAX_PENALTY)

        def compute_loss(step: int) -> float:
            starts = fits.get(step - 1, fits.get(step + 1, self.coefs))
            fits[step], loss = [], 0.0
            for split, start, scaled in zip(self.splits, starts, get_penalties(step), strict=False):
                train, validation = (MemorySource([block]) for block in split)
                penalty = PenalizedDesign(self.design, scaled).get_solver_penalty(self.l1_ratio)
                coef = solve(train, self.class_count, penalty, start, _PATH_OPTIONS).coef
                fits[step].append(coef)
                loss += compute_gradient(validation, coef)[0]
            return loss

        step = _find_minimum(compute_loss)
        self.coefs = fits[round(step)]
        return get_penalties(step)


def _find_minimum(compute_loss: Callable[[int], float]) -> float:
    """Descend from 0 in unit steps, then interpolate a parabola through the last three losses."""
    losses = {step: compute_loss(step) for step in (0, 1)}
    best, direction = (1, 1) if losses[1] < losses[0] else (0, -1)
    for _ in range(_MAX_STEP_COUNT):
        losses[best + direction] = compute_loss(best + direction)
        if losses[best + direction] >= losses[best] * (1 - _MIN_RELATIVE_IMPROVEMENT):
            left, middle, right = (losses[best + offset] for offset in (-1, 0, 1))
            curvature = left - 2 * middle + right
            return best + (np.clip((left - right) / (2 * curvature), -1, 1) if curvature > 0 else 0)
        best += direction
    return best
