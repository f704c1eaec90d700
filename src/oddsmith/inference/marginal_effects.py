"""Average marginal effects on the probability scale, with delta-method standard errors.

An effect's *totals* have shape (class_count - 1, 1 + param_count): for each class after the first,
the weighted sum of the effect over the rows, then its gradient with respect to `params`.
"""

from functools import cached_property, partial

import numpy as np

from oddsmith import progress
from oddsmith.dataset.partitioned import LabeledBatch
from oddsmith.diagnostics import Diagnostic
from oddsmith.inference.block_statistics import multiply_transposed, reshape_params
from oddsmith.inference.data_preparation import InferenceData
from oddsmith.inference.estimation import Estimate
from oddsmith.inference.regression_design import RegressionDesign, RegressionTerm
from oddsmith.inference.results import MarginalEffect
from oddsmith.schema import Frame
from oddsmith.solver import compute_logits

MAX_TILE_ROWS, MAX_JACOBIAN_CELLS = 2**15, 2**17  # keep a tile's temporaries in the CPU cache
MAX_LOGIT = 600  # up to which sums of exponentials cannot overflow


def compute_marginal_effects(
    data: InferenceData, estimate: Estimate
) -> tuple[list[MarginalEffect], list[Diagnostic]]:
    """Return a derivative for each number, and a contrast with the baseline for each level."""
    design, names = data.design, []
    for column in design.columns:
        labels = list(design.levels.get(column, {}).values())
        names += [f"{column}={label}" for label in labels[1:]] if labels else [column]
    with progress.track_task("Computing marginal effects"):
        coef = reshape_params(estimate.params, design.design.width)
        means = sum(data.rows.map(partial(_sum_batch, design, coef))) / data.observation_count

    effects, warnings = [], []
    for name, rows in zip(names, np.asarray(means), strict=True):
        if not np.isfinite(rows).all():
            warnings.append(Diagnostic("no_marginal_effect", name))
            continue
        is_binary = len(data.classes) == 2
        rows = rows if is_binary else np.vstack([-rows.sum(axis=0), rows])  # effects sum to zero
        errors = estimate.compute_standard_errors(rows[:, 1:]).tolist()
        classes = [None] if is_binary else data.classes
        for label, effect, error in zip(classes, rows[:, 0].tolist(), errors, strict=True):
            effects.append(MarginalEffect.from_estimate(name, label, effect, error))
    return effects, warnings


@np.errstate(invalid="ignore")
def _sum_batch(design: RegressionDesign, coef: np.ndarray, batch: LabeledBatch) -> np.ndarray:
    weight = np.ones(len(batch)) if batch.weight is None else batch.weight
    terms = {name: [t for t in design.terms if name in t.columns] for name in design.columns}
    level_count = max(map(len, design.levels.values()), default=1)
    tile_rows = np.clip(MAX_JACOBIAN_CELLS // (level_count * coef.shape[1] ** 2), 1, MAX_TILE_ROWS)
    totals = np.zeros(())
    for start in range(0, len(batch), tile_rows):
        rows = slice(start, start + tile_rows)
        tile = _Tile(design, coef, batch.frame.take(rows), weight[rows])
        effects = [each for name in terms for each in tile.sum_effects(name, terms[name])]
        totals = totals + np.array(effects)
    return totals


class _Tile:
    """Some rows. Arrays cover the classes after the first, and their last axis is the row."""

    def __init__(
        self, design: RegressionDesign, coef: np.ndarray, frame: Frame, weight: np.ndarray
    ) -> None:
        self.design, self.coef, self.frame, self.weight = design, coef, frame, weight
        self.matrix = design.encode(frame)
        self.p, self.jacobian = self._compute_jacobian(compute_logits(self.matrix, coef).T)

    def sum_effects(self, column: str, terms: list[RegressionTerm]) -> np.ndarray:
        """Return the totals of each effect of `column`, given the `terms` that use it."""
        indices = [index for term in terms for index in self.design.term_columns[term]]
        if column in self.design.levels:
            totals = _join_totals(*self._sum_probabilities(column, terms, indices))
            return totals[1:] - totals[0]
        dX = np.vstack([term.basis.differentiate(self.frame, column) for term in terms])
        slopes = np.einsum("jk,ji->ki", self.coef[indices], dX)  # of the logits
        if len(slopes) == 1 and (slopes == slopes[0, 0]).all():  # as for a linear term
            value, gradient = (slopes[0, 0] * each for each in self._unit_slope_sums)
        else:
            value, gradient = self._sum_derivatives(slopes)
        gradient[..., indices] += self.jacobian @ dX.T
        return _join_totals(value, gradient)[None]

    @cached_property
    def _unit_slope_sums(self) -> tuple[np.ndarray, np.ndarray]:
        return self._sum_derivatives(np.ones_like(self.p))

    def _sum_derivatives(self, slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the sum of `jacobian @ slopes`, and its gradient with `slopes` held constant."""
        centered = slopes - np.einsum("ki,ki->i", self.p, slopes)
        effects = self.weight * self.p * centered
        derivatives = self.jacobian * centered[:, None] - self.p[:, None] * effects
        return effects.sum(axis=1), self._multiply_matrix(derivatives)

    def _sum_probabilities(
        self, column: str, terms: list[RegressionTerm], indices: list[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the summed probabilities and their gradients, with all rows at each level."""
        other_coef, level_count = self.coef.copy(), len(self.design.levels[column])
        other_coef[indices] = 0
        logits = np.repeat(compute_logits(self.matrix, other_coef).T[None], level_count, axis=0)
        interactions = []
        for term in terms:
            position = [factor.expression for factor in term.factors].index(column)
            others, table = term.basis.factor_out(position, self.frame)
            levels, functions = np.nonzero(table >= 0)
            columns = np.take(self.design.term_columns[term], table[levels, functions])
            levels += level_count - len(table)  # treatment coding omits the first level
            coef = np.zeros((level_count, self.coef.shape[1], len(others)))
            coef[levels, :, functions] = self.coef[columns]
            logits += np.tensordot(coef, others, 1)
            interactions.append((others, levels, functions, columns))

        p, jacobian = self._compute_jacobian(logits)
        gradient = self._multiply_matrix(jacobian)
        gradient[..., indices] = 0
        for others, levels, functions, columns in interactions:
            products = np.tensordot(jacobian, others.T, 1)
            gradient[levels, ..., columns] = products[levels, ..., functions]
        return p @ self.weight, gradient

    def _compute_jacobian(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the probabilities `p`, and `weight * d p[k] / d logits[j]` at `[..., k, j, :]`."""
        shift = logits.max(axis=-2, keepdims=True, initial=0) if logits.max() > MAX_LOGIT else 0.0
        p = np.exp(logits - shift, order="C")
        p /= np.exp(-shift) + p.sum(axis=-2, keepdims=True)
        identity = np.eye(p.shape[-2])[:, :, None]
        return p, (self.weight * p)[..., None, :] * (identity - p[..., None, :, :])

    def _multiply_matrix(self, values: np.ndarray) -> np.ndarray:
        """Return `values @ [matrix, 1]`."""
        product = multiply_transposed(self.matrix, values.reshape(-1, values.shape[-1]).T)
        return product.T.reshape(*values.shape[:-1], -1)


def _join_totals(value: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    return np.concatenate([value[..., None], gradient.reshape(*value.shape, -1)], axis=-1)
