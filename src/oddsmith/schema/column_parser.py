"""Conversion of unparsed cells to typed columns."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.errors import InputError, Parameter
from oddsmith.schema import arrow_utils, date_parsing, number_parsing
from oddsmith.schema.arrow_utils import STRING, Cells
from oddsmith.schema.columns import (
    MAX_FAILURE_EXAMPLES,
    CategoricalColumn,
    Column,
    DateColumn,
    NumericColumn,
    RawColumn,
    TextColumn,
)
from oddsmith.schema.normalization import (
    BOOLEAN_TOKENS,
    DASHES,
    NA_VALUES,
    PLACEHOLDERS,
    format_cell,
    normalize_level,
)
from oddsmith.schema.options import MAX_CELL_BYTES, ColumnFormat, ColumnKind, make_cell_size_error
from oddsmith.schema.quantity_parsing import (
    MAGNITUDE_SUFFIXES,
    normalize_unit,
    parse_duration,
    split_quantity,
)

_MAX_NA_LENGTH = 12
_MAX_EXAMPLE_LENGTH = 40


@dataclass(slots=True)
class ColumnParser:
    """Parses any subset of a column's cells. Each value depends only on its cell."""

    name: str
    kind: ColumnKind
    format: ColumnFormat
    missing_keys: tuple[str, ...] = ()  # level keys that are missing, besides `NA_VALUES`
    percent_scale: float = 1.0  # multiplies numbers with a percent sign
    plain_scale: float = 1.0  # multiplies the other numbers
    has_mixed_types: bool = False  # if so, raw cells are converted to strings

    def __call__(self, cells: Cells) -> Column:
        match self.kind:
            case "number":
                return self.parse_numbers(cells)
            case "date":
                return self.parse_dates(cells)
            case "text":
                return self._parse_texts(cells)
            case "raw":
                return RawColumn(arrow_utils.to_strings(cells) if self.has_mixed_types else cells)
        return self._parse_levels(cells)

    def parse_numbers(self, cells: Cells) -> NumericColumn:
        bulk = None if isinstance(cells, list) else self._parse_numbers_in_bulk(cells)
        values, failures = self._parse_remaining(cells, bulk, self._parse_number)
        if self.missing_keys:
            values = np.where(np.isin(values, self.get_missing_numbers()), np.nan, values)
        if self.percent_scale != 1 or self.plain_scale != 1:
            scales = np.where(find_percent_signs(cells), self.percent_scale, self.plain_scale)
            values = values * scales
        return NumericColumn(values, *failures)

    def parse_dates(self, cells: Cells) -> DateColumn:
        order = self.format.date_order or "dmy"
        pivot_year = self.format.pivot_year or date_parsing.DEFAULT_PIVOT_YEAR

        def parse_cell(cell: object) -> float:
            return date_parsing.parse_date(cell, order, pivot_year)

        bulk = None
        if not isinstance(cells, list):
            if cells.type == STRING:
                bulk = date_parsing.parse_dates(cells, order, pivot_year)
            elif pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
                bulk = date_parsing.convert_timestamps(cells)
        days, failures = self._parse_remaining(cells, bulk, parse_cell)
        if self.missing_keys:
            days = np.where(np.isin(days, list(map(parse_cell, self.missing_keys))), np.nan, days)
        return DateColumn(days, *failures)

    def get_missing_numbers(self) -> list[float]:
        """Return the numeric missing-value codes, each also as a float32 column stores it."""
        codes = [number_parsing.parse_number(key, ".") for key in self.missing_keys]
        codes = [code for code in codes if code == code]
        with np.errstate(over="ignore"):
            rounded = [float(np.float32(c)) for c in codes if float(str(np.float32(c))) == c]
        return list(dict.fromkeys(codes + rounded))

    def _parse_numbers_in_bulk(self, cells: pa.Array) -> np.ndarray | None:
        if pa.types.is_decimal(cells.type):  # a direct cast is not correctly rounded
            return arrow_utils.to_numpy(cells.cast(STRING), np.float64, np.nan)
        if arrow_utils.is_numeric(cells.type) or pa.types.is_boolean(cells.type):
            return arrow_utils.to_numpy(cells, np.float64, np.nan)
        if cells.type != STRING:
            return None
        decimal, values = self.format.decimal or ".", None
        if not self.format.unit:
            values = number_parsing.cast_unformatted(cells, decimal)
        if values is None:
            values = number_parsing.parse_by_shape(cells, decimal, self._normalize_numeral)
        return values

    def _normalize_numeral(self, text: str) -> str | None:
        """Return the numeral of a number that is in the column's unit, or else None."""
        quantity = split_quantity(text)
        # Zero is the same at every magnitude.
        if quantity is None or not (self._accepts_unit(quantity.unit) or text.strip("$ ") == "0"):
            return None
        return number_parsing.normalize_numeral(quantity.numeral, self.format.decimal or ".")

    def _accepts_unit(self, unit: str) -> bool:
        if not unit:
            return self.format.unit not in MAGNITUDE_SUFFIXES
        return normalize_unit(unit) == normalize_unit(self.format.unit or "")

    def _parse_number(self, cell: object) -> float:
        if type(cell) is float and math.isfinite(cell):
            return cell
        if not isinstance(cell, str):
            value = number_parsing.parse_number(cell, ".")
        elif numeral := self._normalize_numeral(cell):
            value = number_parsing.parse_number(float(numeral), ".")
        else:
            self._validate_unit(cell)
            value = math.nan
        if value == value:
            return value
        if self.format.duration_unit or isinstance(cell, timedelta):
            return parse_duration(cell, self.format.duration_unit or "days")
        if self.format.boolean_tokens:
            return BOOLEAN_TOKENS.get(normalize_level(cell), math.nan)
        return value

    def _validate_unit(self, cell: str) -> None:
        quantity = split_quantity(cell) if self.format.unit else None
        if (
            not quantity
            or self._accepts_unit(quantity.unit)
            or normalize_level(cell) in self.missing_keys
        ):
            return
        raise InputError(
            t"Column {self.name!r} is in {self.format.unit!r}, but has the value {cell.strip()!r}. "
            t"Convert the column to one unit, or declare that value in {Parameter('missing')}."
        )

    def _parse_remaining(
        self, cells: Cells, bulk: np.ndarray | None, parse_cell: Callable[[object], float]
    ) -> tuple[np.ndarray, tuple[int, tuple[str, ...]]]:
        """Parse each distinct cell that is not finite in `bulk`.

        Return the values, and the count and examples of the cells that failed to parse.
        """
        if isinstance(cells, list):
            parsed = list(map(parse_cell, cells))
            values = np.array(parsed, np.float64)
            if not math.isnan(sum(parsed)):
                return values, (0, ())
            return values, self._count_failures(cells, parsed, [1] * len(cells))
        values = np.full(len(cells), np.nan) if bulk is None else bulk
        # In a numeric array, NaN is already a missing value.
        is_typed = bulk is not None and arrow_utils.is_numeric(cells.type)
        indices = np.flatnonzero(np.isinf(values) if is_typed else ~np.isfinite(values))
        if not len(indices):
            return values, (0, ())
        codes, distinct = arrow_utils.factorize_cells(arrow_utils.take_cells(cells, indices))
        parsed = list(map(parse_cell, distinct))
        values = np.require(values, requirements=["W", "O"])
        values[indices] = np.array(parsed, np.float64).take(codes)
        return values, self._count_failures(distinct, parsed, np.bincount(codes).tolist())

    def _count_failures(
        self, cells: list[object], values: list[float], row_counts: list[int]
    ) -> tuple[int, tuple[str, ...]]:
        failures: Counter[str] = Counter()
        for cell, value, row_count in zip(cells, values, row_counts, strict=True):
            if value != value:
                key = normalize_level(cell)
                if key not in PLACEHOLDERS and key not in self.missing_keys:
                    failures[format_cell(cell)[:_MAX_EXAMPLE_LENGTH]] += row_count
        return failures.total(), tuple(failures)[:MAX_FAILURE_EXAMPLES]

    def _get_level_key(self, label: str) -> str | None:
        """Return the key of a raw label's level, or None if the label is a missing value."""
        if len(label) > MAX_CELL_BYTES:
            raise make_cell_size_error(f"Column {self.name!r}")
        key = normalize_level(label)
        if key in self.missing_keys:
            return None
        if key in self.format.exact_levels:
            return label
        if key in NA_VALUES or (key in DASHES and not self.format.has_plus_level):
            return None
        if self.format.boolean_tokens and key in BOOLEAN_TOKENS:
            return self.format.boolean_tokens[BOOLEAN_TOKENS[key]]
        return key

    def _parse_levels(self, cells: Cells) -> CategoricalColumn:
        codes, values = (
            (None, cells) if isinstance(cells, list) else arrow_utils.factorize_cells(cells)
        )
        codes_by_label: dict[str, int] = {}
        keys: list[str] = []
        labels: list[str] = []
        value_codes = []
        for label in map(format_cell, values):
            code = codes_by_label.get(label)
            if code is None:
                key = self._get_level_key(label)
                code = codes_by_label[label] = -1 if key is None else len(keys)
                if key is not None:
                    keys.append(key)
                    labels.append(label)
            value_codes.append(code)
        lookup = np.array(value_codes, np.int32)
        return CategoricalColumn(lookup if codes is None else lookup.take(codes), keys, labels)

    def _parse_texts(self, cells: Cells) -> TextColumn:
        # Longer cells skip normalization, since they cannot be missing values.
        max_na_length = MAX_CELL_BYTES if self.missing_keys else _MAX_NA_LENGTH
        texts = [
            text if max_na_length < len(text) <= MAX_CELL_BYTES or self._get_level_key(text) else ""
            for text in map(format_cell, arrow_utils.to_list(cells))
        ]
        return TextColumn(np.array(texts, object))


def find_percent_signs(cells: Cells) -> np.ndarray:
    """Return a mask of the cells that contain a percent sign."""
    if isinstance(cells, list):
        return np.array([isinstance(cell, str) and "%" in cell for cell in cells], bool)
    if cells.type != STRING:
        return np.zeros(len(cells), bool)
    return arrow_utils.to_numpy(pc.match_substring(cells, "%"), bool)
