"""The bases of a formula's terms, and their derivatives with respect to a column."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from math import prod
from typing import ClassVar, Self

import numpy as np

from oddsmith.design.basis import IndicatorBasis, LinearBasis
from oddsmith.design.expressions import differentiate_expression, evaluate_term
from oddsmith.design.formula import Factor
from oddsmith.design.regression_splines import PiecewisePolynomial
from oddsmith.schema import Frame


@dataclass(frozen=True, eq=False)
class ExpressionBasis:
    """Polynomial functions of an expression: a spline basis, or its standardization."""

    factor: Factor
    functions: PiecewisePolynomial

    is_sparse: ClassVar = False

    @property
    def width(self) -> int:
        return int(self.functions.coefficients.shape[-1])

    def encode(self, frame: Frame, out: np.ndarray) -> None:
        self.functions.evaluate(evaluate_term(self.factor.name, self.factor.expression, frame), out)


type FactorBasis = LinearBasis | ExpressionBasis | IndicatorBasis


@dataclass(frozen=True, eq=False)
class ProductBasis:
    """The row-wise Kronecker product of bases. The first one's index varies fastest, as in R."""

    factors: tuple[FactorBasis, ...]
    kept: np.ndarray | None = None  # indices into the full product, if any column was dropped

    @property
    def width(self) -> int:
        return prod(basis.width for basis in self.factors) if self.kept is None else len(self.kept)

    @property
    def is_sparse(self) -> bool:
        return all(basis.is_sparse for basis in self.factors)

    def select(self, mask: np.ndarray) -> Self:
        indices = np.arange(self.width) if self.kept is None else self.kept
        return self if mask.all() else replace(self, kept=indices[mask])

    def encode(self, frame: Frame, out: np.ndarray) -> np.ndarray | None:
        if len(self.factors) == 1 and self.kept is None:
            return self.factors[0].encode(frame, out)
        if self.is_sparse:
            return self._encode_cells(frame, out)
        out[:] = self._multiply([_encode_dense(basis, frame) for basis in self.factors])
        return None

    def differentiate(self, frame: Frame, column: str) -> np.ndarray:
        """Return the derivative by the product rule: shape (width, row_count)."""
        products = (
            self._multiply(
                [
                    derivative if j == i else _encode_dense(basis, frame)
                    for j, basis in enumerate(self.factors)
                ]
            )
            for i, factor in enumerate(self.factors)
            if (derivative := _differentiate_basis(factor, frame, column)) is not None
        )
        return reduce(np.add, products)

    def factor_out(self, position: int, frame: Frame) -> tuple[np.ndarray, np.ndarray]:
        """Return the product of the factors other than `position`, and a table of indices.

        Entry `[i, j]` is the index of that factor's function `i` times the product's function `j`,
        or -1 if that column was dropped.
        """
        others = (basis for index, basis in enumerate(self.factors) if index != position)
        arrays = [np.ones((1, len(frame))), *(_encode_dense(basis, frame) for basis in others)]
        indices = np.moveaxis(self._indices, position, 0)
        return reduce(_multiply_pair, arrays), indices.reshape(len(indices), -1, order="F")

    @cached_property
    def _indices(self) -> np.ndarray:
        """The index of each combination of the factors' functions, or -1 if it was dropped."""
        shape = [basis.width for basis in self.factors]
        indices = np.full(prod(shape), -1, np.int32)
        indices[slice(None) if self.kept is None else self.kept] = np.arange(self.width)
        return indices.reshape(shape, order="F")

    def _multiply(self, arrays: list[np.ndarray]) -> np.ndarray:
        product = reduce(_multiply_pair, arrays)
        return product if self.kept is None else product[self.kept]

    def _encode_cells(self, frame: Frame, out: np.ndarray) -> np.ndarray:
        """Return each row's cell in the cross-classification, or -1 if it has no column."""
        indices = np.array([basis.encode(frame, out) for basis in self.factors])
        return np.where((indices < 0).any(axis=0), -1, self._indices[*indices])


def _multiply_pair(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (second[:, None] * first).reshape(len(first) * len(second), first.shape[1])


def _encode_dense(basis: FactorBasis, frame: Frame) -> np.ndarray:
    out = np.empty((basis.width, len(frame)))
    if (indices := basis.encode(frame, out)) is not None:
        np.equal(np.arange(basis.width)[:, None], indices, out=out)
    return out


def _differentiate_basis(basis: FactorBasis, frame: Frame, column: str) -> np.ndarray | None:
    """Return None if `basis` does not depend on `column`."""
    match basis:
        case LinearBasis(name, _, scale) if name == column:
            return np.full((1, len(frame)), 1 / scale)
        case ExpressionBasis(factor, functions) if column in factor.columns:
            outer = _encode_dense(ExpressionBasis(factor, functions.differentiate()), frame)
            return outer * differentiate_expression(factor.expression, frame, column)
    return None
