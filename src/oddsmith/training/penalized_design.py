"""A design with its penalties and coefficients: the state that each training stage refines."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oddsmith.blocks import Block
from oddsmith.design import Design, PenaltyGroup, PenaltyType
from oddsmith.solver import Penalty, compute_logits
from oddsmith.training.priors import get_widths, has_type

# The widest category that a Laplace approximation covers: the first limit that is affordable.
_MAX_LEVEL_COUNTS = (200, 30, 1)
_MAX_LAPLACE_CLASS_COUNT = 50  # its Hessian has a Gram matrix for each pair of classes


@dataclass(frozen=True)
class PenalizedDesign:
    design: Design
    penalties: np.ndarray  # 1 / C for each group, on the scale of the original weights
    coef: np.ndarray | None = None  # (width + 1, outputs), with the population's intercepts

    def get_solver_penalty(self, l1_ratio: float, scale: float = 1.0) -> Penalty:
        groups = self.design.groups
        penalties = np.repeat(scale * self.penalties, get_widths(groups))
        nonnegative = np.repeat([group.nonnegative for group in groups], get_widths(groups))
        return Penalty(
            penalties * (1 - l1_ratio),
            penalties * l1_ratio,
            nonnegative,
        )

    def drop_groups(self, is_dropped: np.ndarray) -> PenalizedDesign:
        kept = expand_mask(self.design.groups, ~is_dropped)
        coef = None if self.coef is None else self.coef[kept]
        return PenalizedDesign(self.design.select(kept[:-1]), self.penalties[~is_dropped], coef)

    def extend(self, design: Design, penalty: float) -> PenalizedDesign:
        """Move to a design with more groups, which start at `penalty` with zero coefficients."""
        assert self.coef is not None
        known = set(self.design.groups)
        is_known = np.array([group in known for group in design.groups])
        penalties, coef = (
            np.full(len(is_known), penalty),
            np.zeros((design.width + 1, self.coef.shape[1])),
        )
        penalties[is_known], coef[expand_mask(design.groups, is_known)] = self.penalties, self.coef
        return PenalizedDesign(design, penalties, coef)


def expand_mask(groups: Sequence[PenaltyGroup], mask: np.ndarray) -> np.ndarray:
    """Turn a mask over groups into one over coefficient rows. The intercept is always in it."""
    return np.append(np.repeat(mask, get_widths(groups)), True)


def find_laplace_groups(
    groups: Sequence[PenaltyGroup], output_count: int, max_coefficient_count: int
) -> np.ndarray:
    """Return the mask of groups for a Laplace approximation: no words, and no wide categories."""
    widths, is_level = get_widths(groups), has_type(groups, PenaltyType.LEVEL)
    for max_level_count in _MAX_LEVEL_COUNTS if output_count <= _MAX_LAPLACE_CLASS_COUNT else ():
        mask = ~has_type(groups, PenaltyType.WORD) & ~(is_level & (widths > max_level_count))
        if widths[mask].sum() * output_count <= max_coefficient_count:
            return mask
    return np.zeros(len(groups), bool)


def restrict_block(block: Block, free: np.ndarray, coef: np.ndarray) -> Block:
    """Keep the columns in the mask `free`, and turn the others' part of `coef` into an offset."""
    if free.all():
        return block
    offset = compute_logits(block.matrix, np.where(free[:, None], 0, coef))
    return Block(
        block.matrix.take_columns(np.flatnonzero(free[:-1])), block.y, block.weight, offset
    )
