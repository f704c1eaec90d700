"""An unpenalized design with named coefficients.

Numbers are standardized in the matrix, so that a timestamp loses no accuracy.
`RegressionDesign.build_contrasts` maps the fitted parameters back to the columns' own units.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np

from oddsmith.blocks import Matrix
from oddsmith.design import Design, TermSpec
from oddsmith.design.formula import Factor, FormulaTerm, get_variables
from oddsmith.design.formula_bases import ProductBasis
from oddsmith.schema import Frame


@dataclass(frozen=True, eq=False)
class RegressionTerm:
    """A term whose matrix columns are `(value - center) / scale`."""

    factors: FormulaTerm
    basis: ProductBasis
    factor_labels: list[list[str]]  # the names of each factor's basis functions
    center: float
    scale: float

    @property
    def name(self) -> str:
        return ":".join(factor.name for factor in self.factors)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for factor in self.factors for name in factor.columns))

    @cached_property
    def variables(self) -> frozenset[Factor]:
        return get_variables(self.factors)

    @property
    def coefficient_names(self) -> list[str]:
        names = [":".join(reversed(each)) for each in product(*reversed(self.factor_labels))]
        return names if self.basis.kept is None else [names[index] for index in self.basis.kept]


@dataclass(frozen=True, eq=False)
class RegressionDesign:
    terms: list[RegressionTerm]
    levels: dict[str, dict[str, str]]  # each category's {key: label}, with its baseline first
    ranges: dict[str, tuple[float, float]]  # of each number or date
    medians: dict[str, float]  # of a sample

    @cached_property
    def design(self) -> Design:
        return Design([TermSpec(term.basis) for term in self.terms])

    @cached_property
    def columns(self) -> list[str]:
        """The table's columns that the terms use."""
        return list(dict.fromkeys(name for term in self.terms for name in term.columns))

    @cached_property
    def term_columns(self) -> dict[RegressionTerm, list[int]]:
        """The matrix columns of each term."""
        spans = zip(self.terms, self.design.slices, strict=True)
        return {term: list(range(span.start, span.stop)) for term, span in spans}

    @property
    def column_indices(self) -> list[int]:
        """The matrix column of each of `coefficient_names`."""
        return [index for indices in self.term_columns.values() for index in indices]

    @property
    def coefficient_names(self) -> list[str]:
        return [name for term in self.terms for name in term.coefficient_names]

    @property
    def baselines(self) -> dict[str, str]:
        categories = (name for name in self.columns if name in self.levels)
        return {name: next(iter(self.levels[name].values())) for name in categories}

    def find_relatives(self, term: RegressionTerm) -> frozenset[RegressionTerm]:
        """Return the interactions that contain `term`."""
        return frozenset(other for other in self._interactions if term.variables < other.variables)

    @cached_property
    def _interactions(self) -> list[RegressionTerm]:
        return [term for term in self.terms if len(term.factors) > 1]

    def encode(self, frame: Frame) -> Matrix:
        return self.design.encode(frame)

    def select_terms(self, terms: Iterable[RegressionTerm]) -> Self:
        return replace(self, terms=list(terms))

    def drop_columns(self, dropped: Collection[int]) -> Self:
        """Remove these matrix columns, and any term that is left with none."""
        terms = (
            replace(term, basis=term.basis.select(np.array([i not in dropped for i in indices])))
            for term, indices in self.term_columns.items()
        )
        return self.select_terms(term for term in terms if term.basis.width)

    def build_contrasts(self) -> np.ndarray:
        """Return the matrix that maps one class's parameters to its intercept and coefficients."""
        widths = [term.basis.width for term in self.terms]
        centers = np.repeat([term.center for term in self.terms], widths)
        scales = np.repeat([term.scale for term in self.terms], widths)
        contrasts, indices = np.zeros((len(scales) + 1,) * 2), self.column_indices
        contrasts[0, -1], contrasts[0, indices] = 1, -centers / scales
        contrasts[range(1, len(contrasts)), indices] = 1 / scales
        return contrasts
