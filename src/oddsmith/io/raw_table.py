"""The unparsed columns of one or more sources, and samples of them."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from oddsmith.diagnostics import Diagnostic
from oddsmith.io.chunks import Chunk, MemoryChunk, TableSource
from oddsmith.schema import arrow_utils
from oddsmith.schema.arrow_utils import STRING, Cells
from oddsmith.schema.column_names import NameResolver
from oddsmith.schema.normalization import normalize_level
from oddsmith.schema.options import ReadOptions
from oddsmith.schema.sample import ColumnSample
from oddsmith.schema.type_inference import ColumnProfile, infer_profile

_SAMPLE_RUN_COUNT = 16  # few, since each run decodes a row group of a Parquet file
_MIN_SAMPLE_ROWS, _MAX_SAMPLE_ROWS = 256, 4096
_MAX_SAMPLE_CELLS = 2_000_000


class Segment(NamedTuple):
    chunk: Chunk
    indices: dict[str, int]  # of the table's columns in the chunk
    first_row: int


class RawTable:
    """The columns that all of `sources` have, matched by name."""

    def __init__(
        self, name: str, files: list[Path], sources: list[TableSource], options: ReadOptions
    ) -> None:
        self.name, self.files, self.options = name, files, options
        first = sources[0]
        self.names, self.source_notes = first.names, first.notes
        self.separator, self.encoding = first.separator, first.encoding
        self.is_workbook, self._categoricals = first.is_workbook, first.categoricals
        layouts = [dict(zip(first.names, first.indices, strict=True))]
        if len(sources) > 1:
            layouts = self._align_sources(sources)
        self._resolver = NameResolver(self.names, name if files else name.capitalize())
        self.segments: list[Segment] = []
        self.row_count = 0
        for source, layout in zip(sources, layouts, strict=True):
            for chunk in source.chunks:
                self.segments.append(Segment(chunk, layout, self.row_count))
                self.row_count += chunk.row_count
        self._samples: dict[str, ColumnSample] = {}
        # A model's options may name a column, such as its target, that new rows lack.
        resolve = self._resolver.match if options.training_format else self._resolver.resolve
        self.exact_columns = set(map(resolve, options.exact))
        self.missing_keys = {
            resolve(column): tuple(map(normalize_level, values))
            for column, values in options.missing.items()
        }

    def _align_sources(self, sources: list[TableSource]) -> list[dict[str, int]]:
        layouts = []
        for file, source in zip(self.files, sources, strict=True):
            resolver = NameResolver(source.names, str(file))
            matches = {name: match for name in self.names if (match := resolver.match(name))}
            layouts.append({n: source.indices[resolver.indices[m]] for n, m in matches.items()})
        self.names = [name for name in self.names if all(name in layout for layout in layouts)]
        self.source_notes = []
        unshared: dict[str, None] = {}
        for file, source, layout in zip(self.files, sources, layouts, strict=True):
            self.source_notes += [
                Diagnostic(note.code, note.column, note.values | {"file": file.name})
                for note in source.notes
            ]
            shared = {layout[name] for name in self.names}
            pairs = zip(source.names, source.indices, strict=True)
            unshared |= {name: None for name, index in pairs if index not in shared}
        if unshared:
            self.source_notes.append(Diagnostic("unshared_columns", values={"names": [*unshared]}))
        if len({source.separator for source in sources}) > 1:
            self.separator = None
        return layouts

    def resolve_name(self, name: str) -> str:
        """Return the header's spelling of `name`. Raises InputError if no column matches."""
        return self._resolver.resolve(name)

    def has_column(self, name: str) -> bool:
        return self._resolver.match(name) is not None

    def is_boolean(self, name: str) -> bool:
        """Return True if a column is stored as booleans, rather than as strings."""
        sample = self.get_sample(self.resolve_name(name))
        return not sample.texts and sample.type_counts.keys() == {bool}

    def get_level_order(self, name: str) -> list[str] | None:
        """Return the raw labels of an ordered categorical in order, or None for other columns."""
        return self._categoricals.get(self.resolve_name(name))

    def infer_profile(self, name: str) -> ColumnProfile:
        name = self.resolve_name(name)
        if name in self._categoricals or name in self.exact_columns:
            return ColumnProfile("category")
        self.load_samples(self.names)
        profile = infer_profile(name, self.get_sample(name), self.options.date_format)
        if profile.kind == "empty" and not self.is_fully_sampled:
            # The few values of a sparse column can all lie outside the sample.
            for cells in self.scan_column(name):
                values = arrow_utils.factorize_cells(cells)[1][:_MAX_SAMPLE_ROWS]
                sample = ColumnSample(values, self.missing_keys.get(name, ()))
                profile = infer_profile(name, sample, self.options.date_format)
                if profile.kind != "empty":
                    return ColumnProfile("category") if profile.kind == "identifier" else profile
        return profile

    def get_types(self, name: str) -> set[pa.DataType | None]:
        pairs = zip(self._chunk_types, self.segments, strict=True)
        return {types[segment.indices[name]] for types, segment in pairs}

    @cached_property
    def _chunk_types(self) -> list[Sequence[pa.DataType | None]]:
        return [segment.chunk.types for segment in self.segments]

    def has_strings(self, name: str) -> bool:
        """Return False only if the column is known to have no string cells."""
        if len(self.segments) == 1 and type(chunk := self.segments[0].chunk) is MemoryChunk:
            cells = chunk.columns[self.segments[0].indices[name]]
            return str in map(type, cells) if type(cells) is list else cells.type == STRING
        return not self.get_types(name).isdisjoint((None, STRING))

    def scan_column(self, name: str) -> Iterator[Cells]:
        return (chunk.read_columns([indices[name]])[0] for chunk, indices, _ in self.segments)

    @property
    def is_fully_sampled(self) -> bool:
        return self.row_count <= self._sample_size

    @property
    def _sample_size(self) -> int:
        row_count = _MAX_SAMPLE_CELLS // max(len(self.names), 1)
        return min(_MAX_SAMPLE_ROWS, max(_MIN_SAMPLE_ROWS, row_count))

    def get_sample(self, name: str) -> ColumnSample:
        self.load_samples([name])
        return self._samples[name]

    def load_samples(self, names: Sequence[str]) -> None:
        """Cache samples of evenly spaced runs of rows, which depend only on the table's shape."""
        if len(self._samples) == len(self.names):
            return
        pieces: dict[str, list[Cells]] = {name: [] for name in names if name not in self._samples}
        if not pieces:
            return
        length = self.row_count if self.is_fully_sampled else self._sample_size // _SAMPLE_RUN_COUNT
        last_start = self.row_count - length
        starts = sorted(
            {i * last_start // (_SAMPLE_RUN_COUNT - 1) for i in range(_SAMPLE_RUN_COUNT)}
        )
        for chunk, indices, first_row in self.segments:
            offsets = (start - first_row for start in starts)
            runs = [slice(max(i, 0), i + length) for i in offsets if -length < i < chunk.row_count]
            columns = chunk.read_columns([indices[name] for name in pieces]) if runs else []
            for name, cells in zip(pieces, columns, strict=False):
                pieces[name].append(arrow_utils.concatenate_cells([cells[run] for run in runs]))
        fraction = len(starts) * length / self.row_count if self.row_count else 1
        for name in pieces:
            cells = arrow_utils.concatenate_cells(pieces[name] or [[]])
            self._samples[name] = ColumnSample(cells, self.missing_keys.get(name, ()), fraction)
