"""BFGS under linear equality constraints, written as coroutines that share data passes.

A model needs two or three constrained refits per coefficient, each starting near the full fit.
A `Search` yields the parameters at which it needs the loss, and `run_searches_batched` evaluates
the requests of many searches in one pass.
"""

from collections.abc import Generator, Iterable
from itertools import islice

import numpy as np

from oddsmith import progress
from oddsmith.inference.likelihood import ConvergenceError, Likelihood, LossEvaluation

type Search[T] = Generator[np.ndarray, LossEvaluation, T]

MAX_ITER = 500
HESSIAN_UPDATE_INTERVAL = 8  # iterations
ARMIJO_CONSTANT = 1e-4
CURVATURE_CONSTANT = 0.8  # of the Wolfe conditions
MAX_SLOPE_REVERSAL = 0.9  # of the approximate Wolfe conditions (Hager and Zhang, 2005)
LOSS_ATOL, LOSS_RTOL = 1e-7, 1e-13  # a smaller change in the loss may be rounding error
BACKTRACKING_FACTOR, EXPANSION_FACTOR = 0.25, 3
MIN_STEP_SIZE = 1e-30


class ConstrainedBFGS:
    """Minimizes the loss while `constraints.T @ params` stays constant.

    Attributes
    ----------
    step : ndarray
        The quasi-Newton step from `current`, within the constraints.
    decrement : float
        The squared Newton decrement: twice the decrease that the quadratic model predicts.
    tangents : ndarray
        For each constraint, how the minimizer moves per unit change in the constrained value.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        start: LossEvaluation,
        inverse_hessian: np.ndarray,
        constraints: np.ndarray,
    ) -> None:
        self.likelihood, self.current = likelihood, start
        self.inverse_hessian, self.constraints = inverse_hessian, constraints
        self.secant_pairs: list[tuple[np.ndarray, np.ndarray]] = []
        self.iteration_count = 0
        self._update_step()

    @property
    def predicted_minimum(self) -> float:
        return self.current.loss - self.decrement / 2

    def run_line_search(self) -> Search[None]:
        """Move along `step` to a point that satisfies the Wolfe conditions."""
        start, step_size = self.current.params, 1.0
        best = yield start + self.step
        while not self._has_sufficient_decrease(best, step_size):
            step_size *= BACKTRACKING_FACTOR
            if step_size < MIN_STEP_SIZE:
                raise ConvergenceError
            best = yield start + step_size * self.step
        # Firth's loss is not convex, so the full step can be far too short.
        while step_size >= 1 and best.gradient @ self.step < -CURVATURE_CONSTANT * self.decrement:
            step_size *= EXPANSION_FACTOR
            trial = yield start + step_size * self.step
            if not trial.loss < best.loss:
                break
            best = trial
        self.accept_iterate(best)

    def accept_iterate(self, iterate: LossEvaluation) -> None:
        self.iteration_count += 1
        if self.iteration_count > MAX_ITER:
            raise ConvergenceError
        s, y = iterate.params - self.current.params, iterate.gradient - self.current.gradient
        if self.iteration_count % HESSIAN_UPDATE_INTERVAL == 0:
            self.inverse_hessian = self.likelihood.compute_inverse_hessian(iterate.params)
            self.secant_pairs = []
        if s @ y > 0:
            self.secant_pairs.append((s, y))
        self.current = iterate
        self._update_step()

    def _has_sufficient_decrease(self, trial: LossEvaluation, step_size: float) -> bool:
        """Test the Armijo condition, or the slope if the decrease is within rounding error."""
        decrease = self.current.loss - trial.loss
        if abs(decrease) < LOSS_ATOL + LOSS_RTOL * abs(self.current.loss):
            return trial.gradient @ self.step <= MAX_SLOPE_REVERSAL * self.decrement
        return decrease >= ARMIJO_CONSTANT * step_size * self.decrement

    def _update_step(self) -> None:
        """Solve the KKT system by the range-space method."""
        gradient = self.current.gradient
        solved = self._apply_inverse_hessian(np.column_stack([gradient, self.constraints]))
        unconstrained, normals = solved[:, 0], solved[:, 1:]
        self.tangents = np.linalg.solve(self.constraints.T @ normals, normals.T).T
        self.step = self.tangents @ (self.constraints.T @ unconstrained) - unconstrained
        self.decrement = abs(float(gradient @ self.step))

    def _apply_inverse_hessian(self, vectors: np.ndarray) -> np.ndarray:
        """Run the L-BFGS two-loop recursion on each column of `vectors`."""
        alphas = []
        for s, y in reversed(self.secant_pairs):
            alphas.append(s @ vectors / (s @ y))
            vectors = vectors - np.outer(y, alphas[-1])
        vectors = self.inverse_hessian @ vectors
        for s, y in self.secant_pairs:
            vectors += np.outer(s, alphas.pop() - y @ vectors / (s @ y))
        return vectors


def run_searches_batched[T](
    likelihood: Likelihood, searches: Iterable[Search[T]], description: str
) -> list[T]:
    """Run `searches`, `likelihood.batch_size` at a time, and return their results in order."""
    indexed = list(enumerate(searches))
    pending = ((index, search, next(search)) for index, search in indexed)
    active: list[tuple[int, Search[T], np.ndarray]] = []
    results: dict[int, T] = {}
    with progress.track_task(description, len(indexed)) as advance:
        while batch := [*active, *islice(pending, likelihood.batch_size - len(active))]:
            active = []
            evaluations = likelihood.evaluate_batch([params for _, _, params in batch])
            for (index, search, _), evaluation in zip(batch, evaluations, strict=True):
                try:
                    active.append((index, search, search.send(evaluation)))
                except StopIteration as stop:
                    results[index] = stop.value
                    advance()
    return [results[index] for index, _ in indexed]
