"""How each database quotes, and how it reads a column as a number, a level or a date."""

import json
import re
from collections.abc import Mapping, Sequence

from oddsmith.errors import InputError, Parameter, suggest_name

WHITESPACE = "".join(filter(str.isspace, map(chr, range(0x3001))))

_CONTROL_CHARACTER = re.compile(r"([\x01-\x1f\x7f-\x9f])")
_POSTGRES_IDENTIFIER_BYTES = 63
_MAX_FUNCTION_ARGUMENTS = 100  # SQLite allows 127


class Dialect:
    """DuckDB's dialect, which the others override where they differ."""

    name = "duckdb"
    double_type = "DOUBLE"
    character_function = "CHR"
    greatest_function, least_function = "GREATEST", "LEAST"
    optimization_fence: tuple[str, ...] = ()  # so that a subquery's columns are evaluated once
    max_column_count = 100_000
    array_delimiters = "[]"  # of an array literal; empty if the database has no arrays

    def quote_identifier(self, name: str) -> str:
        return '"' + _reject_nul(name).replace('"', '""') + '"'

    def get_identifier_key(self, name: str) -> bytes:
        """Return a key that is equal for two names that the database cannot distinguish."""
        return name.encode().lower()

    def quote_string(self, text: str) -> str:
        """Write control characters by code, so that no editor or terminal alters them."""
        pieces = [
            f"{self.character_function}({ord(piece)})"
            if _CONTROL_CHARACTER.fullmatch(piece)
            else self._quote_printable(piece)
            for piece in _CONTROL_CHARACTER.split(_reject_nul(text))
        ]
        return pieces[0] if len(pieces) == 1 else f"({' || '.join(pieces)})"

    def quote_characters(self, characters: str) -> str:
        """Return a literal that gives every character by its code."""
        codes = ", ".join(str(ord(character)) for character in characters)
        return f"ARRAY_TO_STRING([CHR(code) FOR code IN [{codes}]], '')"

    def format_double(self, value: float) -> str:
        """Always write an exponent, without which the literal is a DECIMAL."""
        text = repr(float(value))
        return text if "e" in text else f"{text.removesuffix('.0')}e0"

    def format_addend(self, value: float) -> str:
        return f"{'-' if value < 0 else '+'} {self.format_double(abs(value))}"

    def build_greatest(self, values: Sequence[str]) -> str:
        return _build_call(self.greatest_function, values)

    def build_least(self, values: Sequence[str]) -> str:
        return _build_call(self.least_function, values)

    def build_clip(self, value: str, limit: float) -> str:
        lower_bounded = self.build_greatest([value, self.format_double(-limit)])
        return self.build_least([lower_bounded, self.format_double(limit)])

    def build_error(self, message: str, value: str) -> str:
        """Return an expression that aborts the query with `message` and the text `value`."""
        return self._raise_error(f"'{message}: ' || {value}")

    def is_finite_number(self, column: str) -> str:
        return f"ISFINITE(CAST({column} AS DOUBLE))"

    def reject_formatted_number(self, column: str) -> str:
        """Return a WHEN clause that aborts at text such as $3,800, unless the cast already does."""
        return ""

    def matches_glob(self, text: str, glob: str) -> str:
        return f"{text} GLOB '{glob}'"

    def read_float(self, column: str) -> str:
        """Return the shortest decimal of a floating-point column, or NULL for any other type."""
        is_float = f"TYPEOF({column}) IN ('FLOAT', 'DOUBLE')"
        return f"CASE WHEN {is_float} THEN CAST(CAST({column} AS TEXT) AS DOUBLE) END"

    def fold_text(self, text: str, replacements: Mapping[str, str], has_space: bool) -> str:
        """Apply `replacements`, collapse whitespace if `has_space`, and lower ASCII letters."""
        for old, new in replacements.items():
            text = f"REPLACE({text}, {self.quote_string(old)}, {self.quote_string(new)})"
        if has_space:
            text = f"REGEXP_REPLACE({text}, {self.quote_characters(f'[{WHITESPACE}]+')}, ' ', 'g')"
        return f"LOWER({text})"

    def read_date_text(self, column: str) -> str:
        return f"TRIM(CAST({column} AS TEXT))"

    def read_epoch_seconds(self, iso: str) -> str:
        """Read a date, or a time to the minute, as UTC. An impossible one aborts the query."""
        return f"EPOCH(CAST(REPLACE({iso}, 'T', ' ') AS TIMESTAMP))"

    def extract_field(self, field: str, seconds: str) -> str:
        """Return the MONTH from 1, the HOUR from 0, or the DOW from Sunday as 0."""
        return f"EXTRACT({field} FROM EPOCH_MS(CAST({seconds} AS BIGINT) * 1000))"

    def _quote_printable(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def _raise_error(self, message: str) -> str:
        return f"ERROR({message})"


class PostgresDialect(Dialect):
    name = "postgres"
    double_type = "FLOAT8"
    optimization_fence = ("OFFSET 0",)
    max_column_count = 1_600
    array_delimiters = "{}"

    def get_identifier_key(self, name: str) -> bytes:
        return name.encode()[:_POSTGRES_IDENTIFIER_BYTES].decode(errors="ignore").encode()

    def format_double(self, value: float) -> str:
        return f"{float(value)!r}".removesuffix(".0") + "::FLOAT8"

    def is_finite_number(self, column: str) -> str:
        return f"ABS(CAST({column} AS FLOAT8)) < 'Infinity'"  # NaN sorts above infinity

    def matches_glob(self, text: str, glob: str) -> str:
        return f"{text} SIMILAR TO '{glob.replace('*', '%')}'"

    def quote_characters(self, characters: str) -> str:
        return "E'" + "".join(f"\\u{ord(character):04x}" for character in characters) + "'"

    def read_float(self, column: str) -> str:
        is_float = f"CAST(PG_TYPEOF({column}) AS TEXT) IN ('real', 'double precision')"
        return f"CASE WHEN {is_float} THEN CAST(CAST({column} AS TEXT) AS FLOAT8) END"

    def fold_text(self, text: str, replacements: Mapping[str, str], has_space: bool) -> str:
        return super().fold_text(f'{text} COLLATE "C"', replacements, has_space)

    def read_epoch_seconds(self, iso: str) -> str:
        return f"DATE_PART('epoch', CAST({iso} AS TIMESTAMP))"

    def read_date_text(self, column: str) -> str:
        return f"BTRIM(TO_JSON({column}) #>> '{{}}')"  # ISO 8601, whatever DateStyle is

    def extract_field(self, field: str, seconds: str) -> str:
        return f"EXTRACT({field} FROM TO_TIMESTAMP({seconds}) AT TIME ZONE 'UTC')"

    def _quote_printable(self, text: str) -> str:
        """Use an escape string, which does not depend on standard_conforming_strings."""
        quoted = super()._quote_printable(text)
        return "E" + quoted.replace("\\", "\\\\") if "\\" in text else quoted

    def _raise_error(self, message: str) -> str:
        return f"CAST({message} AS FLOAT8)"


class SqliteDialect(Dialect):
    name = "sqlite"
    double_type = "REAL"
    character_function = "CHAR"
    greatest_function, least_function = "MAX", "MIN"
    optimization_fence = ("LIMIT -1 OFFSET 0",)
    max_column_count = 2_000
    array_delimiters = ""

    def format_double(self, value: float) -> str:
        return repr(float(value))

    def is_finite_number(self, column: str) -> str:
        # Any column may hold text, and '' or 'NA' would be cast to 0.
        cast = f"CAST({column} AS REAL)"
        is_numeric = f"TYPEOF({column}) = 'integer' OR {column} = {cast}"
        return f"({is_numeric}) AND ABS({cast}) < 9e999"

    def reject_formatted_number(self, column: str) -> str:
        error = self.build_error("Not a plain number", column)
        return f"WHEN TYPEOF({column}) = 'text' AND {column} GLOB '*[0-9]*' THEN {error} "

    def quote_characters(self, characters: str) -> str:
        return f"CHAR({', '.join(str(ord(character)) for character in characters)})"

    def read_float(self, column: str) -> str:
        return f"CASE WHEN TYPEOF({column}) = 'real' THEN {column} END"

    def fold_text(self, text: str, replacements: Mapping[str, str], has_space: bool) -> str:
        pairs = list(replacements.items())
        if has_space:  # the last three collapse a run of spaces
            pairs += [(character, " ") for character in WHITESPACE]
            pairs += [(" ", "\1\2"), ("\2\1", ""), ("\1\2", " ")]
        if not pairs:
            return f"LOWER({text})"
        # A loop, since older versions parse only a few nested calls. Plain text skips it.
        table = self._quote_printable(json.dumps(pairs))
        loop = (
            f"WITH RECURSIVE steps(i, label) AS (SELECT 0, {text} UNION ALL "
            f"SELECT i + 1, REPLACE(label, pairs -> i ->> 0, pairs -> i ->> 1) "
            f"FROM steps, (SELECT {table} AS pairs) WHERE i < {len(pairs)}) "
            f"SELECT label FROM steps WHERE i = {len(pairs)}"
        )
        is_irregular = f"{text} GLOB '*[^ -~]*' OR {text} GLOB '*  *'"
        return f"LOWER(CASE WHEN {is_irregular} THEN ({loop}) ELSE {text} END)"

    def read_epoch_seconds(self, iso: str) -> str:
        date = f"SUBSTR({iso}, 1, 10)"  # STRFTIME would carry 31 February over into March
        seconds = f"CASE WHEN DATE({date}, '+0 days') = {date} THEN STRFTIME('%s', {iso}) * 1.0 END"
        return f"COALESCE({seconds}, {self.build_error('Not an ISO 8601 date', iso)})"

    def extract_field(self, field: str, seconds: str) -> str:
        code = {"MONTH": "%m", "DOW": "%w", "HOUR": "%H"}[field]
        return f"CAST(STRFTIME('{code}', {seconds}, 'unixepoch') AS INTEGER)"

    def _raise_error(self, message: str) -> str:
        return f"JSON_EXTRACT('0', {message})"  # an invalid path: RAISE works only in triggers


def get_dialect(name: str) -> Dialect:
    dialects = {each.name: each for each in (Dialect(), PostgresDialect(), SqliteDialect())}
    key = name.lower().replace("postgresql", "postgres")
    if key not in dialects:
        hint = suggest_name(name, dialects)
        raise InputError(t"{Parameter('dialect', name)} is not a known dialect. {hint}")
    return dialects[key]


def _reject_nul(text: str) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold {text!r}, which has a NUL character.")
    return text


def _build_call(function: str, arguments: Sequence[str]) -> str:
    if len(arguments) > _MAX_FUNCTION_ARGUMENTS:
        half = len(arguments) // 2
        arguments = [_build_call(function, part) for part in (arguments[:half], arguments[half:])]
    return f"{function}({', '.join(arguments)})"
