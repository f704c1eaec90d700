"""Selection of the main effects' penalties: by marginal likelihood, or else along a path."""

from collections.abc import Sequence

import numpy as np

from oddsmith.blocks import Block
from oddsmith.dataset.partitioned import LabeledBatch
from oddsmith.design import Design, PenaltyGroup, PenaltyType
from oddsmith.training.marginal_likelihood import MarginalLikelihood, get_output_count
from oddsmith.training.penalized_design import (
    PenalizedDesign,
    expand_mask,
    find_laplace_groups,
    restrict_block,
)
from oddsmith.training.penalty_path import PenaltyPath
from oddsmith.training.priors import (
    build_hyperprior,
    compute_default_penalties,
    get_widths,
    has_type,
)
from oddsmith.training.tuning_sample import TuningSample, count_classes, count_events

MAX_LAPLACE_COEFFICIENTS = 1_000  # the cost is cubic in them

_MIN_LAPLACE_ROWS, _MAX_LAPLACE_ROWS = 2_000, 10_000
_MAX_PATH_ROWS = 50_000
_MIN_HESSIAN_COST, _HESSIAN_COST_PER_ROW = 1e9, 1e4  # budgets for rows * coefficients ** 2


def select_penalties(
    rows: LabeledBatch, row_count: int, design: Design, l1_ratio: float, seed: int
) -> PenalizedDesign:
    """Tune a penalty for each group, and drop the curves and seasons that lack evidence.

    `rows` are a sample of a table of `row_count` rows.
    """
    groups, class_count = design.groups, count_classes(rows.y)
    output_count, penalties = get_output_count(class_count), compute_default_penalties(groups)
    by_evidence = find_laplace_groups(groups, output_count, MAX_LAPLACE_COEFFICIENTS)
    by_evidence &= not l1_ratio
    free = expand_mask(groups, by_evidence)
    max_cost = max(_MIN_HESSIAN_COST, _HESSIAN_COST_PER_ROW * row_count)
    affordable_count = int(max_cost / (output_count * free.sum()) ** 2)
    laplace_row_count = min(max(affordable_count, _MIN_LAPLACE_ROWS), _MAX_LAPLACE_ROWS)
    sample = TuningSample.from_batch(
        rows, laplace_row_count if by_evidence.all() else _MAX_PATH_ROWS, seed
    )
    block, coef = sample.encode(design), np.zeros((design.width + 1, output_count))

    is_pruned = np.zeros(len(groups), bool)
    if by_evidence.any():
        # A small subsample shows how large curves tend to be, but not that one of them is absent.
        can_prune = laplace_row_count >= min(len(rows), _MAX_LAPLACE_ROWS)
        penalties[by_evidence], is_pruned[by_evidence], coef[free] = _maximize_evidence(
            restrict_block(block.take(slice(laplace_row_count)), free, coef),
            class_count,
            [groups[index] for index in np.flatnonzero(by_evidence)],
            can_prune,
        )
    if not by_evidence.all():
        path = PenaltyPath(block, class_count, design, l1_ratio)
        penalties, coef = path.tune(np.where(is_pruned, np.inf, penalties), ~by_evidence)
    state = PenalizedDesign(design, penalties / sample.information_scale, coef)
    return sample.shift_intercepts(state, -1).drop_groups(is_pruned)


def _maximize_evidence(
    block: Block, class_count: int, groups: Sequence[PenaltyGroup], can_prune: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the penalties, the mask of pruned groups and the coefficients."""
    evidence, event_count = (
        MarginalLikelihood(block, class_count, get_widths(groups)),
        count_events(block.y),
    )
    # The gain that matters grows with the rows, and a step's cost with the groups.
    min_improvement = max(0.1 + 1e-3 * event_count, (len(groups) / 200) ** 2)
    fit = evidence.maximize(build_hyperprior(groups, event_count), min_improvement)
    fit = evidence.shrink_by_leave_one_out(fit)
    is_optional = can_prune & has_type(groups, PenaltyType.CURVE, PenaltyType.SEASON)
    # The threshold is negative under 3,000 rows, so small samples keep marginal groups.
    is_pruned, coef = evidence.prune_groups(fit, is_optional, 1e-4 * len(block) - 0.3)
    return np.exp(fit.log_penalties), is_pruned, coef
