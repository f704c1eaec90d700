"""The hyperprior on the ridge penalties of a design's groups."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oddsmith.design import PenaltyGroup, PenaltyType

# With more groups than this, each one's prior variance falls so that the logit's stays bounded.
_MAX_UNSCALED_GROUP_COUNT = 15
_SCALED_TYPES = (PenaltyType.SLOPE, PenaltyType.CURVE, PenaltyType.LEVEL)
_SPARSITY_VARIANCE = 1.0  # of a log penalty, for each e-fold of columns beyond that count
# With this many events, the hyperprior's standard deviations are halved.
_HALF_WIDTH_EVENT_COUNT = 14


@dataclass(frozen=True)
class Prior:
    """The default penalty of a type, and the standard deviations of its logarithm."""

    penalty: float
    between_tables: float = 0.0
    between_groups: float = 0.0


PRIORS = {
    PenaltyType.SLOPE: Prior(1.3, 2.0, 0.5),
    PenaltyType.CURVE: Prior(4.0, 1.7, 1.3),
    PenaltyType.LEVEL: Prior(1.5, 1.5, 0.8),
    PenaltyType.SEASON: Prior(30.0, 1.2, 1.5),
    PenaltyType.WORD: Prior(0.03),
    # Narrow and heavy-tailed: a rare value has a large effect only on its own evidence.
    PenaltyType.RARE: Prior(6.0, 0.0, 1.6),
    # Selection scales these bases to the prior variance that their score test preferred.
    PenaltyType.DETAIL: Prior(1.0, 0.0, 1.0),
    PenaltyType.PAIR: Prior(1.0, 0.0, 1.0),
}


@dataclass(frozen=True)
class Hyperprior:
    """A normal prior on the logarithms of the groups' penalties."""

    mean: np.ndarray
    precision: np.ndarray

    def compute_log_density(self, log_penalties: np.ndarray) -> float:
        """Return the log density, less a constant."""
        deviation = log_penalties - self.mean
        return float(-deviation @ self.precision @ deviation / 2)


def get_widths(groups: Sequence[PenaltyGroup]) -> np.ndarray:
    return np.array([group.width for group in groups], int)


def has_type(groups: Sequence[PenaltyGroup], *types: PenaltyType) -> np.ndarray:
    return np.array([group.type in types for group in groups], bool)


def compute_default_penalties(groups: Sequence[PenaltyGroup]) -> np.ndarray:
    """Return the penalties from which tuning starts."""
    scale = _compute_width_ratio(groups)
    penalties = np.array([PRIORS[group.type].penalty for group in groups])
    return np.where(has_type(groups, *_SCALED_TYPES), scale * penalties, penalties)


def build_hyperprior(groups: Sequence[PenaltyGroup], event_count: int) -> Hyperprior:
    """Groups of one type are correlated, and few events keep all near the default penalties."""
    priors = [PRIORS[group.type] for group in groups]
    types = np.array([group.type.value for group in groups])
    shared = (types[:, None] == types) * np.array([prior.between_tables**2 for prior in priors])
    # The more columns, the more likely it is that a few matter and the rest do not.
    sparsity = _SPARSITY_VARIANCE * np.log(_compute_width_ratio(groups))
    variances = np.array([prior.between_groups**2 for prior in priors])
    covariance = shared + np.diag(variances + sparsity * has_type(groups, *_SCALED_TYPES))
    scale = 1 / (1 + (_HALF_WIDTH_EVENT_COUNT / event_count) ** 2)
    mean = np.log(compute_default_penalties(groups))
    mean -= np.log(scale) / 2 * has_type(groups, PenaltyType.CURVE)
    return Hyperprior(mean, np.linalg.inv(covariance * scale**2))


def _compute_width_ratio(groups: Sequence[PenaltyGroup]) -> float:
    column_count = has_type(groups, PenaltyType.SLOPE, PenaltyType.LEVEL).sum()
    return max(1.0, column_count / _MAX_UNSCALED_GROUP_COUNT)
