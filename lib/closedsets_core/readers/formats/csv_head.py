"""The first rows of a delimited file: its sample, and the lines that precede its data."""

import re
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from closedsets_core.readers.inference import header
from closedsets_core.readers.inference.sample import (
    MAX_SAMPLE_COLUMNS,
    SAMPLE_ROWS,
    TableSample,
    is_sample_full,
)
from closedsets_core.readers.inference.text import SEPARATOR_LINE
from closedsets_core.readers.tables import delimited
from closedsets_core.readers.tables.cells import Rows
from closedsets_core.readers.tables.plan import TablePlan
from closedsets_core.readers.text import Lines, check_line_memory
from closedsets_core.runtime.resources import KIB, Resources

_CHUNK = re.compile(rb"(?s).{1,%d}+[^\r\n]*+[\r\n]*+" % (32 * KIB))


class CsvHead(NamedTuple):
    lines: Lines
    sample: TableSample
    row_starts: list[int]  # the offset in `lines` of each sampled row, and then of their end
    is_truncated: bool  # whether a row has more columns than the sample shows


class CsvPreamble(NamedTuple):
    """The lines that precede the data in one file."""

    names: list[str]
    header_line: str  # empty if the file has no header
    line_count: int


def parse_head(
    lines: Lines, separator: str, resources: Resources, plan: TablePlan | None = None
) -> CsvHead:
    """Sample `lines`, the start of a file. With the first part's `plan`, only find the header."""
    if plan:
        return _parse_rows(lines, separator, resources, header.MAX_TITLE_ROWS, not plan.names[0])
    return _parse_rows(lines, separator, resources, SAMPLE_ROWS, True, MAX_SAMPLE_COLUMNS)


def parse_wide_head(lines: Lines, separator: str, resources: Resources) -> CsvHead:
    """Sample `lines` with all their columns, as a table with column names needs."""
    return _parse_rows(lines, separator, resources, SAMPLE_ROWS, True)


def _parse_rows(
    lines: Lines,
    separator: str,
    resources: Resources,
    max_rows: int,
    may_have_index: bool,
    max_columns: int | None = None,
) -> CsvHead:
    if match := SEPARATOR_LINE.match(lines.text):
        lines = lines.skip_bytes(match.end())
    if end := delimited.find_last_row_end(lines.text, separator):
        lines = lines._replace(text=lines.text[:end])
    rows: Rows = []
    starts: list[int] = []
    offset, cell_count, is_truncated = 0, 0, False
    dialect = delimited.build_dialect(separator)
    chunks = check_line_memory(_split_lines(lines), separator, resources)
    for chunk in delimited.align_to_rows(chunks, separator):
        cells, chunk_starts = delimited.parse_text(chunk.text, dialect, chunk.locate_byte)
        if max_columns and cells.columns.max(initial=0) >= max_columns:
            cells, is_truncated = cells.select_cells(cells.columns < max_columns), True
        chunk_rows = cells.to_rows(max_rows - len(rows))
        rows += [row or [""] for row in chunk_rows]
        starts += (chunk_starts + offset).tolist()
        offset += len(chunk.text)
        cell_count += sum(map(len, chunk_rows))
        if len(rows) == max_rows or is_sample_full(len(rows), cell_count):
            break
    starts = [*starts, offset][: len(rows) + 1]
    if len(rows) > 1 and may_have_index:
        # A separator at the end of the header makes the last column the unnamed one.
        trailing_separator = re.escape(separator.encode()) + rb' *("")? *[\r\n]'
        if separator == " " or not re.search(trailing_separator, lines.text[starts[0] : starts[1]]):
            header.insert_index_name(rows)
    counts = (len(lines.text[start:stop].splitlines()) for start, stop in pairwise([0, *starts]))
    line_offsets = list(accumulate(counts, initial=(lines.first_line or 1) - 1))[1:]
    sample = TableSample(lines.file, rows, line_offsets=line_offsets)
    return CsvHead(lines, sample, starts, is_truncated)


def _split_lines(lines: Lines) -> Iterator[Lines]:
    """Yield `lines` in small blocks, so that no more is parsed than the sample needs."""
    while match := _CHUNK.match(lines.text):
        yield lines._replace(text=match[0])
        lines = lines.skip_bytes(match.end())


def get_preamble(head: CsvHead, header_index: int | None, plan: TablePlan) -> CsvPreamble:
    """Return the preamble of a file whose header is the row `header_index` of its `head`."""
    line_offsets = head.sample.line_offsets
    if header_index is None:
        return CsvPreamble(plan.names, "", line_offsets[0])
    start, stop = head.row_starts[header_index : header_index + 2]
    names = head.sample.rows[header_index]
    names = names + [""] * (plan.names.count("") - names.count(""))
    header_line = head.lines.text[start:stop].splitlines()[0].decode()
    return CsvPreamble(names, header_line, line_offsets[header_index + 1])
