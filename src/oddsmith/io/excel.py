"""Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Sequence
from itertools import pairwise
from typing import IO, Any
from xml.etree import ElementTree

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetVisibleEnum,
)

from oddsmith.diagnostics import Diagnostic
from oddsmith.errors import InputError, suggest_name
from oddsmith.io.chunks import Chunk, ChunkStore, MemoryChunk, TableSource
from oddsmith.io.headers import HEAD_ROW_COUNT, find_header, locate_header_row
from oddsmith.io.row_heuristics import describe_skipped_rows, get_nonblank_cells
from oddsmith.io.summary_rows import find_summary_rows
from oddsmith.schema import arrow_utils
from oddsmith.schema.column_names import NameResolver
from oddsmith.schema.normalization import format_cell, normalize_text
from oddsmith.schema.options import ReadOptions

# A formula followed by no value. One that evaluates to an empty string has the type "str".
_UNCACHED_FORMULA = re.compile(
    rb'<c r="([A-Z]+)(\d+)"(?![^>]* t="str")[^>]*><f(?:[^>]*/>|[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)
_RELATIONSHIP_ID = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"


def read_workbook(
    stream: IO[bytes],
    source: str,
    options: ReadOptions,
    required_columns: Sequence[str],
    store: ChunkStore,
) -> TableSource:
    try:
        book = CalamineWorkbook.from_filelike(stream)
        sheet_name, notes = _select_sheet(book, source, options, required_columns)
        rows, first_column = _read_rows(book, sheet_name)
    except CalamineError as error:
        raise InputError(f"Cannot read {source} as a workbook: {error}.") from error
    header = find_header(rows[:HEAD_ROW_COUNT], required_columns, options.no_header, source)
    nonblank = [row for row in rows[header.body_start :] if any(map(format_cell, row))]
    body = [row for row in nonblank if row != header.cells]
    blank_count = len(rows) - header.body_start - len(nonblank)
    notes += header.notes + describe_skipped_rows(blank_count, len(nonblank) - len(body))
    columns = [[row[index] for row in body] for index in range(len(header.names))]
    summary_rows, summary_notes = find_summary_rows([MemoryChunk(len(body), columns)])
    skipped = set(summary_rows.tolist())
    used = {
        name: arrow_utils.from_list(
            [_convert_cell(cell) for row, cell in enumerate(cells) if row not in skipped]
        )
        for name, header_cell, cells in zip(header.names, header.cells, columns, strict=True)
        if header_cell or options.no_header or any(map(format_cell, cells))
    }
    required = set(map(NameResolver(header.names, source).match, required_columns))
    for index, reference in _find_uncached_formulas(stream, sheet_name).items():
        if 0 <= index - first_column < len(header.names):
            name = header.names[index - first_column]
            notes.append(Diagnostic("uncached_formulas", name, {"cell": reference}))
            if name in required:
                raise InputError(notes[-1].message)
    chunks: list[Chunk] = []
    store.append(chunks, list(used.values()))
    return TableSource(
        list(used), chunks, range(len(used)), notes + summary_notes, is_workbook=True
    )


def _read_rows(book: CalamineWorkbook, sheet_name: str) -> tuple[list[list[Any]], int]:
    """Return a sheet's rows and its first column's index. Merged cells are filled downwards."""
    try:
        sheet = book.get_sheet_by_name(sheet_name, load_merged_cells=True)
        merged_ranges = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet, merged_ranges = book.get_sheet_by_name(sheet_name, load_merged_cells=False), []
    rows = sheet.to_python()
    top, left = sheet.start or (0, 0)
    for (first_row, column), (last_row, _) in merged_ranges:
        if first_row >= top and 0 <= column - left < sheet.width:
            for above, row in pairwise(rows[first_row - top : last_row - top + 1]):
                row[column - left] = above[column - left]
    return rows, left


def _convert_cell(cell: Any) -> Any:
    """Undo a workbook's storage of integers as floats, and of blanks as empty strings."""
    if type(cell) is float and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    return None if cell == "" else cell


def _find_uncached_formulas(stream: IO[bytes], sheet_name: str) -> dict[int, str]:
    """Return, by column index, the first cell of an .xlsx sheet whose formula has no saved value.

    Calamine reads such a cell as blank, and does not report formulas.
    """
    try:
        with zipfile.ZipFile(stream) as archive:
            sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
            ids = {sheet.get("name"): sheet.get(_RELATIONSHIP_ID) for sheet in sheets}
            links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
            target = {link.get("Id"): link.attrib["Target"] for link in links}[ids[sheet_name]]
            content = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    except zipfile.BadZipFile, KeyError:  # another format of workbook
        return {}
    references: dict[int, str] = {}
    for letters, row in _UNCACHED_FORMULA.findall(content) if b"</f>" in content else ():
        number = sum((letter - ord("@")) * 26**i for i, letter in enumerate(reversed(letters)))
        references.setdefault(number - 1, (letters + row).decode())
    return references


def _select_sheet(
    book: CalamineWorkbook, source: str, options: ReadOptions, required_columns: Sequence[str]
) -> tuple[str, list[Diagnostic]]:
    """Return `options.sheet`, or else the first visible sheet that has `required_columns`."""
    if options.sheet is not None:
        by_number = {str(number): name for number, name in enumerate(book.sheet_names, 1)}
        by_key = by_number | {normalize_text(name): name for name in book.sheet_names}
        if (name := by_key.get(normalize_text(str(options.sheet)))) is None:
            suggestion = suggest_name(str(options.sheet), book.sheet_names)
            raise InputError(f"{source} has no sheet {options.sheet!r}. {suggestion}")
        return name, []
    names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    if len(names) == 1:
        return names[0], []
    best_name, best_count = None, -1
    for name in names:
        head = book.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=HEAD_ROW_COUNT)
        if any(map(get_nonblank_cells, head)):
            _, match_count = locate_header_row(head, required_columns)
            if match_count > best_count:
                best_name, best_count = name, match_count
            if match_count == len(required_columns) or options.no_header:
                break
    if best_name is None:
        raise InputError(f"{source} is empty.")
    return best_name, [Diagnostic("selected_sheet", values={"sheet": best_name})]
