"""A list of terms, and the matrix that it makes of a frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from itertools import groupby
from typing import Any

import numpy as np
from scipy.sparse import csr_array, hstack

from oddsmith.blocks import Matrix
from oddsmith.design.basis import Basis, IndicatorBasis, TableBasis, TokenBasis
from oddsmith.schema import Frame


class PenaltyType(Enum):
    """Groups of one type share a hyperprior."""

    SLOPE = "slope"
    CURVE = "curve"
    LEVEL = "level"
    SEASON = "season"
    WORD = "word"
    RARE = "rare"  # a column that nearly always has one value
    DETAIL = "detail"  # finer than a curve: higher frequencies, steps and special values
    PAIR = "pair"


@dataclass(frozen=True, eq=False)
class PenaltyGroup:
    """Adjacent columns of the matrix that share a penalty and a sign constraint."""

    type: PenaltyType
    width: int
    nonnegative: bool = False


@dataclass(frozen=True, eq=False)
class TermSpec:
    """A term before it is fitted."""

    basis: Basis
    groups: Sequence[PenaltyGroup] = ()  # they partition the basis in order; none if unpenalised

    def select(self, kept: np.ndarray) -> TermSpec:
        """Return the term with only the basis functions in the mask `kept`."""
        if kept.all():
            return self
        assert isinstance(self.basis, TableBasis | IndicatorBasis)
        masks = np.split(kept, np.cumsum([group.width for group in self.groups]))
        groups = [
            replace(group, width=int(mask.sum()))
            for group, mask in zip(self.groups, masks, strict=False)
            if mask.any()
        ]
        return TermSpec(self.basis.select(kept), groups)


class Design:
    """The matrix holds the dense terms, then the sparse ones, with bags of words last.

    Attributes
    ----------
    slices : list of slice
        The matrix columns of each of `terms`.
    groups : list of PenaltyGroup
        In the order of the matrix's columns.
    """

    def __init__(self, terms: Sequence[TermSpec]) -> None:
        self.terms = list(terms)
        stored = sorted(
            terms, key=lambda term: (term.basis.is_sparse, isinstance(term.basis, TokenBasis))
        )
        slices, self.width = {}, 0
        for term in stored:
            slices[term] = slice(self.width, end := self.width + term.basis.width)
            self.width = end
        self.slices = [slices[term] for term in terms]
        self.groups = [group for term in stored for group in term.groups]
        self._dense_width = sum(term.basis.width for term in terms if not term.basis.is_sparse)
        self._stored = [(term.basis, slices[term]) for term in stored if term.basis.width]

    def get_term(self, matrix_column: int) -> TermSpec:
        terms = zip(self.terms, self.slices, strict=True)
        return next(term for term, span in terms if span.start <= matrix_column < span.stop)

    def select(self, kept: np.ndarray) -> Design:
        """Return the design of the matrix columns in the mask `kept`."""
        terms = zip(self.terms, self.slices, strict=True)
        return Design([term.select(kept[span]) for term, span in terms])

    def encode(self, frame: Frame) -> Matrix:
        # Column-major, so that each basis writes contiguous memory.
        dense = np.zeros((self._dense_width, len(frame)))
        encoded: list[tuple[int, Any]] = []
        for basis, span in self._stored:
            result = basis.encode(frame, dense[span])
            if basis.is_sparse:
                encoded.append((basis.width, result))
        sparse: list[Any] = []
        for is_one_hot, run in groupby(encoded, lambda each: isinstance(each[1], np.ndarray)):
            widths, results = zip(*run, strict=True)
            sparse += [_stack_one_hot(widths, results)] if is_one_hot else results
        return Matrix(dense.T, *([hstack(sparse, format="csr")] if len(sparse) > 1 else sparse))


def _stack_one_hot(widths: Sequence[int], encodings: Sequence[np.ndarray]) -> csr_array:
    """Join one-hot encodings, each given as the index of every row's 1, or as -1."""
    row_count, offsets = len(encodings[0]), np.cumsum([0, *widths], dtype=np.int32)
    indices = np.empty((row_count, len(encodings)), np.int32)
    for column, encoding, offset in zip(indices.T, encodings, offsets, strict=False):
        np.add(encoding, offset, out=column, casting="unsafe")
    indptr = np.arange(0, indices.size + 1, len(encodings), dtype=np.int32)
    if any(encoding.min(initial=0) < 0 for encoding in encodings):
        is_stored = indices >= offsets[:-1]
        indices, indptr[1:] = indices[is_stored], is_stored.sum(axis=1).cumsum()
    return csr_array((np.ones(indices.size), indices.ravel(), indptr), (row_count, offsets[-1]))
