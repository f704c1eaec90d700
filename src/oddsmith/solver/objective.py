"""The loss plus its penalty."""

from typing import NamedTuple, Self

import numpy as np

from oddsmith.solver.cholesky import TINY
from oddsmith.solver.hessian_approximation import HessianApproximation
from oddsmith.solver.loss import Loss, LossEvaluation
from oddsmith.solver.problem import Penalty

ROUNDING_RTOL = 1e-14
"""Objective values that agree to this relative tolerance are equal within rounding error."""


class ColumnPenalty(NamedTuple):
    """A `Penalty` with an entry for each column, and a zero for the intercept."""

    l2: np.ndarray
    l1: np.ndarray
    nonnegative: np.ndarray

    @classmethod
    def from_penalty(cls, penalty: Penalty, column_count: int) -> Self:
        size = column_count + 1
        l2, l1, nonnegative = np.zeros(size), np.zeros(size), np.zeros(size, bool)
        l2[:-1], l1[:-1], nonnegative[:-1] = penalty.l2, penalty.l1, penalty.nonnegative
        return cls(l2, l1, nonnegative)


class Iterate(NamedTuple):
    """A loss evaluation with the penalty added. Vectors are flat, class by class."""

    evaluation: LossEvaluation
    coef: np.ndarray
    value: float
    gradient: np.ndarray
    """Of the smooth part: the loss and the L2 penalty."""

    @property
    def hessian(self) -> HessianApproximation:
        assert self.evaluation.hessian is not None
        return self.evaluation.hessian

    def get_hessian_drift(self, step: np.ndarray) -> float:
        """Return the largest logit change between the Hessian's point and `coef + step`."""
        change = self.coef + step
        change -= self.hessian.coef.ravel()
        return self.hessian.get_max_logit_change(change)


class Objective:
    """`l2`, `l1` and `nonnegative` are those of `penalty`, repeated for each output."""

    def __init__(self, loss: Loss, penalty: ColumnPenalty) -> None:
        self.loss, self.penalty = loss, penalty
        self.l2, self.l1, self.nonnegative = (
            values if loss.shape[0] == 1 else np.tile(values, loss.shape[0]) for values in penalty
        )
        self.is_constrained = bool(penalty.nonnegative.any())
        self.is_smooth = not (self.is_constrained or penalty.l1.any())

    def is_feasible(self, coef: np.ndarray) -> bool:
        return not (self.is_constrained and (coef.ravel()[self.nonnegative] < 0).any())

    def center_across_classes(self, coef: np.ndarray) -> np.ndarray:
        """Subtract the mean over classes from coefficients or a step, in the smooth columns.

        The softmax is invariant to it and the L2 penalty is least without it. Left in, it can grow
        until the logits lose their precision.
        """
        if self.loss.shape[0] == 1:
            return coef
        by_class = coef.reshape(self.loss.shape)
        is_smooth = (self.penalty.l1 == 0) & ~self.penalty.nonnegative
        return (by_class - by_class.mean(axis=0) * is_smooth).reshape(coef.shape)

    def recenter_step(self, coef: np.ndarray, step: np.ndarray) -> np.ndarray:
        """Shift each column of `step` across classes, to minimize the penalty at `coef + step`.

        The loss is flat in these directions, which an approximate Hessian does not know. The best
        shift is a median of the coefficients and of class_count + 1 points about their mean.
        """
        step = self.center_across_classes(step)
        if self.is_smooth or (class_count := self.loss.shape[0]) == 1:
            return step
        (l2, l1, nonnegative), target = self.penalty, (coef + step).reshape(self.loss.shape)
        columns = np.flatnonzero((l1 > 0) & ~nonnegative & target.any(axis=0))
        values, l2, l1 = target[:, columns], l2[columns], l1[columns]
        offsets = np.outer(1 - 2 * np.arange(class_count + 1) / class_count, l1)
        points = (l2 * values.mean(axis=0) + offsets) / (l2 + TINY)
        target[:, columns] -= np.sort(np.vstack([values, points]), axis=0)[class_count]
        return np.where(self.l1 > 0, target.ravel() - coef, step)

    def compute_penalty(self, coef: np.ndarray) -> float:
        coef = coef.ravel()
        return (self.l2 * coef) @ coef / 2 + self._compute_l1_penalty(coef)

    def _compute_l1_penalty(self, coef: np.ndarray) -> float:
        return 0.0 if self.is_smooth else self.l1 @ np.abs(coef)

    def add_penalty(self, evaluation: LossEvaluation) -> Iterate:
        coef = evaluation.coef.ravel()
        gradient = self.l2 * coef
        value = evaluation.loss + gradient @ coef / 2 + self._compute_l1_penalty(coef)
        gradient += evaluation.gradient.ravel()
        return Iterate(evaluation, coef, value, gradient)

    def evaluate(
        self, coef: np.ndarray, hessian: HessianApproximation | None, with_hessian: bool
    ) -> Iterate:
        coef = coef.reshape(self.loss.shape)
        return self.add_penalty(self.loss.evaluate(coef, hessian, with_hessian))

    def compute_derivative(self, current: Iterate, step: np.ndarray) -> float:
        """Return the one-sided directional derivative along `step`."""
        if self.is_smooth:
            return current.gradient @ step
        signs = np.sign(np.where(current.coef == 0, step, current.coef))
        return (current.gradient + self.l1 * signs) @ step

    def predict_linear_change(self, current: Iterate, step: np.ndarray) -> float:
        """Return the change over `step`, with the smooth part linearized."""
        change = current.gradient @ step
        if self.is_smooth:
            return change
        return change + self.l1 @ (np.abs(current.coef + step) - np.abs(current.coef))

    def get_descent_rates(self, gradient: np.ndarray) -> np.ndarray:
        """Return how fast the smooth part can fall as each coefficient leaves zero feasibly."""
        rates = np.abs(gradient)
        return np.where(self.nonnegative, -gradient, rates) if self.is_constrained else rates

    def compute_min_norm_subgradient(self, current: Iterate) -> np.ndarray:
        """Return the subgradient nearest to zero, which vanishes at the optimum."""
        if self.is_smooth:
            return current.gradient
        at_zero = np.clip(-current.gradient, np.where(self.nonnegative, -np.inf, -self.l1), self.l1)
        signs = np.sign(current.coef)
        return current.gradient + np.where(signs == 0, at_zero, self.l1 * signs)
