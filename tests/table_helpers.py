"""Helpers for the tests of `io` and `schema`."""

import math

import pytest

from oddsmith.io import open_table
from oddsmith.schema import CategoricalColumn, DateColumn, Frame, NumericColumn, ReadOptions


def _to_list(column):
    if isinstance(column, CategoricalColumn):
        return [column.keys[code] if code >= 0 else None for code in column.codes]
    if isinstance(column, NumericColumn | DateColumn):
        return [None if math.isnan(value) else value for value in column.values.tolist()]
    return column.values.to_pylist() if hasattr(column.values, "to_pylist") else list(column.values)


class ParsedTable(dict):
    """A table's parsed columns as lists, with None for a missing value."""

    def __init__(self, table, kinds):
        self.table, self.kinds = table, kinds
        self.partitions = table.create_partitions(kinds)
        self.frame = Frame.concat([partition.read() for partition in self.partitions])
        self.fitted_options = table.get_fitted_read_options(kinds)
        self.note_codes = [note.code for note in table.notes]
        assert self.frame.index.tolist() == list(range(table.row_count))
        super().__init__({name: _to_list(self.frame[name]) for name in kinds})

    def read_new_rows(self, data):
        """Parse `data` as a model trained on this table would."""
        return read_table(data, self.kinds, options=self.fitted_options)


def read_table(data, kinds=None, required_columns=None, memory=None, options=None, **keywords):
    """Parse the columns of `kinds`, or all the columns as their inferred kinds."""
    required_columns = list(kinds or ()) if required_columns is None else required_columns
    with open_table(data, options or ReadOptions(**keywords), required_columns, memory) as table:
        kinds = kinds or {name: table.infer_profile(name).kind for name in table.names}
        return ParsedTable(table, kinds)


@pytest.fixture(scope="session")
def write_file(tmp_path_factory):
    """Write text or bytes to a new file, and return its path."""

    def write(content, name="table.csv"):
        path = tmp_path_factory.mktemp("table") / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
