"""SQL that parses an input column as `predict` does, or aborts the query."""

from functools import cached_property
from typing import Any

import numpy as np

from oddsmith.errors import InputError
from oddsmith.export.sql.dialects import Dialect
from oddsmith.export.sql.levels import LevelNormalizer
from oddsmith.export.sql.syntax import Lines, build_case, wrap_lines
from oddsmith.model import CategoricalSchema, ColumnSchema, LevelAxis
from oddsmith.schema import BOOLEAN_TOKENS, ReadOptions, normalize_level
from oddsmith.schema.column_names import normalize_name
from oddsmith.schema.column_parser import ColumnParser
from oddsmith.schema.normalization import DASHES, NA_VALUES
from oddsmith.schema.options import ColumnFormat, TrainingFormat
from oddsmith.schema.quantity_parsing import MAGNITUDE_SUFFIXES

MAX_MAGNITUDE = 1e150  # extrapolated values are clipped here, so that no product overflows
_BOOLEAN_WORDS = ["true", "false", "yes", "no", "y", "n"]
_OFFSET_PATTERNS = ("[+-]99", "[+-]9999", "[+-]99:99", "[+-]99:99:99")


class InputColumn:
    """One input of the query, which is read in two stages. Both name it `identifier`."""

    def __init__(self, schema: ColumnSchema, options: ReadOptions, dialect: Dialect) -> None:
        self.schema, self.dialect = schema, dialect
        self.identifier = dialect.quote_identifier(schema.name)
        formats = (options.training_format or TrainingFormat()).column_formats
        self._format = formats.get(schema.name, ColumnFormat())
        self._missing_codes = [
            code.strip()
            for name, codes in options.missing.items()
            if normalize_name(name) == normalize_name(schema.name)
            for code in codes
        ]
        missing_keys = tuple(map(normalize_level, self._missing_codes))
        self._parser: Any = ColumnParser(schema.name, schema.kind, self._format, missing_keys)
        if self._format.unit in MAGNITUDE_SUFFIXES:
            raise InputError(
                f"This model cannot be written as SQL: column {schema.name!r} was read in units "
                f"of {self._format.unit!r}, which a numeric column in a database does not show. "
                "Convert the column to plain numbers, and fit again."
            )

    def build_reader(self, source: str) -> Lines:
        """Return the first stage: a finite number or NULL, or the text of a date or a level."""
        if self.schema.kind == "number":
            return [self._build_number_reader(source)]
        if self.schema.kind == "date":
            return [self.dialect.read_date_text(source)]
        return self._normalizer.build_text(source)

    def build_parser(self, extrapolate: bool) -> Lines:
        """Return the second stage: a number, days since 1970, or a level's normalised label."""
        sql, lines = self.dialect, [self.identifier]
        if self.schema.kind == "category":
            return self._normalizer.build_key(self.identifier)
        if self.schema.kind == "date":
            parser: Any = ColumnParser(self.schema.name, "date", self._format)
            lines, codes = self._build_date_parser(), parser(self._missing_codes).days
        else:
            codes = np.array(self._parser.get_missing_numbers())
        for code in codes[np.isfinite(codes)]:
            lines = wrap_lines("NULLIF(", lines, f", {sql.format_double(code)})")
        if extrapolate and self.schema.kind == "number":
            clipped = sql.build_clip(self.identifier, MAX_MAGNITUDE)
            return [f"CASE WHEN {lines[0]} IS NOT NULL THEN {clipped} END"]
        return lines

    def find_literal_slots(self, axis: LevelAxis) -> dict[str, int]:
        """Return the slot of each string that the parser can yield for a known label."""
        literals, column = self._known_levels
        return dict(zip(literals, axis.find_slots(column).tolist(), strict=True))

    @property
    def _training_labels(self) -> list[str]:
        """In descending order of their levels' counts."""
        assert isinstance(self.schema, CategoricalSchema)
        return [label for labels in self.schema.levels.values() for label in labels]

    @cached_property
    def _labels(self) -> list[str]:
        labels = self._training_labels
        if self._format.boolean_tokens:
            labels += filter(str.isascii, BOOLEAN_TOKENS)
        labels += self._missing_codes
        return list(dict.fromkeys([*labels, *map(normalize_level, labels)]))

    @cached_property
    def _normalizer(self) -> LevelNormalizer:
        return LevelNormalizer(
            self._labels, self._training_labels, self._format.exact_levels, self.dialect
        )

    @cached_property
    def _known_levels(self) -> tuple[list[str], Any]:
        # Training labels come last, so that they prevail where the query merges two labels.
        labels = [*_BOOLEAN_WORDS, *sorted(NA_VALUES | DASHES), *reversed(self._labels)]
        literals = map(self.dialect.quote_string, map(self._normalizer.normalize, labels))
        return list(literals), self._parser(labels)

    def _build_number_reader(self, source: str) -> str:
        sql, boolean_branches = self.dialect, ""
        if self._format.boolean_tokens:  # 0 and 1 in training, but perhaps a boolean here
            labels = list(dict.fromkeys([*_BOOLEAN_WORDS, *BOOLEAN_TOKENS]))
            source = f"TRIM(CAST({source} AS TEXT))"
            for value in (0, 1):
                matching = np.compress(self._parser(labels).values == value, labels)
                literals = ", ".join(map(sql.quote_string, matching))
                boolean_branches += f"WHEN LOWER({source}) IN ({literals or 'NULL'}) THEN {value} "
        number = f"CAST({source} AS {sql.double_type})"
        if unit := self._format.duration_unit:  # chosen in training, so the user may not know it
            number += f" /* a number of {unit} */"
        finite_branch = f"WHEN {sql.is_finite_number(source)} THEN {number} "
        return f"CASE {boolean_branches}{finite_branch}{sql.reject_formatted_number(source)}END"

    def _build_date_parser(self) -> Lines:
        """Accept only ISO 8601, since each database silently misreads some other formats."""
        sql, text = self.dialect, self.identifier

        def matches(subject: str, pattern: str) -> str:
            return sql.matches_glob(subject, pattern.replace("9", "[0-9]"))

        # A time is YYYY-MM-DDTHH:MM, then any seconds, then any UTC offset.
        tail = f"SUBSTR({text}, 17)"
        zone = f"LTRIM({tail}, ':.0123456789')"
        seconds = f"REPLACE(SUBSTR({tail}, 1, LENGTH({tail}) - LENGTH({zone})), ':', '')"
        local = (
            f"{sql.read_epoch_seconds(f'SUBSTR({text}, 1, 16)')} "
            f"+ CAST('0' || {seconds} AS {sql.double_type})"
        )
        digits = f"REPLACE(TRIM({zone}), ':', '') || '0000'"
        offset = " + ".join(
            f"{scale} * CAST(SUBSTR({digits}, {start}, 2) AS INTEGER)"
            for start, scale in ((2, 3600), (4, 60), (6, 1))
        )
        has_offset = " OR ".join(matches(f"TRIM({zone})", each) for each in _OFFSET_PATTERNS)
        error = sql.build_error("Not an ISO 8601 date", text)
        offset_case = build_case(
            [
                f"WHEN UPPER(TRIM({zone})) IN ('', 'Z', 'UTC', 'GMT') THEN 0",
                f"WHEN {has_offset}",
                f"  THEN CAST(SUBSTR(TRIM({zone}), 1, 1) || '1' AS INTEGER) * ({offset})",
                f"ELSE {error}",
            ]
        )
        fields = (f"SUBSTR({text}, {span})" for span in ("1, 4", "5, 2", "7, 2"))
        seconds_by_pattern = {
            "9999-99-99": [sql.read_epoch_seconds(text)],
            "9999-99-99[T ]99:99*": [local, *wrap_lines("  - ", offset_case)],
            "9999-99": [sql.read_epoch_seconds(f"{text} || '-01'")],
            "99999999": [sql.read_epoch_seconds(" || '-' || ".join(fields))],
            "*9*": [error],
        }
        codes = ", ".join(map(sql.quote_string, self._missing_codes))
        branches = [f"WHEN {text} IN ({codes}) THEN NULL"] if codes else []
        for pattern, lines in seconds_by_pattern.items():
            branches += [f"WHEN {matches(text, pattern)}", *wrap_lines("  THEN ", lines)]
        return wrap_lines("", build_case(branches), " / 86400")
