"""The class-balanced rows on which terms and penalties are selected."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from oddsmith.blocks import Block, Matrix
from oddsmith.dataset.partitioned import LabeledBatch, hash_to_uniform
from oddsmith.design import Design
from oddsmith.training.penalized_design import PenalizedDesign

# An outlier reaches the final fit of a linear model unchanged, but must not dominate tuning.
_MAX_STANDARD_SCORE = 1e5
_MAX_THINNED_ERROR, _MIN_THINNED_INCLUSION = 0.03, 1 / 8


@dataclass(frozen=True)
class TuningSample:
    """A case-control sample, which differs from the population only in the intercepts."""

    batch: LabeledBatch  # its classes are numbered from 0, and none is absent
    sampling_fractions: np.ndarray  # of each class's weight in the source sample
    information_scale: float  # weights times this sum to Kish's effective sample size

    @classmethod
    def from_batch(cls, sample: LabeledBatch, max_row_count: int, seed: int) -> Self:
        """Draw random rows from each class in turn, so that any prefix is balanced too."""
        y = np.unique(sample.y, return_inverse=True)[1]
        shuffled = np.argsort(y + hash_to_uniform(sample.frame.index, seed + 1))
        rows = shuffled[np.argsort(rank_within_class(y[shuffled]), kind="stable")[:max_row_count]]
        batch = replace(sample, y=y).take(rows)
        weight = batch.weight
        return cls(
            batch,
            np.bincount(batch.y, weight) / np.bincount(y, sample.weight),
            1.0 if weight is None else weight.sum() / (weight @ weight),
        )

    @property
    def class_count(self) -> int:
        return len(self.sampling_fractions)

    @property
    def weight(self) -> np.ndarray:
        """Weights that sum to the effective sample size."""
        weight = np.ones(len(self.batch)) if self.batch.weight is None else self.batch.weight
        return weight * self.information_scale

    def shift_intercepts(self, state: PenalizedDesign, sign: int) -> PenalizedDesign:
        """Convert the intercepts from the population's to these rows' (1), or back (-1)."""
        if state.coef is None:
            return state
        bias, coef = np.log(self.sampling_fractions / self.sampling_fractions[0]), state.coef.copy()
        coef[-1] += sign * bias[-coef.shape[1] :]
        return replace(state, coef=coef)

    def encode(self, design: Design) -> Block:
        matrix = design.encode(self.batch.frame)
        dense = matrix.dense.clip(-_MAX_STANDARD_SCORE, _MAX_STANDARD_SCORE, out=matrix.dense)
        is_unweighted = self.batch.weight is None and self.information_scale == 1
        return Block(
            Matrix(dense, matrix.sparse), self.batch.y, None if is_unweighted else self.weight
        )


def thin_block(block: Block, probabilities: np.ndarray) -> Block:
    """Subsample and reweight the rows whose class `probabilities` predict well.

    They are most rows of a table with little noise, but add almost nothing to the gradient or the
    Hessian. See Fithian and Hastie (2014), Local Case-Control Sampling.
    """
    weight = np.ones(len(block)) if block.weight is None else block.weight
    errors = weight * (1 - probabilities[np.arange(len(block)), block.y])
    order = np.lexsort((-errors, block.y))  # so that the order of the rows does not matter
    inclusion = (errors / _MAX_THINNED_ERROR).clip(_MIN_THINNED_INCLUSION, 1)
    inclusion[order[rank_within_class(block.y[order]) == 0]] = 1  # no class may vanish
    rows = order[draw_systematic_sample(inclusion[order])]
    return Block(block.matrix, block.y, weight / inclusion).take(np.sort(rows))


def draw_systematic_sample(inclusion: np.ndarray) -> np.ndarray:
    """Return evenly spaced indices, each with its `inclusion` probability of at most 1."""
    return np.flatnonzero(np.diff(np.floor(np.cumsum(inclusion)), prepend=0))


def count_classes(y: np.ndarray) -> int:
    """Return the number of classes that have rows."""
    return int(np.count_nonzero(np.bincount(y)))


def count_events(y: np.ndarray) -> int:
    """Return the number of rows outside the majority class."""
    return len(y) - int(np.bincount(y).max())


def rank_within_class(y: np.ndarray) -> np.ndarray:
    """Return, for each row, the number of earlier rows of its class."""
    order = np.argsort(y, kind="stable")
    ranks = np.empty(len(y), int)
    ranks[order] = np.arange(len(y)) - y[order].searchsorted(y[order])
    return ranks
