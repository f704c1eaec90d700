"""Low-latency parsing of records, which are rows given as dicts.

Each cell is parsed by the general reader as a table of its own, and the result is cached. So a
record's values are those of `predict`, and are independent of any other record.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from msgspec import structs

from oddsmith.diagnostics import Diagnostic
from oddsmith.errors import InputError
from oddsmith.io import open_table
from oddsmith.model import NumericSchema
from oddsmith.monitoring.drift import get_max_unreported_magnitude
from oddsmith.monitoring.input_checks import InputStatistics
from oddsmith.schema import Frame, NumericColumn
from oddsmith.schema.column_names import NameResolver
from oddsmith.schema.options import DEFAULT_FORMAT, TrainingFormat
from oddsmith.serialization.artifact import ModelArtifact

SCALAR_TYPES = frozenset({str, float, int, bool, type(None)})

_NUMBER_TYPES = frozenset({float, int, np.float64, np.int64})
_CACHE_SIZE = 4096  # cells
_MAX_CACHED_LENGTH = 200  # characters
_FIRST_ROW = np.zeros(1, np.int64)


class RecordReader:
    """Parses records for one model. Thread-safe."""

    def __init__(self, artifact: ModelArtifact) -> None:
        self._artifact, self._kinds = artifact, artifact.predictor.kinds
        self._parse_cached_cell = lru_cache(_CACHE_SIZE, typed=True)(self._parse_cell)
        options = artifact.read_options
        formats = (options.training_format or TrainingFormat()).column_formats
        has_missing_codes = set(map(NameResolver([*self._kinds], "").match, options.missing))
        # In these columns, a number up to the limit needs neither conversion nor a warning.
        self._magnitude_limits = {
            schema.name: get_max_unreported_magnitude(schema)
            for schema in artifact.predictor.columns
            if isinstance(schema, NumericSchema)
            and schema.name not in has_missing_codes
            and not formats.get(schema.name, DEFAULT_FORMAT).percent
        }

    def __reduce__(self) -> tuple[Any, ...]:
        """Omit the cache, which holds values from the callers' rows."""
        return RecordReader, (self._artifact,)

    def convert_single_row(self, data: object) -> object:
        """Convert a data frame of one row to a record. Return any other `data` unchanged."""
        if isinstance(data, dict | str):
            return data
        from oddsmith.io.dataframes import is_single_row  # imports Narwhals

        if not is_single_row(data):
            return data
        with open_table(data, required_columns=[*self._kinds]) as table:
            return {name: next(table.scan_column(name)) for name in table.names}

    def read_regular_record(self, record: Mapping[str, Any]) -> Frame | None:
        """Return a frame of one row, or None if the record may need a warning or an error.

        Each value is a scalar or a list of one, under the column's exact name.
        """
        columns: dict[str, Any] = {}
        limits, numbers, number_names = self._magnitude_limits, [], []
        for name in self._kinds:
            value = record.get(name, ...)
            if type(value) is list and len(value) == 1:
                value = value[0]
            if type(value) in _NUMBER_TYPES and name in limits and abs(value) <= limits[name]:
                numbers.append(value)
                number_names.append(name)
                continue
            if type(value) not in SCALAR_TYPES:
                return None
            is_long = type(value) is str and len(value) > _MAX_CACHED_LENGTH
            parse_cell = self._parse_cell if is_long else self._parse_cached_cell
            columns[name] = parse_cell(name, value)
            if columns[name] is None:
                return None
        arrays = np.array(numbers, float)[:, None]
        columns.update(zip(number_names, map(NumericColumn, arrays), strict=True))
        return Frame(_FIRST_ROW, columns)

    def read_columns(self, cells: Mapping[str, Sequence[Any]]) -> tuple[Frame, list[Diagnostic]]:
        """Parse the scalar cells of each of the model's columns, and check them for drift."""
        columns = {}
        notes: list[Diagnostic] = []
        for name, kind in self._kinds.items():
            values = cells[name]
            types = set(map(type, values)) - {type(None)}
            is_numeric = name in self._magnitude_limits and types <= _NUMBER_TYPES
            if is_numeric or (kind in ("category", "text") and types <= {str}):
                columns[name] = self._parse_column(name, values, notes)
                continue
            # Parsed together, these cells could decide each other's type, date order or decimal.
            codes: dict[tuple[type, Any], int] = {}
            indices = [codes.setdefault((type(value), value), len(codes)) for value in values]
            distinct = [self._parse_column(name, [value], notes) for _, value in codes]
            columns[name] = distinct[0].concat([distinct[index] for index in indices])
        frame, predictor = Frame(np.arange(len(values)), columns), self._artifact.predictor
        statistics = InputStatistics.from_frame(predictor, frame)
        return frame, notes + statistics.collect_diagnostics(predictor)

    def _parse_cell(self, name: str, value: object) -> Any:
        """Return a column of one row, or None if the value gives a warning or an error."""
        notes: list[Diagnostic] = []
        try:
            column, predictor = self._parse_column(name, [value], notes), self._artifact.predictor
        except InputError:  # the record's other cells may resolve an ambiguous one
            return None
        predictor = structs.replace(predictor, columns=[predictor.schemas[name]], terms=[])
        statistics = InputStatistics.from_frame(predictor, Frame(_FIRST_ROW, {name: column}))
        return None if notes or statistics.collect_diagnostics(predictor) else column

    def _parse_column(self, name: str, values: Sequence[Any], notes: list[Diagnostic]) -> Any:
        """Parse `values` as the column `name`, and add the reader's new notes to `notes`."""
        with open_table({name: values}, self._artifact.read_options, [name]) as table:
            partitions = table.create_partitions({name: self._kinds[name]})
            notes += [note for note in table.notes if note not in notes]
            return Frame.concat([partition.read() for partition in partitions])[name]
