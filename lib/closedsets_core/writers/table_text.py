"""Any result table as `csv`, `jsonl` or a terminal table, formatted by Arrow's string functions."""

from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from closedsets_core.results.table import DictionaryColumn, ResultTable
from closedsets_core.writers.arrow import build_list_array
from closedsets_core.writers.labels import (
    format_csv_cell,
    format_csv_label,
    format_json_label,
    format_terminal_label,
)

# For each format: the functions for a label in a list, and for one that is a whole cell.
_LABEL_FORMATTERS = {
    "csv": (format_csv_label, format_csv_cell),
    "jsonl": (format_json_label, format_json_label),
    "table": (format_terminal_label, format_terminal_label),
}
_MIN_COLUMN_WIDTH = 11
_DECIMALS = {"confidence": 3, "lift": 2}


def get_decimals(name: str, values: np.ndarray) -> int | None:
    """Return the decimal places that people see of a measure, or None for scientific notation."""
    if name == "p_value":
        return None
    return 0 if values.dtype.kind in "iu" else _DECIMALS.get(name, 4)


def format_labels(labels: Sequence[object], format_label: Callable[[object], str]) -> pa.Array:
    """Return a string array with `format_label` of each of `labels`."""
    return pa.array(map(format_label, labels), pa.string())


def format_text_columns(
    table: ResultTable, label_strings: pa.Array, format_scalar: Callable[[object], str]
) -> list[pa.Array]:
    """Return the scalar columns of `table`, then its itemsets as comma-separated lists."""

    def format_scalars(column: DictionaryColumn) -> pa.Array:
        return format_labels(column.values, format_scalar).take(column.indices)

    lists = (build_list_array(itemsets, label_strings) for itemsets in table.itemsets.values())
    return [
        *map(format_scalars, table.scalars.values()),
        *(pc.binary_join(column, ", ") for column in lists),
    ]


class TableFormatter:
    """Formats tables with the columns of `schema` as lines, in `format_name`. It is thread-safe.

    A terminal table has the measures of `schema` first. Its other columns are joined by an arrow.
    """

    def __init__(self, format_name: str, schema: ResultTable, labels: Sequence[object]) -> None:
        self._format_name = format_name
        format_label, self._format_scalar = _LABEL_FORMATTERS[format_name]
        self._label_strings = format_labels(labels, format_label)
        if format_name == "table":
            text_names = [*schema.scalars, *schema.itemsets]
            title = "rule" if len(schema.itemsets) == 2 else " -> ".join(text_names)
            headings = (name.rjust(_get_column_width(name)) for name in schema.measures)
            self.header = f"{''.join(headings)}  {title}\n".encode()
            arrows = [" -> "] * (len(text_names) - 1)
            self._delimiters = [*[""] * len(schema.measures), "  ", *arrows, "\n"]
            return
        if format_name == "csv":
            self.header = (",".join(schema.column_names) + "\n").encode()
            cells = ('"[\0]"' if name in schema.itemsets else "\0" for name in schema.column_names)
            template = ",".join(cells)
        else:
            self.header = b""
            members = (
                f'"{name}": ' + ("[\0]" if name in schema.itemsets else "\0")
                for name in schema.column_names
            )
            template = "{" + ", ".join(members) + "}"
        self._delimiters = f"{template}\n".split("\0")

    def __call__(self, table: ResultTable) -> pa.Buffer:
        """Return the lines of `table` in UTF-8."""
        texts = format_text_columns(table, self._label_strings, self._format_scalar)
        delimiters = self._delimiters
        if self._format_name == "table":
            measures = [_format_rounded(*measure) for measure in table.measures.items()]
            lines = _join_columns([*measures, *texts], delimiters)
        else:
            # Numbers are slow to format, and sorted rows often repeat those of their predecessor.
            is_new = np.zeros(table.row_count, np.bool_)
            is_new[:1] = True
            for values in table.measures.values():
                is_new[1:] |= values[1:] != values[:-1]
            is_json = self._format_name == "jsonl"
            measures = [
                _format_exact(values[is_new], is_json) for values in table.measures.values()
            ]
            suffixes = _join_columns(measures, delimiters[len(texts) :]).take(is_new.cumsum() - 1)
            lines = _join_columns([*texts, suffixes], [*delimiters[: len(texts)], "", ""])
        _, offsets, text = lines.buffers()
        return text[: np.frombuffer(offsets, np.int32)[table.row_count]]


def _join_columns(columns: list[pa.Array], delimiters: list[str]) -> pa.Array:
    """Concatenate each row of `columns`, with `delimiters` before, between and after its cells."""
    scalars = [pa.scalar(delimiter, pa.string()) for delimiter in (*delimiters, "")]
    parts = chain.from_iterable(zip(scalars, columns, strict=False))
    return pc.binary_join_element_wise(*parts, *scalars[-2:])


def _get_column_width(name: str) -> int:
    return max(_MIN_COLUMN_WIDTH, len(name) + 1)


def _format_exact(values: np.ndarray, is_json: bool) -> pa.Array:
    """Return the shortest strings that parse to `values`. In JSON, NaN and infinity are null."""
    if not is_json:
        return pa.array(values).cast(pa.string())
    return pa.array(values, mask=~np.isfinite(values)).cast(pa.string()).fill_null("null")


def _format_rounded(name: str, values: np.ndarray) -> pa.Array:
    """Return the measure `name`, rounded and right-aligned."""
    if (decimals := get_decimals(name, values)) is None:
        strings = pa.array(map("{:.2e}".format, values.tolist()), pa.string())
    else:
        floats = values.astype(np.float64)
        finite = pa.array(floats, mask=~np.isfinite(floats)).cast(pa.decimal128(24, decimals))
        strings = pc.coalesce(finite.cast(pa.string()), pa.array(floats).cast(pa.string()))
    return pc.ascii_lpad(pc.binary_join_element_wise(" ", strings, ""), _get_column_width(name))
