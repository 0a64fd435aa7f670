"""Parsing of text with a separator between cells.

A kernel does the work, because PyArrow's parser rejects ragged rows and reports no line numbers,
and the csv module creates an object for every cell.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from closedsets_core.blocks import Bytes, Int64s, Labels
from closedsets_core.errors import Message, Option
from closedsets_core.kernels.parsing import delimited as kernels
from closedsets_core.readers import strings
from closedsets_core.readers.location import Location
from closedsets_core.readers.tables.cells import Cells
from closedsets_core.readers.text import MAX_LINE_BYTES, Lines

_ERROR_MESSAGES = {
    kernels.BAD_QUOTE: Message(
        "A quoted cell does not end at its closing quote. Quote the whole cell, and double each "
        "quote inside it."
    ),
    kernels.STRAY_QUOTE: Message(
        "A quote opens a cell that includes the following rows. Remove the quote, or if the cell "
        "does have several lines, add ",
        Option("input_format", "csv"),
        ".",
    ),
    kernels.TOO_WIDE: Message(
        "The row has more cells than the table has columns. Quote any cell that contains the "
        "separator."
    ),
    kernels.TOO_NARROW: Message(
        "The row has fewer cells than the table has columns. Complete or remove it."
    ),
}
_ESCAPE = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\(?:x[0-9a-fA-F]{2}|U000[0-9a-fA-F]{5}|[bfnrt]|(.))")
_PARENTHESES = rb'[(\[](?!%(separator)s)[\w\x80-\xf4][^][()"\r\n]*+[])]'
# Bytes that never occur in UTF-8. They replace each byte of a separator, so offsets do not change.
_LONG_SEPARATOR_BYTE, _MASKED_SEPARATOR_BYTE = b"\xff", b"\xfe"


class Dialect(NamedTuple):
    separator: bytes
    masks_parentheses: bool
    syntax: kernels.Syntax


def build_dialect(
    separator: str,
    targets: Iterable[int] | None = None,
    min_width: int = 0,
    open_ended: bool = True,
    code_quotes: bool = False,
    row_width: int = kernels.TRUST_QUOTES,
    masks_parentheses: bool = False,
) -> Dialect:
    """Return the dialect for `separator`, which is any string.

    With `masks_parentheses`, a separator inside parentheses or square brackets is part of the cell.
    `kernels.Syntax` describes the other parameters.
    """
    encoded = separator.encode()
    syntax = kernels.Syntax(
        (encoded if len(encoded) == 1 else _LONG_SEPARATOR_BYTE)[0],
        len(encoded),
        code_quotes,
        min_width,
        open_ended,
        row_width,
        np.array(list(targets or ()), np.int64),
    )
    return Dialect(encoded, masks_parentheses, syntax)


def parse_block(lines: Lines, dialect: Dialect) -> Cells:
    return parse_text(lines.text, dialect, lines.locate_byte)[0]


def parse_text(
    content: bytes, dialect: Dialect, locate_byte: Callable[[int], Location]
) -> tuple[Cells, Int64s]:
    """Return the cells of `content`, and the offset at which each row starts."""
    separator, masks_parentheses, syntax = dialect
    if is_masked := masks_parentheses and (b"(" in content or b"[" in content):
        mask = _MASKED_SEPARATOR_BYTE * len(separator)
        pattern = _PARENTHESES % {b"separator": re.escape(separator)}
        content = re.sub(pattern, lambda match: match[0].replace(separator, mask), content)
    text = _prepare_text(content, separator)
    rows, columns, offsets, starts = (np.empty(len(text) // 2 + 1, np.int64) for _ in range(4))
    output = np.empty(len(text), np.uint8)
    buffers = kernels.CellBuffers(rows, columns, Labels(offsets, output), starts)
    status, error_offset, row_count, cell_count = kernels.find_cells(text, syntax, buffers)
    if status != kernels.SUCCESS:
        raise locate_byte(error_offset).make_error(_ERROR_MESSAGES[status])
    values = Labels(offsets[: cell_count + 1], output[: offsets[cell_count]])
    if is_masked or len(separator) > 1:
        replaced = np.flatnonzero(values.text >= _MASKED_SEPARATOR_BYTE[0])
        values.text[replaced] = np.resize(np.frombuffer(separator, np.uint8), len(replaced))
    if syntax.code_quotes and b"\\" in content:
        values = strings.map_distinct(values, _decode_escapes)
    rows, columns = rows[:cell_count], columns[:cell_count]
    cells = Cells(row_count, rows, columns, values, lambda row: locate_byte(starts[row]))
    return cells, starts[:row_count]


def _prepare_text(content: bytes, separator: bytes) -> Bytes:
    """Return `content` as the kernels need it: terminated, and with a separator of equal bytes."""
    if len(separator) > 1:
        content = content.replace(separator, _LONG_SEPARATOR_BYTE * len(separator))
    text = np.empty(len(content) + 1, np.uint8)
    text[:-1] = np.frombuffer(content, np.uint8)
    text[-1] = ord("\n")
    return text


def _decode_escapes(label: bytes) -> bytes:
    """Decode the backslash escapes of Python and JSON in `label`."""

    def decode_escape(match: re.Match[str]) -> str:
        if match[1]:
            return match[1]
        # JSON writes a character outside the Basic Multilingual Plane as a surrogate pair.
        code_units = match[0].encode().decode("unicode_escape").encode("utf-16", "surrogatepass")
        return code_units.decode("utf-16", "replace")

    return _ESCAPE.sub(decode_escape, label.decode()).encode()


def find_last_row_end(text: bytes, separator: str) -> int:
    """Return the length of the complete rows in `text`, which consists of complete lines."""
    if b'"' not in text:
        return len(text)
    encoded, _, syntax = build_dialect(separator)
    return min(len(text), kernels.find_last_row_end(_prepare_text(text, encoded), syntax.separator))


def align_to_rows(blocks: Iterable[Lines], separator: str) -> Iterator[Lines]:
    """Yield the text of `blocks`, in blocks that do not end inside a quoted cell."""
    pending: list[Lines] = []
    pending_size = retry_size = 0
    for lines in blocks:
        pending.append(lines)
        pending_size += len(lines.text)
        # Retrying only at twice the size keeps the time linear when a quote never closes.
        if pending_size < retry_size:
            continue
        lines = _concatenate_lines(pending)
        end = find_last_row_end(lines.text, separator)
        yield lines._replace(text=lines.text[:end])
        pending = [lines.skip_bytes(end)] if end < pending_size else []
        pending_size -= end
        retry_size = min(2 * pending_size, MAX_LINE_BYTES)
        if pending_size > MAX_LINE_BYTES:
            raise pending[0].locate_line().make_error(_ERROR_MESSAGES[kernels.BAD_QUOTE])
    if pending:
        yield _concatenate_lines(pending)


def _concatenate_lines(blocks: list[Lines]) -> Lines:
    return blocks[0]._replace(text=b"".join(lines.text for lines in blocks))
