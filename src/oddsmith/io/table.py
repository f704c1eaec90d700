"""An open table, which yields partitions of parsed rows."""

from collections.abc import Mapping
from pathlib import Path
from typing import Self

from oddsmith.diagnostics import Diagnostic
from oddsmith.io.chunks import ChunkStore, TableSource
from oddsmith.io.format_inference import InferredParser, infer_parser
from oddsmith.io.partitions import Partition
from oddsmith.io.raw_table import RawTable
from oddsmith.schema.arrow_utils import MAX_LIST_LENGTH
from oddsmith.schema.column_parser import ColumnParser
from oddsmith.schema.options import DEFAULT_FORMAT, ColumnKind, ReadOptions, TrainingFormat


class Table(RawTable):
    """The result of `open_table`. Its partitions can be read until it is closed."""

    def __init__(
        self,
        name: str,
        files: list[Path],
        sources: list[TableSource],
        options: ReadOptions,
        store: ChunkStore,
    ) -> None:
        super().__init__(name, files, sources, options)
        self._store = store
        self._parser_cache: dict[tuple[str, ColumnKind], InferredParser] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._store.close()

    @property
    def fits_in_memory(self) -> bool:
        return self._store.fits_in_memory

    @property
    def shared_files(self) -> list[Path]:
        """The files that every worker needs, since their partitions are sent as references."""
        paths = (getattr(segment.chunk, "shared_path", None) for segment in self.segments)
        return [Path(path) for path in dict.fromkeys(paths) if path]

    @property
    def notes(self) -> list[Diagnostic]:
        """Notes on the rows that were skipped, and on the columns that have been parsed."""
        notes = list(self.source_notes)
        for _, column_notes in self._parser_cache.values():
            notes += [note for note in column_notes if note not in notes]
        return notes

    def create_partitions(self, kinds: Mapping[str, ColumnKind]) -> list[Partition]:
        """Return the rows in order, with each column of `kinds` parsed as its kind."""
        parsers, caches_frames = self._infer_parsers(kinds), self.fits_in_memory
        names = [parser.name for parser in parsers.values()]
        return [
            Partition(chunk, first_row, parsers, [indices[name] for name in names], caches_frames)
            for chunk, indices, first_row in self.segments
        ]

    def get_fitted_read_options(self, kinds: Mapping[str, ColumnKind]) -> ReadOptions:
        """Return the options to save with a model of the columns in `kinds`.

        Options that describe only this file become tie-breaks, so that other formats still read.
        """
        formats = {
            name: parser.format
            for name, parser in self._infer_parsers(kinds).items()
            if parser.format != DEFAULT_FORMAT
        }
        training_format = TrainingFormat(self.separator, self.encoding, formats)
        return ReadOptions(
            self.options.no_header,
            missing=self.options.missing,
            training_format=self.options.training_format or training_format,
        )

    def _infer_parsers(self, kinds: Mapping[str, ColumnKind]) -> dict[str, ColumnParser]:
        if self.row_count > MAX_LIST_LENGTH:  # sample all the columns in one pass
            names = map(self.resolve_name, kinds)
            is_training = self.options.training_format is None
            self.load_samples([name for name in names if is_training or self.has_strings(name)])
        parsers, cache = {}, self._parser_cache
        for name, kind in kinds.items():
            inferred = cache[name, kind] = cache.get((name, kind)) or infer_parser(self, name, kind)
            parsers[name] = inferred[0]
        return parsers
