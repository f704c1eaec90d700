"""Score tests of the terms that a model lacks: pairs of columns, and detail in single columns.

Each test uses a histogram of the current fit's residuals and curvature. Under the quadratic
approximation to the loss, that gives the candidate's Bayes factor with no refit.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from oddsmith.design import TableBasis, multiply_bases
from oddsmith.design.adaptive_basis import Grid, interpolate_cells, sum_by_cell

_PRIOR_VARIANCES = np.geomspace(1e-3, 10, 13)[:, None]
_MAX_FREQUENCY_PRODUCT = 16  # a pair has the products of functions whose frequencies allow it
# A direction is kept if its prior variance is this fraction of its sampling variance, or more.
_MIN_SIGNAL_TO_NOISE = 0.2
_STEP_VARIANCE = 4.0
_MAX_STEP_COUNT = 4
_PROJECTION_RIDGE = 1e-3  # the margins are collinear, and some cells are empty
_PURIFICATION_WEIGHT = 1e3  # so that the ridge leaves no visible main effect in a pair
_PRESCREEN_WIDTH = 4  # functions of each column
_PRESCREEN_VARIANCES = (0.003, 0.03, 0.3)


@dataclass(frozen=True)
class Residuals:
    """The rows' derivatives of the loss, in the logits, at the current fit."""

    gradient: np.ndarray  # (rows, outputs)
    curvature: np.ndarray  # (rows,), summed over outputs
    population_weight: np.ndarray  # (rows,): undoes the class balancing
    population_ratio: float  # the final fit's information over these rows'
    output_fractions: np.ndarray  # (outputs,): of the curvature; small for a rare class

    @cached_property
    def _derivatives(self) -> np.ndarray:
        return np.ascontiguousarray(np.vstack([self.gradient.T, self.curvature]))

    def compute_histograms(self, *grids: Grid) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient and the curvature in each cell of the product of `grids`."""
        sums = sum_by_cell(self._derivatives, *grids)
        return sums[:, :-1], sums[:, -1]

    def compute_log_bayes_factors(
        self, scores: np.ndarray, information: np.ndarray, variance: float | np.ndarray
    ) -> np.ndarray:
        """Compare a normal prior of `variance` on each coefficient with a point mass at zero.

        `scores` has a leading axis of outputs, of which softmax leaves all but one free.
        """
        total = 0
        for score, fraction in zip(scores, self.output_fractions, strict=True):
            ratio = variance * fraction * information
            total += score**2 * variance / (1 + ratio) - np.log1p(ratio)
        return np.asarray(total) * max(len(scores) - 1, 1) / (2 * len(scores))


@dataclass(frozen=True)
class Candidate:
    """A basis, scaled to unit prior variance, with its best determined functions first."""

    basis: TableBasis
    log_bayes_factor: float

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(axis.column for axis in self.basis.axes)


def prescreen_pairs(grids: Sequence[Grid], residuals: Residuals) -> np.ndarray:
    """Return a rough log Bayes factor for every pair of `grids`, from two matrix products.

    It treats the products of the columns' lowest frequencies as independent.
    """
    curvature = residuals.curvature.astype(np.float32)
    parts = [interpolate_cells(grid.table[:, :_PRESCREEN_WIDTH], grid).T for grid in grids]
    starts = np.cumsum([0, *(part.shape[1] for part in parts[:-1])])
    factors = np.hstack(parts, dtype=np.float32)
    factors -= curvature @ factors / curvature.sum()
    gradients = residuals.gradient.T.astype(np.float32)
    scores = np.array([factors.T * gradient @ factors for gradient in gradients])
    information = (factors**2).T * curvature @ factors**2
    by_variance = [
        residuals.compute_log_bayes_factors(scores, information, variance)
        for variance in _PRESCREEN_VARIANCES
    ]
    return np.add.reduceat(np.add.reduceat(by_variance, starts, 1), starts, 2).max(axis=0)


def score_pair(first: Grid, second: Grid, residuals: Residuals) -> Candidate:
    """Test the tensor product of two grids, beyond what either column does alone."""
    margins = _build_margins(first, second)
    is_low = np.outer(first.frequencies, second.frequencies) <= _MAX_FREQUENCY_PRODUCT
    factors = [TableBasis([grid.axis], grid.table) for grid in (first, second)]
    basis = multiply_bases(factors[0], factors[1], is_low)
    log_bayes_factor, directions = _score_smooth(
        basis.table.reshape(len(margins), -1),
        margins,
        *residuals.compute_histograms(first, second),
        residuals,
    )
    return Candidate(replace(basis, table=basis.table @ directions), log_bayes_factor)


def purify_pair(pair: Candidate, grids: Mapping[str, Grid], residuals: Residuals) -> Candidate:
    """Remove the main effects from a pair's basis, so that it averages to zero along each axis."""
    first, second = (grids[column] for column in pair.columns)
    margins = _build_margins(first, second)
    by_row = interpolate_cells(margins, first, second) * residuals.population_weight
    weighted = sum_by_cell(by_row, first, second).T * _PURIFICATION_WEIGHT
    table = _project_out(pair.basis.table.reshape(len(margins), -1), margins, weighted)
    # A missing value or a level that training lacked has no interaction.
    table[(margins @ ~weighted.any(axis=1)) > 0] = 0
    return replace(pair, basis=replace(pair.basis, table=table.reshape(pair.basis.table.shape)))


def _build_margins(first: Grid, second: Grid) -> np.ndarray:
    """Return the indicators of each axis's slots, over the cells of the two grids' product."""
    rows, columns = np.eye(first.axis.slot_count), np.eye(second.axis.slot_count)
    return np.hstack([np.repeat(rows, len(columns), axis=0), np.tile(columns, (len(rows), 1))])


def score_detail(grid: Grid, residuals: Residuals) -> Iterator[Candidate]:
    """Test a numeric column for a finer curve, then for steps and for values that stand apart."""
    gradient, curvature = residuals.compute_histograms(grid)
    slots = np.eye(grid.axis.slot_count)
    # The main effect already has a constant, a missing indicator and the lowest frequencies.
    is_cosine = np.ptp(grid.table[:-1], axis=0) > 0
    cosines = grid.table[:, is_cosine]
    nuisance = np.column_stack([np.ones(len(slots)), slots[:, -1], cosines[:, :2]])
    log_bayes_factor, directions = _score_smooth(cosines, nuisance, gradient, curvature, residuals)
    yield Candidate(TableBasis([grid.axis], cosines @ directions), log_bayes_factor)

    shapes, nuisance = np.hstack([slots.cumsum(axis=1)[:, :-2], slots[:, :-1]]), nuisance[:, :3]
    for _ in range(_MAX_STEP_COUNT):
        projected = _project_out(shapes, nuisance, nuisance.T * curvature)
        scores, information = gradient.T @ projected, curvature @ projected**2
        log_factors = residuals.compute_log_bayes_factors(scores, information, _STEP_VARIANCE)
        total = float(np.logaddexp.reduce(log_factors))
        if total < np.log(len(log_factors)):
            return
        # The posterior mean over locations, which blurs a step whose location is uncertain.
        output = np.abs(scores[:, log_factors.argmax()]).argmax()
        precision = 1 / _STEP_VARIANCE + residuals.output_fractions[output] * information
        heights = scores[output] / precision
        step = shapes @ (np.exp(log_factors - total) * heights)[:, None]
        yield Candidate(TableBasis([grid.axis], step), total - np.log(len(log_factors)))
        nuisance = np.hstack([nuisance, step])


def _score_smooth(
    table: np.ndarray,
    nuisance: np.ndarray,
    gradient: np.ndarray,
    curvature: np.ndarray,
    residuals: Residuals,
) -> tuple[float, np.ndarray]:
    """Return the best log Bayes factor over prior variances, and the directions that it informs."""
    projected = _project_out(table, nuisance, nuisance.T * curvature)
    information, directions = np.linalg.eigh(projected.T * curvature @ projected)
    information, directions = information[::-1].clip(0), directions[:, ::-1]
    scores = gradient.T @ projected @ directions
    log_factors = residuals.compute_log_bayes_factors(scores, information, _PRIOR_VARIANCES)
    best = log_factors.sum(axis=1).argmax()
    variance = _PRIOR_VARIANCES[best, 0]
    signal_to_noise = variance * information * residuals.output_fractions.max()
    signal_to_noise *= residuals.population_ratio
    is_kept = signal_to_noise >= min(_MIN_SIGNAL_TO_NOISE, signal_to_noise[0] / 2)
    return float(log_factors[best].sum()), directions[:, is_kept] * np.sqrt(variance)


def _project_out(table: np.ndarray, nuisance: np.ndarray, weighted: np.ndarray) -> np.ndarray:
    """Return the residuals of `table` on `nuisance`, given `weighted = nuisance.T @ weights`."""
    gram = weighted @ nuisance + _PROJECTION_RIDGE * np.eye(len(weighted))
    return table - nuisance @ np.linalg.solve(gram, weighted @ table)
