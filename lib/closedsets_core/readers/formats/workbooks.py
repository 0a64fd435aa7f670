"""Tables in Excel workbooks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count, islice
from typing import Any, TypeAlias

import numpy as np

from closedsets_core.errors import Message, Option
from closedsets_core.readers import strings
from closedsets_core.readers.files import InputFile
from closedsets_core.readers.formats import objects
from closedsets_core.readers.formats.csv_files import find_part_header
from closedsets_core.readers.formats.partitions import infer_schema
from closedsets_core.readers.formats.sheets import Sheet
from closedsets_core.readers.inference import header
from closedsets_core.readers.inference.sample import (
    SAMPLE_CELLS,
    SAMPLE_ROWS,
    TableSample,
)
from closedsets_core.readers.location import Location
from closedsets_core.readers.options import ReadOptions
from closedsets_core.readers.reader import Reader
from closedsets_core.readers.tables.cells import (
    CellJobs,
    Cells,
    Rows,
    drop_empty_cells,
    flatten_cells,
)
from closedsets_core.readers.tables.plan import TablePlan, normalize_name
from closedsets_core.readers.tables.reader import describe_repeated_headers, read_table
from closedsets_core.runtime.memory_budget import WorkbookShares
from closedsets_core.runtime.resources import Resources

IndexedRow: TypeAlias = tuple[int, list[Any]]


@dataclass
class _SkippedCells:
    """What one pass over the workbooks has left out, for the summary."""

    header_count: int = 0
    remark_count: int = 0
    first_remark: str = ""

    def get_warnings(self) -> list[Message]:
        warnings = describe_repeated_headers(self.header_count)
        if self.remark_count:
            cells = "1 cell" if self.remark_count == 1 else f"{self.remark_count:,} cells"
            warnings.append(
                Message(f"Skipped {cells} beside the table, such as {self.first_remark!r:.60}.")
            )
        return warnings


class _SheetTable:
    """The table in a sheet, without the remarks that are beside it."""

    def __init__(
        self, file: InputFile, options: ReadOptions, resources: Resources, share: float
    ) -> None:
        self.sheet = Sheet(file, options, resources, share)
        row_count = min(SAMPLE_ROWS, 30 + SAMPLE_CELLS // (self.sheet.width + 1))
        head = list(islice(self.sheet.iter_rows(options.skip_lines, False), row_count))
        rows = self._parse_rows(head)[0].to_rows(row_count)
        top_row = next((row for row in rows if len(row) > 1), [])
        # The planner knows only the header's columns, so those beyond it are ignored here.
        positions = {
            name: int(name) - 1
            for name in options.ignore
            if header.is_position(name) and name not in top_row
            if len(top_row) < int(name) <= self.sheet.width
        }
        self.options = replace(options, ignore=[n for n in options.ignore if n not in positions])
        self._ignored_columns = list(positions.values())
        self._gap_column = _find_gap_column(rows, self.sheet.width, self.options)
        cells, indices = self._parse_rows(list(self.clear_remarks(head, _SkippedCells())))
        self.sample = TableSample(file.name, cells.to_rows(row_count), line_offsets=indices)

    def clear_remarks(
        self, rows: Iterable[IndexedRow], skipped: _SkippedCells
    ) -> Iterator[IndexedRow]:
        """Yield `rows` without ignored columns, and without cells beyond a blank gap column."""
        gap = self._gap_column
        for index, row in rows:
            for column in self._ignored_columns:
                row[column] = ""
            if gap is not None and row[gap] == "":
                remarks = [objects.format_value(value) for value in row[gap:] if value != ""]
                skipped.remark_count += len(remarks)
                skipped.first_remark = skipped.first_remark or next(iter(remarks), "")
                row[gap:] = [""] * (len(row) - gap)
            yield index, row

    def iter_cell_jobs(
        self, plan: TablePlan, header_index: int | None, skipped: _SkippedCells, block_bytes: int
    ) -> CellJobs:
        """Yield jobs for the rows below the header, which is row `header_index` of the sample."""
        names, start = plan.names, self.options.skip_lines
        if header_index is not None:
            names, start = self.sample.rows[header_index], self.sample.line_offsets[header_index]
            names = names + [""] * (plan.names.count("") - names.count(""))
        width = self.sheet.width
        targets = np.array(plan.map_columns(names, self.sheet.path) + [len(plan.names)] * width)
        rows = self.clear_remarks(self.sheet.iter_rows(start, True), skipped)
        if header_index is not None:
            header_row = next(rows)[1]
            if any(map(str.isalpha, "".join(names))):
                rows = _skip_headers(rows, header_row, skipped)
        while batch := list(islice(rows, block_bytes // (16 * width) + 1)):
            yield partial(self._parse_batch, batch, plan, targets)

    def _parse_batch(self, rows: list[IndexedRow], plan: TablePlan, targets: np.ndarray) -> Cells:
        cells = self._parse_rows(rows)[0]
        columns = targets[cells.columns]
        is_unnamed = columns >= len(plan.names)
        if plan.layout in ("one-hot", "categorical") and is_unnamed.any():
            index = is_unnamed.argmax()
            raise cells.locate_row(cells.rows[index]).make_error(
                "A cell is in a column with no name. Name the column, clear the cell, or add ",
                Option("ignore", [str(cells.columns[index] + 1)]),
                ".",
            )
        return cells._replace(columns=columns).select_cells(columns >= 0)

    def _parse_rows(self, rows: list[IndexedRow]) -> tuple[Cells, list[int]]:
        """Return the cells of the `rows` that are not blank, and each one's index in the sheet."""
        values = list(chain.from_iterable(row for _, row in rows))
        texts = objects.encode_values(values, set(map(type, values)))
        texts = strings.map_distinct(texts, lambda text: text.decode().strip(" \xa0").encode())
        positions, texts = drop_empty_cells(np.arange(len(values)), texts)
        non_blank, cell_rows = np.unique(positions // self.sheet.width, return_inverse=True)
        indices = [rows[row][0] for row in non_blank.tolist()]

        def locate_row(row: int) -> Location:
            return Location(self.sheet.path, row=indices[row] + 1)

        columns = positions % self.sheet.width
        return Cells(len(indices), cell_rows, columns, texts, locate_row), indices


def read_workbooks(files: list[InputFile], options: ReadOptions, resources: Resources) -> Reader:
    """Return a reader of one sheet from each of `files`."""
    # The first sheet is loaded before any baskets are in memory, and later ones beside them.
    share = 1 if len(files) == 1 else WorkbookShares.SHEET
    loaded_tables = [_SheetTable(files[0], options, resources, share)]
    schema = infer_schema(loaded_tables[0].sample, loaded_tables[0].options, files)
    skipped = _SkippedCells()

    def iter_file_jobs(file: InputFile) -> CellJobs:
        table = (
            loaded_tables.pop() if loaded_tables else _SheetTable(file, options, resources, share)
        )
        header_index = schema.header_index
        if file is not files[0]:
            header_index = find_part_header(table.sample, schema.file_plan)
        return table.iter_cell_jobs(schema.file_plan, header_index, skipped, resources.block_bytes)

    def iter_jobs() -> CellJobs:
        skipped.header_count = skipped.remark_count = 0
        for file in files:
            yield from schema.add_partition_cells(iter_file_jobs(file), file.partition_values)

    reader = read_table(loaded_tables[0].sheet.description, schema.plan, iter_jobs, resources)
    reader.has_sheets = True
    reader.add_warnings(skipped.get_warnings)
    return reader


def _find_gap_column(rows: Rows, width: int, options: ReadOptions) -> int | None:
    """Return the blank column that separates the table in `rows` from remarks, if there is one.

    Remarks are in at most half of the rows, never repeat, and are not named by `options`.
    """
    used = {column for row in rows for column, cell in enumerate(row) if cell}
    gap = next(column for column in count(min(used, default=width)) if column not in used)
    side_rows = [row[gap:] for row in rows if len(row) > gap]
    remarks = flatten_cells(side_rows)
    references = {*map(normalize_name, remarks), *map(str, range(gap + 1, width + 1))}
    is_named = not references.isdisjoint(map(normalize_name, options.columns))
    is_sparse = 0 < 2 * len(side_rows) <= len(rows) and len(set(remarks)) == len(remarks)
    return gap if is_sparse and not is_named else None


def _skip_headers(
    rows: Iterable[IndexedRow], header_row: list[Any], skipped: _SkippedCells
) -> Iterator[IndexedRow]:
    """Omit the copies of `header_row` that tables have when they were pasted together."""
    for index, row in rows:
        if row == header_row:
            skipped.header_count += 1
        else:
            yield index, row
