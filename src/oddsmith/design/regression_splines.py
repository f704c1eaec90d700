"""Unpenalized regression splines, with the knots and bases of R's `splines` package and patsy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import factorial
from typing import Annotated, Any, Literal, Self

import msgspec
import numpy as np

from oddsmith.errors import InputError
from oddsmith.kernels.piecewise import evaluate_piecewise

SPLINE_KINDS = ("bs", "cr", "ns")
MAX_DEGREE = 5
MAX_DF = 100


@dataclass(frozen=True, eq=False)
class PiecewisePolynomial:
    """Several functions on shared breakpoints. The first and the last piece extrapolate."""

    starts: np.ndarray  # of the pieces
    coefficients: np.ndarray  # (pieces, degree + 1, functions), in rising powers of x - start

    @classmethod
    def from_standardization(cls, center: float, scale: float) -> Self:
        """Return the single function `(x - center) / scale`."""
        return cls(np.array([center]), np.array([[[0.0], [1 / scale]]]))

    def evaluate(self, x: np.ndarray, out: np.ndarray) -> None:
        """Write the functions' values to `out`, of shape (functions, len(x))."""
        evaluate_piecewise(self.starts, self.coefficients, np.ascontiguousarray(x), out)

    def differentiate(self) -> Self:
        powers = np.arange(1, self.coefficients.shape[1])[:, None]
        return replace(self, coefficients=self.coefficients[:, 1:] * powers)


class SplineSpec(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The arguments of `bs` (B-spline), `ns` (natural spline) or `cr` (cubic regression spline)."""

    kind: str
    df: Annotated[int, msgspec.Meta(ge=1, le=MAX_DF)] | None = None
    knots: Annotated[tuple[float, ...], msgspec.Meta(max_length=MAX_DF)] | None = None  # interior
    degree: Annotated[int, msgspec.Meta(ge=1, le=MAX_DEGREE)] = 3
    lower_bound: float | None = None
    upper_bound: float | None = None
    constraints: Literal["center"] | None = None

    @classmethod
    def from_options(cls, kind: str, options: dict[Any, Any]) -> Self:
        unsupported = {"kind"} | {"bs": {"constraints"}, "cr": {"degree"}}.get(
            kind, {"constraints", "degree"}
        )
        if given := unsupported & options.keys():
            raise InputError(f"{kind} has no argument {min(given)!r}.")
        try:
            spec = msgspec.convert(options | {"kind": kind}, cls)
        except msgspec.ValidationError as error:
            raise InputError(f"{str(error).replace('$.', '')}.") from None
        if (spec.df is None) == (spec.knots is None):
            raise InputError(f"{kind} needs either df or knots, as in {kind}(x, df=4).")
        if spec.df is not None and spec.df < spec.min_df:
            raise InputError(f"df must be at least {spec.min_df}.")
        return spec

    @property
    def min_df(self) -> int:
        """The value of `df` that leaves no interior knot."""
        return {"bs": self.degree, "ns": 1, "cr": 1 if self.constraints else 2}[self.kind]

    def place_knots(
        self, values: np.ndarray, counts: np.ndarray | None, value_range: Sequence[float]
    ) -> np.ndarray:
        """Return the boundary knots, and between them the given knots or quantiles of `values`."""
        lower = value_range[0] if self.lower_bound is None else self.lower_bound
        upper = value_range[1] if self.upper_bound is None else self.upper_bound
        if self.df is None:
            interior = np.sort(self.knots or ())
        else:
            is_inside = (lower <= values) & (values <= upper)
            values, counts = values[is_inside], None if counts is None else counts[is_inside]
            if self.kind == "cr":  # as in mgcv and patsy
                values, counts = np.unique(np.append(values, [lower, upper])), None
            fractions = np.linspace(0, 1, self.df - self.min_df + 2)[1:-1]
            interior = _compute_quantiles(values, counts, fractions)
        knots = np.array([lower, *interior, upper])
        if not (np.isfinite(knots).all() and (np.diff(knots) > 0).all()):
            raise InputError(
                f"Its knots, boundaries included, must be distinct and increasing, but are "
                f"{', '.join(f'{knot:g}' for knot in knots)}. Lower df, or give knots=[...]."
            )
        return knots

    def build_functions(self, knots: np.ndarray) -> PiecewisePolynomial:
        """Return the basis functions. Each is zero at the first knot, so none is the constant."""
        from scipy.interpolate import BSpline, CubicSpline  # slow to import

        width = knots[-1] - knots[0]
        unit_knots = (knots - knots[0]) / width
        padded = np.pad(unit_knots, self.degree, "edge")
        coefficients = np.eye(len(knots) + self.degree - 1)[:, 1:]
        spline = BSpline(padded, coefficients, self.degree)
        if self.kind == "ns":  # restrict to zero second derivatives at the boundary knots
            null_space = np.linalg.qr(spline([0, 1], 2).T, "complete").Q[:, 2:]
            spline = BSpline(padded, coefficients @ null_space, self.degree)
        elif self.kind == "cr":  # cardinal splines: 1 at one knot, and 0 at the others
            spline = CubicSpline(unit_knots, np.eye(len(knots))[:, 1:], bc_type="natural")

        # The pieces start at every knot. One more, at the first knot, extrapolates to the left.
        orders, starts = range(self.degree + 1), np.append(0, unit_knots)
        taylor = np.stack([spline(starts, n) / (factorial(n) * width**n) for n in orders], axis=1)
        if self.kind != "bs":  # a natural spline is linear beyond its boundary knots
            taylor[[0, -1], 2:] = 0
        return PiecewisePolynomial(np.append(knots[0], knots), taylor)


def _compute_quantiles(
    values: np.ndarray, counts: np.ndarray | None, fractions: np.ndarray
) -> np.ndarray:
    """Return R's default (type 7) quantiles of `values`, each repeated `counts` times."""
    if not len(values):
        return np.full(len(fractions), np.nan)
    if counts is None:
        return np.quantile(values, fractions)
    order = np.argsort(values)
    ends = np.cumsum(counts[order])
    ranks = fractions * (ends[-1] - 1)
    below, above = values[order][ends.searchsorted([np.floor(ranks), np.ceil(ranks)], "right")]
    return below + (ranks % 1) * (above - below)
