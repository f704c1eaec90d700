"""The estimators' parameters: their types, their constraints and the penalty that they define."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Integral, Real
from typing import Any, Literal, Protocol, get_args

import numpy as np
from numpy.typing import ArrayLike

from oddsmith.blocks.device import to_host
from oddsmith.errors import InputError
from oddsmith.solver import Penalty


class SupportsShape(Protocol):
    """A sparse matrix, a data frame, a Dask collection or an array of another library."""

    @property
    def shape(self) -> tuple[Any, ...]: ...


type ArrayInput = ArrayLike | SupportsShape
type ClassWeight = Mapping[Any, float] | Literal["balanced"] | None
type Grid = int | Sequence[float] | np.ndarray
type RandomState = int | np.random.RandomState | None
type PenaltyName = Literal["l1", "l2", "elasticnet", "deprecated"] | None
type SolverName = Literal[
    "auto", "lbfgs", "liblinear", "newton-cd", "newton-cd-gram", "newton-cg", "newton-cholesky",
    "sag", "saga",
]  # fmt: skip
type _Constraint = tuple[Callable[[Any], bool | np.bool_], str]

UNSET: Literal["deprecated"] = "deprecated"  # scikit-learn's default for a superseded parameter
DEFAULT_GRID_SIZE = 10
_SOLVERS = get_args(SolverName.__value__)
_PENALTIES = ("l1", "l2", "elasticnet", None)


def _is_positive(value: Any) -> bool:
    return isinstance(value, Real) and float(value) > 0


def _is_non_negative(value: Any) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < np.inf


def _is_fraction(value: Any) -> bool:
    return isinstance(value, Real) and 0 <= float(value) <= 1


def _is_list_of(predicate: Callable[[Any], bool], values: Any) -> bool:
    return np.ndim(values) == 1 and len(values) > 0 and all(map(predicate, values))


def _is_grid_of(predicate: Callable[[Any], bool], values: Any) -> bool:
    return _is_positive(values) if isinstance(values, Integral) else _is_list_of(predicate, values)


_BOOLEAN: _Constraint = (lambda value: isinstance(value, bool | np.bool_), "True or False")
_CONSTRAINTS: dict[str, _Constraint] = {
    "penalty": (lambda name: name == UNSET or name in _PENALTIES, f"one of {_PENALTIES}"),
    "C": (lambda C: _is_positive(C) or str(C) == UNSET, "positive (numpy.inf for no penalty)"),
    "alpha": (_is_non_negative, "finite and non-negative"),
    "alphas": (
        partial(_is_grid_of, _is_non_negative),
        "a count, or a list of finite, non-negative numbers",
    ),
    "Cs": (partial(_is_grid_of, _is_positive), "a count, or a list of positive numbers"),
    "l1_ratio": (lambda ratio: ratio is None or _is_fraction(ratio), "in [0, 1]"),
    "l1_ratios": (
        lambda ratios: ratios is None or _is_list_of(_is_fraction, ratios),
        "a list of numbers in [0, 1]",
    ),
    "tol": (lambda tol: tol == 0 or _is_positive(tol), "non-negative"),
    "max_iter": (lambda count: isinstance(count, int | np.integer) and count >= 0, "a count"),
    "solver": (lambda name: name in _SOLVERS, f"one of {_SOLVERS}"),
    "class_weight": (
        lambda weight: weight is None or isinstance(weight, Mapping) or str(weight) == "balanced",
        "None, 'balanced' or a dict from label to weight",
    ),
    "use_legacy_attributes": (lambda value: not value, "False (legacy shapes are unsupported)"),
    "fit_intercept": _BOOLEAN,
    "warm_start": _BOOLEAN,
    "refit": _BOOLEAN,
}


def validate_parameters(parameters: Mapping[str, Any]) -> None:
    for name, (is_valid, expected) in _CONSTRAINTS.items():
        if name in parameters and not is_valid(value := parameters[name]):
            raise InputError(f"The {name!r} parameter must be {expected}, not {value!r}.")


def resolve_C(C: Any, alpha: float) -> float:
    """Return C from whichever of `C` and `alpha` differs from its default."""
    if alpha == 1:
        return 1.0 if C == UNSET else C
    if C not in (1, UNSET):
        raise InputError("Set either 'alpha' or 'C', which is 1 / alpha, but not both.")
    return invert_strength(alpha)


def invert_strength(strength: Any) -> Any:
    """Convert between C and alpha. alpha=0 corresponds to C=inf."""
    with np.errstate(divide="ignore"):
        return np.divide(1.0, strength)


def resolve_l1_ratio(penalty: PenaltyName, l1_ratio: float | None) -> float:
    """As in scikit-learn, a named `penalty` overrides `l1_ratio`."""
    if penalty == "elasticnet" and l1_ratio is None:
        raise InputError("penalty='elasticnet' requires an l1_ratio in [0, 1].")
    return {"l1": 1.0, "l2": 0.0}.get(str(penalty), float(l1_ratio or 0))


def validate_penalty_factor(factors: ArrayLike | None, column_count: int) -> float | np.ndarray:
    if factors is None:
        return 1.0
    factors = np.asarray(to_host(factors), float)
    if factors.shape != (column_count,) or not np.all(np.isfinite(factors) & (factors >= 0)):
        raise InputError(f"penalty_factor must have {column_count} finite, non-negative numbers.")
    return factors


def make_penalty(C: float, l1_ratio: float, factors: float | np.ndarray) -> Penalty:
    return Penalty(l2=factors * (1 - l1_ratio) / float(C), l1=factors * l1_ratio / float(C))
