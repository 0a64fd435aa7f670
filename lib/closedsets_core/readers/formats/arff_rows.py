"""Parsing of ARFF rows. They are rewritten as comma-separated text, for the delimited parser."""

import re
from typing import NamedTuple

import numpy as np

from closedsets_core.blocks import Labels, concatenate_blocks
from closedsets_core.readers import strings
from closedsets_core.readers.tables import delimited
from closedsets_core.readers.tables.cells import Cells, concatenate_cells
from closedsets_core.readers.text import Lines

QUOTED = rb"""'(?:[^'\\\r\n]|\\.)*+'|"(?:[^"\\\r\n]|\\.)*+\""""
DIALECT = delimited.build_dialect(",", code_quotes=True)

# Control characters stand for syntax, so that no quoted value can be mistaken for it.
_STRING, _SPARSE_ROW, _WEIGHT, _QUESTION_MARK = b"\x01", b"\x02", b"\x03", b"\x04"
# A quoted question mark is a value, and an empty string is missing.
_SUBSTITUTES = {b"'?'": _QUESTION_MARK, b'"?"': _QUESTION_MARK, b"''": b"?", b'""': b"?"}
_STRING_OR_COMMENT = re.compile(rb"(?<![^\s,{])(%s)|%%[^\r\n]*" % QUOTED)
_WEIGHT_SUFFIX = re.compile(rb"(?<=[^\s,])[ \t,]*+\{[ \t]*+([^\s{},]++)[ \t]*+\}[ \t]*+(?=[\r\n])")
_SPARSE_VALUES = re.compile(rb"(?<![^\r\n])[ \t]*+\{([^{}\r\n]*+)\}")
_TAB_SEPARATOR = re.compile(rb"[ ,]*\t[ \t,]*")
_BLANKS = re.compile(rb"[ \t,]+")


class RowFormat(NamedTuple):
    """How to parse the rows of one file. Arrays have an element for each attribute."""

    targets: np.ndarray  # the column of the attribute in the result, or -1 to omit it
    defaults: Labels  # its value where a sparse row omits it, or an empty string
    weight_column: int | None  # the column of the instance weights in the result
    has_space_separator: bool  # spaces separate dense values, besides commas and tabs


def strip_comments(lines: Lines) -> Lines:
    if b"%" not in lines.text:
        return lines
    return lines._replace(text=_STRING_OR_COMMENT.sub(rb"\1", lines.text))


def parse_rows(row_format: RowFormat, lines: Lines) -> Cells:
    """Return the cells of `lines`, without missing values."""
    text = normalize_syntax(lines.text, row_format.has_space_separator)
    cells = delimited.parse_block(lines._replace(text=text), DIALECT)
    first_bytes = cells.strings.text[cells.strings.offsets[:-1]]
    is_weight = first_bytes == ord(_WEIGHT)
    is_sparse_row = np.zeros(cells.row_count, bool)
    is_sparse_row[cells.rows[first_bytes == ord(_SPARSE_ROW)]] = True
    is_sparse = is_sparse_row[cells.rows]
    parts = [_select_dense_values(cells.select_cells(~is_sparse & ~is_weight), row_format)]
    if is_sparse_row.any():
        sparse = _select_sparse_values(cells.select_cells(is_sparse & ~is_weight), row_format)
        parts += [_drop_missing(sparse), _build_defaults(sparse, is_sparse_row, row_format)]
    values = parts[0] if len(parts) == 1 else _sort_cells(concatenate_cells(parts))
    targets = row_format.targets[values.columns]
    values = values._replace(columns=targets).select_cells(targets >= 0)
    values = restore_values(values)
    weights = cells.select_cells(is_weight)
    if row_format.weight_column is not None:
        return concatenate_cells([values, _build_weights(weights, row_format.weight_column)])
    if len(weights.rows):
        raise cells.locate_row(weights.rows[0]).make_error(
            "The row has an instance weight, so a column cannot be the weight too."
        )
    return values


def normalize_syntax(text: bytes, has_space_separator: bool) -> bytes:
    """Rewrite `{0 a, 2 b}, {5}` as the cells `_SPARSE_ROW`, 0, a, 2, b and `_WEIGHT` + 5."""
    quoted_values: list[bytes] = []
    if any(mark in text for mark in b"'\"%"):
        tokens = _STRING_OR_COMMENT.split(text)
        quoted_values = list(filter(None, tokens[1::2]))
        tokens[1::2] = [_STRING if token else b"" for token in tokens[1::2]]
        text = b"".join(tokens)
    if b"{" in text:
        text = _WEIGHT_SUFFIX.sub(b"," + _WEIGHT + rb"\1", text)
        text = _SPARSE_VALUES.sub(_rewrite_sparse_values, text)
    if has_space_separator or b"\t" in text:
        text = (_BLANKS if has_space_separator else _TAB_SEPARATOR).sub(b",", b"\n" + text)
        text = text.replace(b"\n,", b"\n").replace(b"\r,", b"\r")[1:]
    else:
        # An empty last value is missing, and must not make its row too short.
        text = text.replace(b",\n", b",?\n").replace(b",\r", b",?\r")
    if not quoted_values:
        return text
    tokens = [b""] * (2 * len(quoted_values) + 1)
    tokens[::2] = text.split(_STRING, len(quoted_values))
    tokens[1::2] = map(_SUBSTITUTES.get, quoted_values, quoted_values)
    return b"".join(tokens)


def restore_values(cells: Cells) -> Cells:
    """Return `cells` with the quoted question marks that `normalize_syntax` has replaced."""
    if ord(_QUESTION_MARK) not in cells.strings.text:
        return cells
    texts = strings.map_distinct(cells.strings, lambda text: text.replace(_QUESTION_MARK, b"?"))
    return cells._replace(strings=texts)


def _rewrite_sparse_values(match: re.Match[bytes]) -> bytes:
    return (_SPARSE_ROW + b"," + match[1].replace(b" ", b",")).rstrip(b",")


def _select_dense_values(cells: Cells, row_format: RowFormat) -> Cells:
    """Check the width of the dense rows in `cells`, and drop their missing values."""
    width = len(row_format.targets)
    is_last = np.diff(cells.rows, append=-1) != 0
    values = _drop_missing(cells)
    invalid_rows = [
        *cells.rows[is_last & (cells.columns < width - 1)][:1],
        *values.rows[values.columns >= width][:1],
    ]
    if invalid_rows:
        raise cells.locate_row(min(invalid_rows)).make_error(
            f"The row does not have one value for each of the {width:,} attributes."
        )
    return values


def _select_sparse_values(cells: Cells, row_format: RowFormat) -> Cells:
    """Return the values of the sparse rows in `cells`, in the columns that their indices name."""
    starts = np.searchsorted(cells.rows, np.arange(cells.row_count + 1))
    positions = np.arange(len(cells.rows)) - starts[cells.rows]
    is_value = (positions % 2 == 0) & (positions > 0)
    values = cells.select_cells(is_value)
    indices, inverse = strings.factorize(
        strings.gather(cells.strings, np.flatnonzero(is_value) - 1)
    )
    numbers = [
        int(index) if index.isdigit() and len(index) < 10 else -1 for index in indices.tolist()
    ]
    columns = np.array(numbers, np.int64)[inverse]
    cell_counts = np.diff(starts)
    invalid_rows = [
        *np.flatnonzero((cell_counts > 0) & (cell_counts % 2 == 0))[:1],
        *values.rows[(columns < 0) | (columns >= len(row_format.targets))][:1],
    ]
    if invalid_rows:
        raise cells.locate_row(min(invalid_rows)).make_error(
            "Expected a sparse row such as {0 t, 5 t}, with the indices of declared attributes."
        )
    return values._replace(columns=columns)


def _build_defaults(values: Cells, is_sparse_row: np.ndarray, row_format: RowFormat) -> Cells:
    """Return the cells that the sparse rows omit. `values` are the cells that they list."""
    has_default = np.diff(row_format.defaults.offsets) > 0
    is_omitted = np.repeat(is_sparse_row[:, None], has_default.sum(), axis=1)
    is_listed = has_default[values.columns]
    default_indices = np.cumsum(has_default) - 1
    is_omitted[values.rows[is_listed], default_indices[values.columns[is_listed]]] = False
    rows, indices = np.nonzero(is_omitted)
    columns = np.flatnonzero(has_default)[indices]
    defaults = strings.gather(row_format.defaults, columns)
    return values._replace(rows=rows, columns=columns, strings=defaults)


def _build_weights(weights: Cells, column: int) -> Cells:
    """Return a cell in `column` for each row: its weight among `weights`, or else 1."""
    texts = strings.map_distinct(weights.strings, lambda text: text.removeprefix(_WEIGHT))
    indices = np.zeros(weights.row_count, np.int64)
    indices[weights.rows] = np.arange(1, len(weights.rows) + 1)
    return weights._replace(
        rows=np.arange(weights.row_count),
        columns=np.full(weights.row_count, column),
        strings=strings.gather(concatenate_blocks([Labels.from_bytes([b"1"]), texts]), indices),
    )


def _drop_missing(cells: Cells) -> Cells:
    offsets, text = cells.strings
    return cells.select_cells((np.diff(offsets) != 1) | (text[offsets[:-1]] != ord("?")))


def _sort_cells(cells: Cells) -> Cells:
    """Return `cells` in the order of their rows, and within a row in the order of their columns."""
    order = np.lexsort((cells.columns, cells.rows))
    texts = strings.gather(cells.strings, order)
    return cells._replace(rows=cells.rows[order], columns=cells.columns[order], strings=texts)
