"""A bracketing line search on the Armijo and curvature (Wolfe) conditions.

The unit step is nearly always accepted. The rest handles a row with an extreme value or weight:
it adds nothing to the Hessian while it is saturated, and its loss rises steeply once its logit
nears zero. Unless the search stops near that point, the next Hessian misses the row too.

See Nocedal and Wright (2006), Numerical Optimization, 2nd edition, sections 3.1 and 3.5.
"""

from typing import NamedTuple

import numpy as np

from oddsmith.solver.hessian_approximation import FullHessian
from oddsmith.solver.objective import ROUNDING_RTOL, Iterate, Objective

_MAX_TRIALS = 40
_FLOAT32_ROUNDING_RTOL = 5e-8
_ARMIJO_FRACTION = 1e-4  # c1
_CURVATURE_FRACTION, _BRACKETED_CURVATURE_FRACTION = 0.9, 0.5  # c2
_EXPANSION_FACTOR = 4
_MAX_FORGONE_FRACTION = 0.3  # The further decrease that the bracket may hold, over that achieved.
_MIN_BRACKET_RTOL = 1e-15
_MIN_FRACTION, _DEFAULT_FRACTION, _MAX_FRACTION = 0.01, 0.3, 0.9  # Of the bracket's width.
_KINK_FRACTION = 0.2  # Tangents that meet this near an end show that the function is no parabola.
_MAX_R_SQUARED = 0.75
_RARE_CLASS_FRACTION = 0.5  # Of the mean class weight.


class _Trial(NamedTuple):
    length: float
    value: float
    slope: float


def run_line_search(
    objective: Objective, current: Iterate, step: np.ndarray, slope: float, with_hessian: bool
) -> Iterate | None:
    """Return an iterate along `step` that meets the Armijo condition, or None if none is found.

    With f(t) the objective at `current.coef + t * step`, the Armijo (sufficient decrease)
    condition is f(t) <= f(0) + c1 t `slope`, and the curvature condition is f'(t) >= c2 `slope`.
    `slope` is the predicted linear change over the unit step. If `with_hessian` is true, the
    returned iterate has a recomputed Hessian.
    """
    if not slope < 0:
        return None
    loss, hessian = objective.loss, current.hessian
    rtol = _FLOAT32_ROUNDING_RTOL if loss.is_float32 else ROUNDING_RTOL
    low, high = _Trial(0.0, current.value, slope), None
    length, best = _choose_initial_length(objective, current, slope), None
    for index in range(_MAX_TRIALS):
        coef = current.coef + (step if length == 1 else length * step)
        if not objective.is_feasible(coef):  # Only an expanded step can violate a constraint.
            break
        iterate = objective.evaluate(coef, hessian, with_hessian and not index)
        loss.backtrack_count += high is not None and isinstance(hessian, FullHessian)
        trial = _Trial(length, iterate.value, objective.compute_derivative(iterate, step))
        max_value = current.value * (1 + rtol) + _ARMIJO_FRACTION * length * slope
        meets_armijo = trial.value <= max_value
        if meets_armijo and (best is None or trial.value <= best.value * (1 + rtol)):
            best = iterate
        if meets_armijo and trial.slope < 0:
            low = trial
        else:
            high = trial
        if high is None or (meets_armijo and not index):
            if trial.slope >= _CURVATURE_FRACTION * slope:
                break
            length *= _EXPANSION_FACTOR
            continue
        fraction, lower_bound = _interpolate_minimum(low, high)
        if (
            meets_armijo
            and trial.slope >= _BRACKETED_CURVATURE_FRACTION * slope
            and trial.value - lower_bound <= _MAX_FORGONE_FRACTION * (current.value - trial.value)
        ):
            break
        length = low.length + fraction * (high.length - low.length)
        if -slope * (high.length - low.length) < _MIN_BRACKET_RTOL * current.value:
            break
    if best and with_hessian and best.hessian is hessian:
        return objective.evaluate(best.coef, hessian, with_hessian=True)
    return best


def _choose_initial_length(objective: Objective, current: Iterate, slope: float) -> float:
    """Return 1, unless the unit step is known to be too long or too short."""
    if -slope / 2 > current.value:  # The quadratic model predicts a negative objective.
        return 2 * current.value / -slope
    loss, weights = objective.loss, objective.loss.summary.class_weights
    is_first_newton_step = loss.pass_count == 1 and loss.hessian_type is FullHessian
    if not (is_first_newton_step and objective.is_smooth) or current.evaluation.coef[:, :-1].any():
        return 1.0
    # From the null model, the Newton step is the least-squares fit. Divided by 1 - R^2 it is the
    # linear discriminant, which is near the optimum unless a class is rare.
    r_squared = -slope / (weights.sum() * (loss.class_count - 1))
    has_rare_class = weights.min() < _RARE_CLASS_FRACTION * weights.mean()
    return 1.0 if has_rare_class else 1 / (1 - min(r_squared, _MAX_R_SQUARED))


def _interpolate_minimum(low: _Trial, high: _Trial) -> tuple[float, float]:
    """Return the fraction of the bracket to try next, and a lower bound from convexity."""
    width = high.length - low.length
    secant = (high.value - low.value) / width
    intersection = (high.slope - secant) / (high.slope - low.slope)  # Of the two tangents.
    if not 0 < intersection < 1:
        fraction = _DEFAULT_FRACTION if np.isfinite(secant) else _MIN_FRACTION
        return fraction, min(low.value, high.value)
    lower_bound = low.value + low.slope * intersection * width
    # Once the low end has moved, a parabola could keep it creeping towards a steep high end.
    if low.length or not _KINK_FRACTION < intersection < 1 - _KINK_FRACTION:
        return intersection, lower_bound
    vertex = low.slope / (low.slope - secant) / 2
    return min(max(vertex, _MIN_FRACTION), _MAX_FRACTION), lower_bound
