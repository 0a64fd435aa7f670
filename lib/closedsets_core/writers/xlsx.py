"""Any result table as an Excel worksheet."""

import datetime
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from closedsets_core.errors import InputError
from closedsets_core.results.table import ResultTable
from closedsets_core.writers.labels import format_terminal_label
from closedsets_core.writers.table_text import format_labels, format_text_columns, get_decimals

# Excel's limits. The header takes one more row.
MAX_ROW_COUNT = 2**20 - 1
_MAX_CELL_LENGTH = 2**15 - 1
_MIN_COLUMN_WIDTH, _MAX_COLUMN_WIDTH = 10, 60
_FILTER_BUTTON_WIDTH = 4
# A constant, so that equal results give equal bytes.
_CREATION_TIME = datetime.datetime(2000, 1, 1, tzinfo=datetime.UTC)


def check_row_count(row_count: int) -> None:
    """Raise `InputError` if a worksheet cannot hold `row_count` rows."""
    if row_count > MAX_ROW_COUNT:
        raise InputError(
            f"The result has more than {MAX_ROW_COUNT:,} rows, which is the limit of an xlsx "
            "worksheet. Select fewer rows, or write csv or parquet."
        )


def write_xlsx(
    file: BinaryIO,
    sheet_name: str,
    schema: ResultTable,
    tables: Iterable[ResultTable],
    labels: Sequence[object],
    spill_directory: Path | None,
) -> None:
    """Write `tables`, which have the columns of `schema`, in constant memory.

    Itemsets are comma-separated lists of `labels`. All labels are string cells, never formulas.
    """
    with TemporaryDirectory(dir=spill_directory) as directory:
        options = {"constant_memory": True, "tmpdir": directory}
        workbook = xlsxwriter.Workbook(file, options)
        workbook.set_properties({"created": _CREATION_TIME})
        sheet = workbook.add_worksheet(sheet_name)
        try:
            _fill_sheet(workbook, sheet, schema, tables, labels)
            workbook.close()
        except FileCreateError as error:
            raise error.args[0] from None
        finally:
            sheet.row_data_fh.close()


def _fill_sheet(
    workbook: Any,
    sheet: Any,
    schema: ResultTable,
    tables: Iterable[ResultTable],
    labels: Sequence[object],
) -> None:
    """Write the header and the rows, and set the column widths and the filter buttons."""
    names = schema.column_names
    text_column_count = len(names) - len(schema.measures)
    formats = [workbook.add_format({"num_format": "@"})] * text_column_count
    for name, values in schema.measures.items():
        number_format = _get_number_format(get_decimals(name, values))
        formats.append(workbook.add_format({"num_format": number_format, "align": "right"}))
    widths = [max(_MIN_COLUMN_WIDTH, len(name) + _FILTER_BUTTON_WIDTH) for name in names]
    sheet.write_row(0, 0, names, workbook.add_format({"bold": True, "bottom": 1}))

    label_strings, row = format_labels(labels, format_terminal_label), 0
    for table in tables:
        check_row_count(row + table.row_count)
        texts = [column.to_pylist() for column in format_text_columns(table, label_strings, str)]
        for column, strings in enumerate(texts):
            widths[column] = max(widths[column], max(map(len, strings), default=0))
        for cells in zip(*texts, *(v.tolist() for v in table.measures.values()), strict=True):
            row += 1
            for column, value in enumerate(cells):
                if column < text_column_count:
                    _write_text(sheet, row, column, value, formats[column])
                elif math.isfinite(value):
                    sheet.write_number(row, column, value, formats[column])
                elif math.isinf(value):
                    sheet.write_string(row, column, "inf", formats[column])

    for column, width in enumerate(widths):
        sheet.set_column(column, column, min(width, _MAX_COLUMN_WIDTH))
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, row, len(names) - 1)
    if row:
        # Labels that are digits would each show a warning.
        cell_range = xlsxwriter.utility.xl_range(1, 0, row, text_column_count - 1)
        sheet.ignore_errors({"number_stored_as_text": cell_range})


def _get_number_format(decimals: int | None) -> str:
    if decimals is None:
        return "0.00E+00"
    return f"0.{'0' * decimals}" if decimals else "#,##0"


def _write_text(sheet: Any, row: int, column: int, text: str, cell_format: Any) -> None:
    """Write `text` verbatim as a string cell."""
    if len(text.encode("utf-16-le")) > 2 * _MAX_CELL_LENGTH:
        raise InputError(
            f"Row {row:,} has a cell of more than {_MAX_CELL_LENGTH:,} characters, which is the "
            "limit of an xlsx worksheet. Write csv or parquet."
        )
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would copy such a string into the file as XML. It escapes fragments.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], cell_format)
    else:
        sheet.write_string(row, column, text, cell_format)
