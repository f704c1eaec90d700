"""Lookup tables as CASE expressions over parsed inputs."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from oddsmith.export.sql.dialects import Dialect
from oddsmith.export.sql.inputs import InputColumn
from oddsmith.export.sql.select import SelectChain
from oddsmith.export.sql.syntax import (
    Lines,
    build_case,
    build_membership_branch,
    indent_lines,
    wrap_lines,
)
from oddsmith.model import Axis, BinAxis, KnotAxis, LevelAxis, SeasonAxis, Term
from oddsmith.model.axes import TIME_TOLERANCE_SECONDS

_FIELDS_BY_PERIOD = {
    "month": ("MONTH", range(1, 13)),
    "weekday": ("DOW", [*range(1, 7), 0]),
    "hour": ("HOUR", range(24)),
}


class TermExpressions:
    """Builds the terms' effects. Those of pairs need a stage that locates each row on each axis."""

    def __init__(self, columns: dict[str, InputColumn], chain: SelectChain) -> None:
        self.columns, self.chain = columns, chain
        self._position_aliases: dict[tuple[str, ...], str] = {}

    def build_effect(self, term: Term, output: int) -> Lines:
        table = term.effects[..., output]
        if len(term.axes) == 1:
            return _build_lookup(term.axes[0], self.columns[term.columns[0]], table)
        slots, fractions = [], []
        for axis in term.axes:
            column, indices = self.columns[axis.column], list(map(str, range(axis.slot_count)))
            slots.append(self._name_position("slot", build_slot_case(axis, column, indices)))
            fractions.append(
                self._name_position("fraction", _build_fraction(axis, column))
                if isinstance(axis, KnotAxis)
                else None
            )
        return _build_bilinear(table, slots, fractions, self.chain.dialect)

    def add_position_stage(self) -> None:
        """Add the stage that the effects built so far refer to, if any is of a pair."""
        if positions := {alias: list(lines) for lines, alias in self._position_aliases.items()}:
            inputs = (column.identifier for column in self.columns.values())
            self.chain.add_stage("positions", positions, inputs)

    def _name_position(self, prefix: str, expression: Lines) -> str:
        if (key := tuple(expression)) not in self._position_aliases:
            self._position_aliases[key] = self.chain.create_alias(prefix)
        return self._position_aliases[key]


def _build_lookup(axis: Axis, column: InputColumn, values: np.ndarray) -> Lines:
    """Return the entry of `values`, which has one for each slot, at the column's value."""
    if isinstance(axis, KnotAxis):
        return _build_interpolation(axis, column, values)
    return build_slot_case(axis, column, list(map(column.dialect.format_double, values)))


def build_slot_case(axis: Axis, column: InputColumn, results: Sequence[str]) -> Lines:
    """Return the entry of `results` for the slot of the column's value, without interpolation."""
    name, dialect = column.identifier, column.dialect
    if isinstance(axis, LevelAxis):
        default, literals_by_result = results[-2], defaultdict(list)
        for literal, slot in column.find_literal_slots(axis).items():
            literals_by_result[results[slot]].append(literal)
        literals_by_result.pop(default, None)
        branches = [
            line
            for result, literals in literals_by_result.items()
            for line in build_membership_branch(name, literals, result)
        ]
        return build_case([*branches, f"ELSE {default}"]) if branches else [default]
    if isinstance(axis, SeasonAxis):
        field, values = _FIELDS_BY_PERIOD[axis.period]
        subject = dialect.extract_field(field, f"FLOOR({name} * 86400 + {TIME_TOLERANCE_SECONDS})")
        branches = list(map("WHEN {} THEN {}".format, values, results[:-1], strict=True))
        return build_case([*branches, f"ELSE {results[-1]}"], subject)
    if isinstance(axis, BinAxis):
        return _build_interval_case(column, axis.edges, results)
    assert isinstance(axis, KnotAxis)
    return _build_interval_case(column, axis.knots[1:], results)


def _build_fraction(axis: KnotAxis, column: InputColumn) -> Lines:
    """Return the value's fraction of the way from the knot of its slot to the next knot."""
    zero = column.dialect.format_double(0)
    segments = [
        _format_segment(column, axis.knots[i : i + 2], np.arange(2))
        for i in range(len(axis.knots) - 1)
    ]
    return _build_interval_case(column, axis.knots, [zero, *segments, zero, zero])


def _build_bilinear(
    grid: np.ndarray, slots: Sequence[str], fractions: Sequence[str | None], dialect: Dialect
) -> Lines:
    """Interpolate `grid`, given each axis's slot and, for a knot axis, its fraction."""
    u, v = fractions
    u_slopes = np.diff(grid, axis=0, append=grid[-1:])
    v_slopes, cross_slopes = (
        np.diff(each, axis=1, append=each[:, -1:]) for each in (grid, u_slopes)
    )
    products = [(u_slopes, u), (v_slopes, v), (cross_slopes, u and v and f"{u} * {v}")]
    if dialect.array_delimiters:  # DuckDB takes half a second to plan a CASE of 17 x 17 cells
        lines = _build_array_lookup(grid, slots, dialect)
        for slopes, factor in products:
            if factor:
                lines += wrap_lines(f"+ {factor} * ", _build_array_lookup(slopes, slots, dialect))
        return wrap_lines("(", lines, ")")

    def format_cell(row: int, column: int) -> str:
        addends = [
            f"{dialect.format_addend(slopes[row, column])} * {factor}"
            for slopes, factor in products
            if factor and slopes[row, column]
        ]
        return " ".join([dialect.format_double(grid[row, column]), *addends])

    branches = []
    for row in range(len(grid)):
        cells = [f"WHEN {each} THEN {format_cell(row, each)}" for each in range(grid.shape[1])]
        branches += wrap_lines(f"WHEN {row} THEN ", build_case(cells, slots[1]))
    return build_case(branches, slots[0])


def _build_array_lookup(grid: np.ndarray, slots: Sequence[str], dialect: Dialect) -> Lines:
    """Return the entry of `grid` at `slots`, from a row-major array literal."""
    opening, closing = dialect.array_delimiters[0], dialect.array_delimiters[1]
    rows = ",\n".join(", ".join(map(repr, row)) for row in grid.tolist()).splitlines()
    index = f"{slots[0]} * {grid.shape[1]} + {slots[1]} + 1"
    return [f"('{opening}", *indent_lines(rows), f"{closing}'::{dialect.double_type}[])[{index}]"]


def _build_interpolation(axis: KnotAxis, column: InputColumn, values: np.ndarray) -> Lines:
    knots, format_double = axis.knots, column.dialect.format_double
    segments = [
        _format_segment(column, knots[i : i + 2], values[i : i + 2]) for i in range(len(knots) - 1)
    ]
    first, last, missing = map(format_double, values[[0, -2, -1]])
    if axis.extrapolate and segments:
        return _build_interval_case(column, knots[1:-1], [*segments, missing])
    return _build_interval_case(column, knots, [first, *segments, last, missing])


def _format_segment(column: InputColumn, knots: np.ndarray, values: np.ndarray) -> str:
    """Return the line through two points."""
    dialect, slope = column.dialect, (values[1] - values[0]) / (knots[1] - knots[0])
    # Measured from a knot at 0, a tiny value would underflow, which is an error in PostgreSQL.
    anchor = 0 if knots[0] else 1
    distance = f"({column.identifier} {dialect.format_addend(-knots[anchor])})"
    return f"{dialect.format_double(values[anchor])} {dialect.format_addend(slope)} * {distance}"


def _build_interval_case(column: InputColumn, edges: np.ndarray, results: Sequence[str]) -> Lines:
    """`results` starts with one for each interval that `edges` define, and ends with NULL's."""
    name, format_double = column.identifier, column.dialect.format_double
    pairs = zip(edges, results, strict=False)
    branches = [f"WHEN {name} < {format_double(edge)} THEN {result}" for edge, result in pairs]
    null_branch = f"WHEN {name} IS NULL THEN {results[-1]}"
    return build_case([null_branch, *branches, f"ELSE {results[len(edges)]}"])
