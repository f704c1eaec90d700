"""A generalised additive model: an intercept plus a lookup table for each term."""

from collections.abc import Iterable
from functools import cached_property

import msgspec
import numpy as np

from oddsmith.model.axes import Axis, KnotAxis, TokenAxis
from oddsmith.model.column_schema import ColumnSchema
from oddsmith.model.lookup import add_lookup
from oddsmith.model.reference import Reference
from oddsmith.schema import ColumnKind, Frame
from oddsmith.solver import compute_probabilities

_AXIS_TAGS_BY_KIND = {
    "number": ("knots", "bins"),
    "date": ("knots", "bins", "season"),
    "category": ("levels",),
    "text": ("tokens",),
}


class BinStatistics(msgspec.Struct, eq=False):
    """The training rows in each slot of a binned term."""

    row_counts: np.ndarray  # (slots,)
    class_weights: np.ndarray  # (slots, classes)


class Term(msgspec.Struct, eq=False, omit_defaults=True):
    """A main effect (one axis) or a pairwise interaction (two axes), in log-odds."""

    axes: list[Axis]
    effects: np.ndarray  # (slots[, slots], outputs)
    importance: float  # the standard deviation of the effect over the training rows
    standard_errors: np.ndarray | None = None  # of `effects`
    statistics: BinStatistics | None = None

    def __post_init__(self) -> None:
        shape = (*(axis.slot_count for axis in self.axes), *self.effects.shape[-1:])
        tables = [table for table in (self.effects, self.standard_errors) if table is not None]
        if len(self.axes) not in (1, 2) or any(table.shape != shape for table in tables):
            raise ValueError(f"the table of term {self.name!r} does not match its axes")

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(axis.column for axis in self.axes)

    @property
    def is_discrete(self) -> bool:
        """True for a main effect in which each row has the effect of exactly one slot."""
        return len(self.axes) == 1 and not isinstance(self.axes[0], KnotAxis | TokenAxis)

    @property
    def name(self) -> str:
        return " & ".join(self.columns)


class AdditiveModel(msgspec.Struct, dict=True, eq=False):
    """Two classes have one output, the log-odds of class code 1. More have one output each.

    The intercept is the logit of the typical row, which has each number and date at its median,
    and the mean effect of each other column.
    """

    columns: list[ColumnSchema]
    terms: list[Term]
    intercept: np.ndarray  # (outputs,)
    reference: Reference | None = None  # for monitoring; a version 1 model has none

    def __post_init__(self) -> None:
        shapes = {term.effects.shape[-1:] for term in self.terms}
        if self.intercept.ndim != 1 or shapes - {self.intercept.shape}:
            raise ValueError("the terms and the intercept differ in their number of outputs")
        kinds = self.kinds
        for axis in (axis for term in self.terms for axis in term.axes):
            if axis.__struct_config__.tag not in _AXIS_TAGS_BY_KIND.get(
                kinds.get(axis.column, ""), ()
            ):
                raise ValueError(f"a term does not match the schema of column {axis.column!r}")

    @property
    def kinds(self) -> dict[str, ColumnKind]:
        return {column.name: column.kind for column in self.columns}

    @cached_property
    def schemas(self) -> dict[str, ColumnSchema]:
        return {column.name: column for column in self.columns}

    @cached_property
    def terms_by_columns(self) -> dict[tuple[str, ...], list[Term]]:
        """The terms that sum to each contribution: the columns' in order, then the pairs'."""
        grouped: dict[tuple[str, ...], list[Term]] = {(name,): [] for name in self.schemas}
        for term in self.terms:
            grouped.setdefault(term.columns, []).append(term)
        return grouped

    @property
    def contribution_columns(self) -> list[tuple[str, ...]]:
        return list(self.terms_by_columns)

    @property
    def pairs(self) -> list[tuple[str, ...]]:
        return self.contribution_columns[len(self.columns) :]

    @property
    def contribution_names(self) -> list[str]:
        """Unique names: the columns, then `a & b` for each pair."""
        names = dict.fromkeys(self.schemas)
        for name in map(" & ".join, self.pairs):
            while name in names:
                name += " (pair)"
            names[name] = None
        return list(names)

    def compute_logits(self, frame: Frame) -> np.ndarray:
        """Return the intercept plus every term's effect, as an array of (rows, outputs)."""
        logits = np.repeat(self.intercept[:, None], len(frame), axis=1)
        add_effects(self.terms, frame, logits)
        return np.ascontiguousarray(logits.T)

    def compute_probabilities(self, frame: Frame) -> np.ndarray:
        """Return an array of (rows, classes)."""
        return compute_probabilities(self.compute_logits(frame))

    def compute_contributions(self, frame: Frame) -> np.ndarray:
        """Return (rows, contributions, outputs), which sum with the intercept to the logits."""
        contributions = np.zeros((len(self.terms_by_columns), len(self.intercept), len(frame)))
        for terms, out in zip(self.terms_by_columns.values(), contributions, strict=True):
            add_effects(terms, frame, out)
        return contributions.transpose(2, 0, 1)


def add_effects(terms: Iterable[Term], frame: Frame, out: np.ndarray) -> None:
    """Add the terms' effects on each row to `out` (outputs, rows).

    Logits and contributions both come from here, for main effects and pairs alike.
    """
    for term in terms:
        add_lookup(term.axes, term.effects, frame, out)
