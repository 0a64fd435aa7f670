"""Tokenization of delimited text. Every `text` is a byte array that ends with a line terminator."""

from typing import NamedTuple

import numpy as np

from closedsets_core.blocks import Bytes, Int64s, Labels
from closedsets_core.kernels.decorators import inline, kernel

SUCCESS, BAD_QUOTE, STRAY_QUOTE, TOO_WIDE, TOO_NARROW = range(5)
# Values of `Syntax.row_width` for text that is not a table of a known width.
TRUST_QUOTES, RAGGED = -1, 0

_TAB, _LINE_FEED, _RETURN, _SPACE, _QUOTE, _APOSTROPHE, _BACKSLASH = b"\t\n\r \"'\\"


class Syntax(NamedTuple):
    separator: int  # a byte; a space means any run of spaces and tabs
    separator_length: int  # the number of consecutive `separator` bytes between two cells
    code_quotes: bool  # either quote character, and backslash escapes, which are not decoded
    min_width: int  # a row with fewer cells is an error
    open_ended: bool  # cells beyond `targets` are kept, instead of being an error
    row_width: int  # the number of columns, for detecting stray quotes
    targets: Int64s  # [columns] the column's index in the result, or -1 to skip it


class CellBuffers(NamedTuple):
    """Receives the non-empty cells. Each array has at least `len(text) // 2 + 1` elements."""

    rows: Int64s  # [cells] blank rows are not counted
    columns: Int64s  # [cells]
    strings: Labels  # [cells], with `len(text)` bytes
    row_starts: Int64s  # [rows] offsets into the text


@inline
def _get_byte(text: Bytes, offset: int) -> int:
    return text[np.uint64(offset)]


@inline
def _is_line_end(byte: int) -> bool:
    return (byte == _LINE_FEED) | (byte == _RETURN)


@inline
def _is_cell_end(byte: int, separator: int) -> bool:
    return (byte == separator) | _is_line_end(byte) | ((byte == _TAB) & (separator == _SPACE))


@inline
def _is_blank(byte: int, separator: int) -> bool:
    # Exported tables have occasional zero bytes.
    return (byte == _SPACE) | (byte == 0) | ((byte == _TAB) & (separator != _TAB))


@inline
def _skip_blanks(text: Bytes, offset: int, separator: int) -> int:
    while _is_blank(_get_byte(text, offset), separator):
        offset += 1
    return offset


@inline
def _trim_cell(text: Bytes, start: int, stop: int, separator: int) -> tuple[int, int]:
    """Return the range `start:stop` without blanks and no-break spaces (C2 A0) at its ends."""
    while stop > start:
        first, last = _get_byte(text, start), _get_byte(text, stop - 1)
        if _is_blank(last, separator):
            stop -= 1
        elif _is_blank(first, separator):
            start += 1
        elif last == 0xA0 and stop - start > 1 and _get_byte(text, stop - 2) == 0xC2:
            stop -= 2
        elif first == 0xC2 and stop - start > 1 and _get_byte(text, start + 1) == 0xA0:
            start += 2
        else:
            break
    return start, stop


@inline
def _find_closing_quote(text: Bytes, offset: int, code_quotes: bool) -> tuple[int, bool]:
    """Return the offset of the quote that closes the one at `offset`, or -1.

    The second value is true if a control character, such as a line terminator, is between them.
    """
    quote = _get_byte(text, offset)
    has_control = False
    offset += 1
    while offset < len(text) - 1:
        byte = _get_byte(text, offset)
        has_control |= byte <= _RETURN
        if byte == quote:
            if code_quotes or _get_byte(text, offset + 1) != quote:
                return offset, has_control
            offset += 1
        elif code_quotes:
            if _is_line_end(byte):
                break
            offset += byte == _BACKSLASH
        offset += 1
    return -1, has_control


@inline
def _contains_rows(text: Bytes, start: int, stop: int, column: int, syntax: Syntax) -> bool:
    """Return whether the quoted range `start:stop` in `column` seems to be rows, not one cell.

    In a table, each line must have the table's width when the quotes are taken literally.
    """
    line_count = separator_bytes = 0
    row_bytes = column * syntax.separator_length  # the separator bytes in the current line
    full_row_bytes = (syntax.row_width - 1) * syntax.separator_length
    for offset in range(start, stop):
        byte = _get_byte(text, offset)
        if byte == syntax.separator:
            separator_bytes += 1
            row_bytes += 1
        elif _is_line_end(byte) and not _is_line_end(_get_byte(text, offset - 1)):
            if syntax.row_width != RAGGED and row_bytes < full_row_bytes:
                return False
            line_count += 1
            row_bytes = 0
    if syntax.row_width == RAGGED:
        return line_count > 1 or (line_count > 0 and separator_bytes > 0)
    return line_count > 0 and separator_bytes > 0 and row_bytes >= column * syntax.separator_length


@kernel
def find_cells(text: Bytes, syntax: Syntax, buffers: CellBuffers) -> tuple[int, int, int, int]:
    """Write the cells of `text` to `buffers`.

    Returns a status, the offset of the error if there is one, and the numbers of rows and cells.
    """
    separator, separator_length, code_quotes, min_width, open_ended, row_width, targets = syntax
    offsets, output = buffers.strings
    offset = row = cell_count = output_size = offsets[0] = 0
    while offset < len(text):
        row_start, column, is_blank_row = offset, 0, True
        while True:
            offset = start = _skip_blanks(text, offset, separator)
            first = _get_byte(text, offset)
            has_doubled_quotes = False
            if first == _QUOTE or (code_quotes and first == _APOSTROPHE):
                stop, has_control = _find_closing_quote(text, offset, code_quotes)
                if stop < 0:
                    return BAD_QUOTE, start, row, cell_count
                if has_control and row_width != TRUST_QUOTES:  # noqa: SIM102
                    if _contains_rows(text, start + 1, stop, column, syntax):
                        return STRAY_QUOTE, start, row, cell_count
                offset = stop + 1
                if separator != _SPACE:
                    offset = _skip_blanks(text, offset, separator)
                if not _is_cell_end(_get_byte(text, offset), separator):
                    return BAD_QUOTE, start, row, cell_count
                start += 1
                if not code_quotes:
                    start, stop = _trim_cell(text, start, stop, _TAB)
                    has_doubled_quotes = True
            else:
                while not _is_cell_end(_get_byte(text, offset), separator):
                    offset += 1
                start, stop = _trim_cell(text, start, offset, separator)
            if stop > start:
                is_blank_row = False
                if column >= len(targets) and not open_ended:
                    return TOO_WIDE, row_start, row, cell_count
                target = targets[column] if column < len(targets) else column
                if target >= 0:
                    while start < stop:
                        byte = _get_byte(text, start)
                        output[np.uint64(output_size)] = byte
                        output_size += 1
                        start += 1 + (has_doubled_quotes & (byte == _QUOTE))
                    buffers.rows[np.uint64(cell_count)] = row
                    buffers.columns[np.uint64(cell_count)] = target
                    cell_count += 1
                    offsets[np.uint64(cell_count)] = output_size
            column += 1
            if _is_line_end(_get_byte(text, offset)):
                offset += 1
                break
            offset += separator_length
        if not is_blank_row:
            if column < min_width:
                return TOO_NARROW, row_start, row, cell_count
            buffers.row_starts[row] = row_start
            row += 1
    return SUCCESS, 0, row, cell_count


@kernel
def find_last_row_end(text: Bytes, separator: int) -> int:
    """Return the offset after the last line terminator that is not inside a quoted cell."""
    offset = row_end = 0
    while offset < len(text):
        offset = _skip_blanks(text, offset, separator)
        if _get_byte(text, offset) == _QUOTE:
            offset, _ = _find_closing_quote(text, offset, False)
            if offset < 0:
                break
        while not _is_cell_end(_get_byte(text, offset), separator):
            offset += 1
        offset += 1
        if _is_line_end(_get_byte(text, offset - 1)):
            row_end = offset
    return row_end
