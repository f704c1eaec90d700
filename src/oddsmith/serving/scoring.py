"""Validation and scoring of a request's rows."""

from typing import Any

from oddsmith.api.predict import compute_output_columns
from oddsmith.api.record_reader import SCALAR_TYPES, RecordReader
from oddsmith.diagnostics import Diagnostic
from oddsmith.errors import InputError, format_list
from oddsmith.model import NumericSchema
from oddsmith.schema import CategoricalColumn, Frame
from oddsmith.schema.arrow_utils import MAX_LIST_LENGTH
from oddsmith.schema.column_names import NameResolver
from oddsmith.serialization.artifact import ModelArtifact

type Record = dict[str, Any]

_JSON_TYPE_NAMES = {list: "an array", dict: "an object", bool: "a boolean"}


class RecordScorer:
    """Scores records as `predict` does, but rejects the cells that it would treat as missing."""

    def __init__(self, artifact: ModelArtifact) -> None:
        self._artifact, self._reader = artifact, RecordReader(artifact)
        self._allowed_types = {
            schema.name: SCALAR_TYPES - {bool}
            if isinstance(schema, NumericSchema) and not schema.is_binary
            else SCALAR_TYPES
            for schema in artifact.predictor.columns
        }

    def score(
        self, records: list[Record], reason_count: int = 0
    ) -> tuple[list[Record], list[Diagnostic]]:
        """Return each record's output columns, and the warnings about all of them."""
        if not records:
            return [], []
        records = [self._validate_record(record, index) for index, record in enumerate(records)]
        frame = self._reader.read_regular_record(records[0]) if len(records) == 1 else None
        diagnostics: list[Diagnostic] = []
        if frame is None:
            cells = {name: [record[name] for record in records] for name in self._allowed_types}
            frame, diagnostics = self._reader.read_columns(cells)
            self._validate_parsed(frame)
        artifact = self._artifact
        columns = compute_output_columns(artifact, artifact.evaluation.rule, reason_count, frame)
        rows = zip(*map(_to_list, columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows], diagnostics

    def warm_up(self) -> None:
        """Load or compile the kernels that short and long requests use."""
        record = dict.fromkeys(self._allowed_types)
        for row_count in (1, MAX_LIST_LENGTH + 1):
            self.score([record] * row_count, reason_count=1)

    def _validate_record(self, record: Record, index: int) -> Record:
        """Return the record under the model's column names."""
        if not record.keys() >= self._allowed_types.keys():
            resolver = NameResolver([*record], f"Row {index}")
            resolver.require([*self._allowed_types], " Send null for a missing value.")
            record = {name: record[resolver.resolve(name)] for name in self._allowed_types}
        for name, allowed_types in self._allowed_types.items():
            if type(record[name]) not in allowed_types:
                raise InputError(
                    f"Row {index}, column {name!r}: expected a "
                    f"{self._artifact.predictor.kinds[name]} value, "
                    f"not {_JSON_TYPE_NAMES[type(record[name])]}."
                )
        return record

    def _validate_parsed(self, frame: Frame) -> None:
        for name, kind in self._artifact.predictor.kinds.items():
            if kind in ("number", "date") and frame[name].failure_count:
                raise InputError(
                    f"Column {name!r}: expected a {kind}, not "
                    f"{format_list(frame[name].failure_examples)}. Send null for a missing value."
                )


def _to_list(column: Any) -> list[Any]:
    if not isinstance(column, CategoricalColumn):
        return column.tolist()
    return [column.raw_labels[code] if code >= 0 else None for code in column.codes.tolist()]
