"""A sample of one column's cells, and the statistics from which its type and format follow."""

import re
from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np

from oddsmith.schema import arrow_utils, number_parsing
from oddsmith.schema.arrow_utils import MAX_LIST_LENGTH, Cells
from oddsmith.schema.column_parser import ColumnParser
from oddsmith.schema.normalization import (
    BOOLEAN_TOKENS,
    DASHES,
    NA_VALUES,
    PLACEHOLDERS,
    format_cell,
    normalize_level,
    normalize_text,
)
from oddsmith.schema.options import DEFAULT_FORMAT

MIN_MAJORITY = 0.9

_BOOLEAN_OR_MISSING = BOOLEAN_TOKENS.keys() | PLACEHOLDERS


def is_nearly_all(count: int, total: int) -> bool:
    """Return True if `count` is at least 90% of `total`, or all but one of four or more."""
    return count >= MIN_MAJORITY * total or (count == total - 1 and count >= 3)


class ColumnSample:
    """The cells of `fraction` of a table's rows, except those with a key in `missing_keys`."""

    def __init__(self, cells: Cells, missing_keys: tuple[str, ...], fraction: float = 1.0) -> None:
        if missing_keys:
            cells = [
                c for c in arrow_utils.to_list(cells) if normalize_level(c) not in missing_keys
            ]
        self.cells, self.fraction = cells, fraction
        self._is_numeric = not isinstance(cells, list) and arrow_utils.is_numeric(cells.type)
        self._is_string = not isinstance(cells, list) and cells.type == arrow_utils.STRING

    @cached_property
    def values(self) -> list[Any]:
        return arrow_utils.to_list(self.cells)

    @cached_property
    def texts(self) -> list[str]:
        if self._is_string and not self.cells.null_count:
            return self.values
        return [] if self._is_numeric else [cell for cell in self.values if isinstance(cell, str)]

    @cached_property
    def text_counts(self) -> Counter[str]:
        return Counter(self.texts)

    @cached_property
    def typed_values(self) -> list[Any]:
        """The values that are neither strings nor missing."""
        values = () if self._is_string else self.values
        return [c for c in values if c is not None and not isinstance(c, str) and c == c]

    @cached_property
    def type_counts(self) -> Counter[type]:
        """The types of `typed_values`."""
        if self._is_numeric:
            return Counter({float: len(self.numbers)})
        return Counter(map(type, self.typed_values))

    @cached_property
    def shape_counts(self) -> dict[str, int]:
        """The digit shapes of the non-missing strings, or the strings themselves if few."""
        counts: dict[str, int] = (
            self.text_counts
            if len(self.texts) <= MAX_LIST_LENGTH
            else number_parsing.count_shapes(arrow_utils.select_strings(self.cells))
        )
        return {
            shape: n for shape, n in counts.items() if normalize_text(shape) not in PLACEHOLDERS
        }

    @cached_property
    def numeral_counts(self) -> dict[str, int]:
        """The shapes that are numbers."""
        return {s: count for s, count in self.shape_counts.items() if number_parsing.is_numeral(s)}

    @cached_property
    def formatted_shapes(self) -> list[str]:
        """The other shapes that have a digit, such as those of quantities and times."""
        return [s for s in self.shape_counts.keys() - self.numeral_counts if re.search("[0-9]", s)]

    @cached_property
    def value_count(self) -> int:
        """The number of cells that are not missing."""
        return self.type_counts.total() + sum(self.shape_counts.values())

    @cached_property
    def label_counts(self) -> dict[str, Counter[str]]:
        """Row counts by level key and raw label, including those of missing values."""
        counts: dict[str, Counter[str]] = {}
        for label, count in self._raw_label_counts.items():
            counts.setdefault(normalize_level(label), Counter())[label] = count
        return counts

    @cached_property
    def level_counts(self) -> Counter[str]:
        """Row counts by level key, without missing values."""
        counts: Counter[str] = Counter()
        for label, count in self._raw_label_counts.items():
            if (key := normalize_level(label)) not in NA_VALUES:
                counts[key] += count
        return counts

    @cached_property
    def _raw_label_counts(self) -> Counter[str]:
        if isinstance(self.cells, list):
            return Counter(map(format_cell, self.cells))
        codes, values = arrow_utils.factorize_cells(self.cells)
        counts: Counter[str] = Counter()
        for value, count in zip(values, np.bincount(codes).tolist(), strict=True):
            counts[format_cell(value)] += count
        return counts

    @cached_property
    def numbers(self) -> np.ndarray:
        """The finite values that parse with a decimal point and no unit."""
        values = ColumnParser("", "number", DEFAULT_FORMAT).parse_numbers(self.cells).values
        return values[np.isfinite(values)]

    @cached_property
    def boolean_tokens(self) -> tuple[str, str] | None:
        """The level keys of false and true, if the column has no other values."""
        first_values = arrow_utils.to_list(self.cells[:3])
        if any(normalize_level(cell) not in _BOOLEAN_OR_MISSING for cell in first_values):
            return None
        if self._is_numeric:
            return ("0", "1") if np.isin(self.numbers, (0, 1)).all() else None
        keys = self.level_counts.keys() - DASHES
        # Three tokens, such as f, n and t, are more likely the codes of three levels.
        allowed = BOOLEAN_TOKENS.keys() if len(keys) < 3 else {"no", "yes", "0", "1"}
        if not keys or not keys <= allowed:
            return None
        false_keys, true_keys = (
            [key for key in BOOLEAN_TOKENS if key in keys and BOOLEAN_TOKENS[key] == value]
            for value in (0, 1)
        )
        if false_keys and true_keys:
            return false_keys[0], true_keys[0]
        return next((pair for pair in (("no", "yes"), ("0", "1")) if keys <= set(pair)), None)
