"""Variances and 95% confidence intervals by the infinitesimal jackknife.

A statistic's influence function is its derivative with respect to each row's weight. Weighted,
summed within each group and squared, the influences add up to its sandwich variance.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

NORMAL_CRITICAL_VALUE = 1.959963984540054


@dataclass(frozen=True)
class SampleDesign:
    """The sampling weights and the groups (clusters) of some rows."""

    row_count: int
    weight: np.ndarray | None = None  # mean 1
    group: np.ndarray | None = None  # consecutive codes from 0
    order: np.ndarray | None = None  # the original index of each row, if they were permuted

    @classmethod
    def from_arrays(
        cls, row_count: int, weight: np.ndarray | None, group: np.ndarray | None
    ) -> Self:
        if weight is not None and weight.min() == weight.max():
            weight = None
        if weight is not None:
            weight = weight / weight.max()  # so that the mean cannot overflow
            weight /= weight.mean()
        if group is not None:
            group = np.unique(group, return_inverse=True)[1]
        return cls(row_count, weight, group)

    @property
    def is_simple(self) -> bool:
        """Whether this is a simple random sample: unweighted, independent rows."""
        return self.weight is None and self.group is None

    @cached_property
    def group_count(self) -> int:
        return self.row_count if self.group is None else int(self.group.max()) + 1

    @cached_property
    def critical_value(self) -> float:
        """The 97.5% quantile: of Student's t for grouped rows, since groups can be few."""
        if self.group is None or self.group_count == 1:
            return NORMAL_CRITICAL_VALUE
        from scipy.special import stdtrit  # slow to import, and seldom needed

        return float(stdtrit(self.group_count - 1, 0.975))

    def compute_p_value(self, z_score: float) -> float:
        """Return the two-sided p-value, from the distribution of `critical_value`."""
        if self.group is None:
            return math.erfc(abs(z_score) / math.sqrt(2))
        from scipy.special import stdtr

        return 2 * float(stdtr(self.group_count - 1, -abs(z_score)))

    def permute_rows(self, order: np.ndarray | None) -> SampleDesign:
        weight, group = (None if x is None else x[order] for x in (self.weight, self.group))
        return SampleDesign(self.row_count, weight, group, order)

    def compute_mean(self, values: np.ndarray) -> float:
        total = float(values.sum()) if self.weight is None else dot(values, self.weight)
        return total / self.row_count

    def compute_variance(self, influence: np.ndarray) -> float:
        sums = self._sum_by_group(influence)
        correction = 1 if self.group is None else self.group_count / max(self.group_count - 1, 1)
        return correction * dot(sums, sums)

    def compute_effective_size(self, mask: np.ndarray) -> float:
        """Return Kish's effective size of the rows in `mask`, with each group as one unit."""
        sums = self._sum_by_group(mask.astype(float))
        return float(sums.sum()) ** 2 / dot(sums, sums)

    def _sum_by_group(self, values: np.ndarray) -> np.ndarray:
        values = values if self.weight is None else values * self.weight
        return values if self.group is None else np.bincount(self.group, values)


class ContingencyTable:
    """Weighted counts by cell. A statistic of the counts has one influence value per cell.

    A row whose code is `cell_count` is in no cell, and has no influence.
    """

    def __init__(self, codes: np.ndarray, cell_count: int, design: SampleDesign) -> None:
        self.codes = codes
        self.design = design
        weight = design.weight
        self.counts = np.bincount(codes, weight, cell_count)[:cell_count].astype(float)
        self._squares = self.counts
        if weight is not None:
            self._squares = np.bincount(codes, weight**2, cell_count)[:cell_count]

    def expand_to_rows(self, influence: np.ndarray) -> np.ndarray:
        return np.append(influence, 0)[self.codes]

    def compute_variance(self, influence: np.ndarray) -> float:
        if self.design.group is None:
            return float(self._squares @ influence**2)
        return self.design.compute_variance(self.expand_to_rows(influence))

    def compute_effective_size(self, mask: np.ndarray) -> float:
        if self.design.group is None:
            return float((self.counts @ mask) ** 2 / (self._squares @ mask))
        return self.design.compute_effective_size(self.expand_to_rows(mask))


@dataclass(frozen=True)
class RunLengths:
    """A run-length encoding of sorted rows. Each run has one influence value."""

    lengths: np.ndarray
    design: SampleDesign

    def expand_to_rows(self, influence: np.ndarray) -> np.ndarray:
        return influence.repeat(self.lengths)

    def compute_variance(self, influence: np.ndarray) -> float:
        if self.design.is_simple:
            return float(np.einsum("i,i,i", self.lengths, influence, influence))
        return self.design.compute_variance(self.expand_to_rows(influence))


def compute_effective_class_sizes(
    y: np.ndarray, weight: np.ndarray | None, class_count: int
) -> np.ndarray:
    """Return Kish's effective sample size of each class."""
    if weight is None:
        return np.bincount(y, minlength=class_count)
    weight = weight / weight.max()
    sums, squares = (np.bincount(y, each, class_count) for each in (weight, weight**2))
    return np.divide(sums**2, squares, out=np.zeros(class_count), where=squares > 0)


def dot(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.einsum("i,i", first, second))  # BLAS's threads cost more than they save here


def compute_wilson_interval(
    proportion: float, sample_size: float, critical_value: float = NORMAL_CRITICAL_VALUE
) -> tuple[float, float]:
    """Return Wilson's score interval for a binomial proportion."""
    shrinkage = critical_value**2 / sample_size
    center = (proportion + shrinkage / 2) / (1 + shrinkage)
    radius = math.sqrt(shrinkage * proportion * (1 - proportion) + shrinkage**2 / 4)
    low, high = center - radius / (1 + shrinkage), center + radius / (1 + shrinkage)
    return max(0.0, min(low, proportion)), min(1.0, max(high, proportion))
