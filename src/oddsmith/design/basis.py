"""Bases: maps from a row's values to `width` columns of the design matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Protocol, Self

import numpy as np
from scipy.sparse import csr_array

from oddsmith.model.axes import (
    Axis,
    BinAxis,
    KnotAxis,
    LevelAxis,
    SeasonAxis,
    TokenAxis,
)
from oddsmith.model.lookup import add_lookup, interpolate, remove_collinear_knots
from oddsmith.schema import Frame


class Basis(Protocol):
    """What a `Design` needs of a basis."""

    @property
    def width(self) -> int: ...

    @property
    def is_sparse(self) -> bool: ...

    def encode(self, frame: Frame, out: np.ndarray) -> np.ndarray | csr_array | None:
        """Encode the rows of `frame`.

        A dense basis fills `out`, a zeroed array of (width, rows). A sparse one returns a CSR
        array or, if it is one-hot, the index of each row's 1, with -1 for a row of zeros.
        """


@dataclass(frozen=True, eq=False)
class LinearBasis:
    """A standardised number or date. A missing value stays NaN."""

    column: str
    center: float = 0.0
    scale: float = 1.0

    width: ClassVar = 1
    is_sparse: ClassVar = False

    def encode(self, frame: Frame, out: np.ndarray) -> None:
        np.subtract(frame[self.column].values, self.center, out=out[0])
        out *= 1 / self.scale


@dataclass(frozen=True, eq=False)
class TableBasis:
    """Dense functions of one or two columns, given by their values at the slots of the axes.

    Given `frequencies`, the training rows in each slot, the fitted effect is centred on its mean.
    """

    axes: list[Axis]
    table: np.ndarray  # (slots[, slots], width), C-contiguous
    frequencies: np.ndarray | None = None

    is_sparse: ClassVar = False

    @property
    def width(self) -> int:
        return int(self.table.shape[-1])

    def encode(self, frame: Frame, out: np.ndarray) -> None:
        add_lookup(self.axes, self.table, frame, out)

    def select(self, kept: np.ndarray) -> Self:
        """Return the basis of the functions in the mask `kept`, on as few knots as they need."""
        table, axis = self.table.compress(kept, axis=-1), self.axes[0]
        if len(self.axes) == 1 and isinstance(axis, KnotAxis) and self.frequencies is None:
            axis, slots = remove_collinear_knots(axis, table)
            return replace(self, axes=[axis], table=table[slots])
        return replace(self, table=table)

    def tabulate(self, coef: np.ndarray) -> np.ndarray:
        """Return the effect of `coef` (width, outputs) at each slot."""
        return np.asarray(self.table @ coef)


@dataclass(frozen=True, eq=False)
class IndicatorBasis:
    """A one-hot encoding. `frequencies` is as in `TableBasis`."""

    axis: LevelAxis | SeasonAxis | BinAxis
    indices: np.ndarray  # each slot's column, or -1 for a slot that is encoded as zeros
    frequencies: np.ndarray | None = None

    is_sparse: ClassVar = True

    @classmethod
    def from_levels(cls, column: str, keys: Sequence[str]) -> Self:
        """Encode these levels in order, and other levels and missing values as zeros."""
        indices = np.array([*range(len(keys)), -1, -1], np.int32)
        return cls(LevelAxis(column, [[key] for key in keys]), indices)

    @property
    def axes(self) -> list[Axis]:
        return [self.axis]

    @property
    def width(self) -> int:
        return int(self.indices.max()) + 1

    def encode(self, frame: Frame, out: np.ndarray) -> np.ndarray:
        return np.take(self.indices, self.axis.find_slots(frame[self.axis.column]))

    def select(self, kept: np.ndarray) -> Self:
        new_indices = np.append(np.where(kept, kept.cumsum() - 1, -1), -1).astype(np.int32)
        return replace(self, indices=new_indices[self.indices])

    def tabulate(self, coef: np.ndarray) -> np.ndarray:
        return np.pad(coef, ((0, 1), (0, 0))).take(self.indices, axis=0)


@dataclass(frozen=True, eq=False)
class TokenBasis:
    """A bag of words."""

    axis: TokenAxis

    is_sparse: ClassVar = True
    frequencies: ClassVar = None

    @property
    def axes(self) -> list[Axis]:
        return [self.axis]

    @property
    def width(self) -> int:
        return len(self.axis.tokens)

    def encode(self, frame: Frame, out: np.ndarray) -> csr_array:
        return self.axis.vocabulary.transform(frame[self.axis.column].values)

    def tabulate(self, coef: np.ndarray) -> np.ndarray:
        # Rounding halves the size of a model file, which may hold a million of these effects.
        return np.pad(coef.round(7), ((0, 1), (0, 0)))


def multiply_bases(
    first: TableBasis, second: TableBasis, kept: np.ndarray | None = None
) -> TableBasis:
    """Return the tensor product of two bases, or the part in the mask `kept` (width, width)."""
    rows, columns = np.nonzero(np.ones((first.width, second.width)) if kept is None else kept)
    table = first.table[:, None, rows] * second.table[None, :, columns]
    return TableBasis([*first.axes, *second.axes], np.ascontiguousarray(table))


def concatenate_bases(first: TableBasis, second: TableBasis, origin: float) -> TableBasis:
    """Join two bases of one numeric column, on the union of their knots and zero at `origin`.

    Only `first` encodes a missing value.
    """
    axes = [axis for axis in (*first.axes, *second.axes) if isinstance(axis, KnotAxis)]
    knots, tables = np.union1d(axes[0].knots, axes[1].knots), []
    for axis, basis in zip(axes, (first, second), strict=True):
        *at_knots, at_origin = interpolate(axis, basis.table, np.append(knots, origin))
        tables.append(np.vstack([at_knots - at_origin, basis.table[-1]]))
    tables[1][-1] = 0
    return TableBasis([KnotAxis(axes[0].column, knots)], np.hstack(tables))
