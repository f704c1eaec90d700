"""Reading options, and the formats that a model saves from its training table."""

import codecs
from typing import Literal

from msgspec import Struct

from oddsmith.errors import InputError, Parameter

# "label" is the target's kind: a category in which infinity among numbers is missing.
type ColumnKind = Literal[
    "number", "category", "text", "date", "identifier", "empty", "raw", "label"
]
type DurationUnit = Literal["days", "hours", "minutes"]

MAX_COLUMNS = 20_000
MAX_CELL_BYTES = 1_000_000
MAX_ROW_BYTES = 16_000_000

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


class ColumnFormat(Struct, frozen=True, omit_defaults=True):
    """The conventions of one column that a single cell cannot show."""

    decimal: str | None = None
    date_order: str | None = None  # such as "dmy", or a strptime format
    date_separator: str | None = None  # the character between day and month
    pivot_year: int | None = None  # the latest year that two digits denote, if not 2068
    boolean_tokens: tuple[str, str] | None = None  # the keys of false and true, if it has no others
    has_plus_level: bool = False  # if so, "-" is a level and not a missing value
    percent: bool = False  # whether its numbers have a percent sign
    median_magnitude: float | None = None  # of its non-zero numbers, to three digits
    unit: str | None = None  # the constant prefix or suffix of its numbers
    duration_unit: DurationUnit | None = None  # to which times and durations are converted
    exact_levels: tuple[str, ...] = ()  # level keys whose raw labels are each their own key


DEFAULT_FORMAT = ColumnFormat()


class TrainingFormat(Struct, omit_defaults=True):
    """The format of the training table."""

    separator: str | None = None
    encoding: str | None = None
    column_formats: dict[str, ColumnFormat] = {}
    # Version 1 models fixed neither percent scale nor century, so each table still decides them.
    is_version_1: bool = False


class ReadOptions(Struct, omit_defaults=True):
    no_header: bool = False
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    missing: dict[str, list[str]] = {}
    exact: tuple[str, ...] = ()
    training_format: TrainingFormat | None = None

    def __post_init__(self) -> None:
        if self.separator is not None:
            self.separator = _SEPARATOR_NAMES.get(self.separator.lower(), self.separator)
            if len(self.separator.encode()) != 1 or self.separator in '"\r\n':
                raise self._make_error("separator", "one ASCII character or 'tab'")
        if self.decimal not in (None, ".", ","):
            raise self._make_error("decimal", "'.' or ','")
        if self.date_format is not None and "%" not in self.date_format:
            raise self._make_error("date_format", "a strptime format such as %d/%m/%Y")
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except LookupError:
                raise self._make_error("encoding", "a known text encoding") from None

    def _make_error(self, name: str, expected: str) -> InputError:
        return InputError(t"{Parameter(name)} must be {expected}, not {getattr(self, name)!r}.")


def make_cell_size_error(source: str) -> InputError:
    return InputError(f"{source} has a cell over the limit of {MAX_CELL_BYTES:,} bytes.")


def make_row_size_error(source: str) -> InputError:
    return InputError(f"{source} has a row over the limit of {MAX_ROW_BYTES:,} bytes.")
